cmake_minimum_required(VERSION 3.25)
project(gemmgate VERSION 0.2.0 LANGUAGES C CXX
        DESCRIPTION "Test vectors and a verification gate for quantized GEMM kernels")

option(GEMMGATE_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(GEMMGATE_BUILD_BENCHMARKS "Build the benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(GEMMGATE_WERROR "Treat compiler warnings as errors" OFF)

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(GemmgateTargets)
include(GemmgateDependencies)
include(GemmgateLlvm)

add_subdirectory(base)
add_subdirectory(vectors)
add_subdirectory(generators)
add_subdirectory(emulator)
add_subdirectory(plugin)
add_subdirectory(kernels)
add_subdirectory(harness)
add_subdirectory(reports)
add_subdirectory(workflows)
add_subdirectory(cli)

if(SKBUILD OR GEMMGATE_BUILD_TESTS)
  add_subdirectory(python)
endif()

if(GEMMGATE_BUILD_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()

if(GEMMGATE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

include(GemmgatePackage)
