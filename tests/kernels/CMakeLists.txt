add_executable(test_kernels kernels_test.cpp)
target_link_libraries(test_kernels PRIVATE gemmgate_catch_main gemmgate_abi ${CMAKE_DL_LIBS})
target_compile_definitions(test_kernels PRIVATE GEMMGATE_LIB_DIR="${GEMMGATE_LIB_DIR}")

# One test for each kind of plug-in that was built, selected by its tag.
if(TARGET bundled_cpu)
  add_test(NAME kernels_cpu COMMAND test_kernels [cpu])
endif()
if(TARGET bundled_cpu_sanitize)
  add_test(NAME kernels_sanitize COMMAND test_kernels [sanitize])
endif()

# The other emulated GPUs. A few kernels always run on two of them, and `-C full` runs everything.
if(TARGET bundled_cpu_sanitize)
  foreach(gpu gfx942 gfx1100)
    gemmgate_add_kernel_program(kernels_subset_${gpu} BACKEND cpu ARCH ${gpu} SANITIZE
      SOURCES subset.hip ${PROJECT_SOURCE_DIR}/kernels/widened_prefill.hip OUTPUT subset-${gpu}.so)
    add_test(NAME kernels_subset_${gpu} COMMAND test_kernels [subset])
    set_tests_properties(kernels_subset_${gpu} PROPERTIES
      ENVIRONMENT "GEMMGATE_PLUGINS=${CMAKE_CURRENT_BINARY_DIR};GEMMGATE_EMULATED_GPU=${gpu}")
  endforeach()

  set(gpus gfx90a gfx942 gfx1100)
  if(NOT lacks_gfx950)
    list(APPEND gpus gfx950)
  endif()
  foreach(gpu IN LISTS gpus)
    add_test(NAME kernels_${gpu} CONFIGURATIONS full
      COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/gate_emulated_gpu.sh ${PROJECT_BINARY_DIR} ${gpu}
              $<TARGET_FILE:test_kernels>)
    set_tests_properties(kernels_${gpu} PROPERTIES RUN_SERIAL ON TIMEOUT 3600)
  endforeach()
  add_test(NAME kernels_selftest_gfx942 CONFIGURATIONS full
    COMMAND gemmgate_cli selftest --arch gfx942)
  set_tests_properties(kernels_gfx942 PROPERTIES FIXTURES_SETUP gfx942_plugins)
  set_tests_properties(kernels_selftest_gfx942 PROPERTIES
    FIXTURES_REQUIRED gfx942_plugins RUN_SERIAL ON TIMEOUT 3600)
endif()

if(TARGET bundled_cuda)
  add_test(NAME kernels_cuda COMMAND test_kernels [cuda])
  set_tests_properties(kernels_cuda PROPERTIES SKIP_REGULAR_EXPRESSION "there is no NVIDIA GPU")
endif()

set(hints $ENV{ROCM_PATH}/llvm/bin /opt/rocm/llvm/bin)
find_program(GEMMGATE_LLVM_OBJDUMP
  NAMES llvm-objdump-22 llvm-objdump-21 llvm-objdump-20 llvm-objdump llvm-objdump-19 HINTS ${hints})
find_program(GEMMGATE_LLVM_READELF
  NAMES llvm-readelf-22 llvm-readelf-21 llvm-readelf-20 llvm-readelf llvm-readelf-19 HINTS ${hints})
if(TARGET bundled_hip)
  add_test(NAME kernels_amd_code
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_amd_code.sh ${GEMMGATE_LIB_DIR}/bundled-hip.so
            ${GEMMGATE_LLVM_OBJDUMP} ${GEMMGATE_LLVM_READELF})
endif()
foreach(gpu gfx90a gfx942 gfx950 gfx1100 gfx1201)
  add_test(NAME kernels_hipcc_${gpu} CONFIGURATIONS full
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/build_with_hipcc.sh $<TARGET_FILE:gemmgate_cli>
            ${GEMMGATE_HIPCC} ${gpu} ${GEMMGATE_LLVM_OBJDUMP} ${GEMMGATE_LLVM_READELF})
  set_tests_properties(kernels_hipcc_${gpu} PROPERTIES
    SKIP_RETURN_CODE 77 RUN_SERIAL ON TIMEOUT 3600)
endforeach()

if(TARGET lds_epilogue_cpu)
  add_test(NAME lds_epilogue COMMAND ${GEMMGATE_BIN_DIR}/lds-epilogue-cpu --warmup 1 --iters 2)
  add_test(NAME lds_epilogue_bad_option COMMAND ${GEMMGATE_BIN_DIR}/lds-epilogue-cpu --iters 0)
  set_tests_properties(lds_epilogue_bad_option PROPERTIES
    PASS_REGULAR_EXPRESSION "--iters needs a number from 1")
endif()
