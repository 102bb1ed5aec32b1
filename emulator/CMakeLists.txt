# The one program that links LLVM. Without it there is no cpu back end.
if(GEMMGATE_LLVM_VERSION)
  add_executable(gemmgate_lower
    lower/arithmetic.cpp
    lower/arrivals.cpp lower/assembly.cpp lower/assembly_memory.cpp lower/assembly_registers.cpp
    lower/assembly_syntax.cpp lower/checks.cpp lower/coverage.cpp lower/host.cpp lower/inlining.cpp
    lower/ir.cpp lower/lds.cpp lower/library.cpp lower/lockstep.cpp
    lower/main.cpp lower/matrix.cpp lower/mutants.cpp lower/own_variables.cpp
    lower/pointers.cpp lower/probes.cpp
    lower/reconvergence.cpp lower/synchronization.cpp lower/tables.cpp)
  target_include_directories(gemmgate_lower PRIVATE include)
  target_link_libraries(gemmgate_lower PRIVATE gemmgate_options gemmgate_llvm)
  # Its time goes into LLVM's library, so optimizing it would only slow the build.
  target_compile_options(gemmgate_lower PRIVATE -O0)
  set_target_properties(gemmgate_lower PROPERTIES
    OUTPUT_NAME hipemu-lower RUNTIME_OUTPUT_DIRECTORY $<1:${GEMMGATE_LIB_DIR}/cpu>
    UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 INSTALL_RPATH_USE_LINK_PATH ON)
  file(CONFIGURE OUTPUT ${GEMMGATE_LIB_DIR}/cpu/llvm-version CONTENT ${GEMMGATE_LLVM_VERSION})
  install(TARGETS gemmgate_lower RUNTIME DESTINATION lib/gemmgate/cpu)
  install(FILES ${GEMMGATE_LIB_DIR}/cpu/llvm-version DESTINATION lib/gemmgate/cpu)
endif()

# The runtime that every program and plug-in for the emulator links. It needs no clang to build.
gemmgate_library(emulator SOURCES
  runtime/arithmetic.cpp
  runtime/atomics.cpp runtime/block.cpp runtime/copies.cpp runtime/device.cpp runtime/dry_run.cpp
  runtime/fiber.cpp runtime/graphs.cpp runtime/grid.cpp runtime/half_conversions.cpp
  runtime/kernels.cpp runtime/lane_maps.cpp runtime/launches.cpp
  runtime/lds.cpp runtime/limits.cpp runtime/matrix.cpp runtime/matrix_x86.cpp
  runtime/memory.cpp runtime/queues.cpp runtime/reports.cpp runtime/source_lines.cpp
  runtime/sparse_memory.cpp runtime/streams.cpp runtime/wave_ops.cpp runtime/workers.cpp
  $<TARGET_OBJECTS:gemmgate_process>)
target_include_directories(gemmgate_emulator PUBLIC include)
# Control-flow protection keeps a second stack, which a fiber switch does not change.
target_compile_options(gemmgate_emulator PRIVATE -O2 -fno-omit-frame-pointer -fcf-protection=none)

gemmgate_library(sanitizer
  SOURCES sanitizer/checker.cpp sanitizer/memory_map.cpp sanitizer/messages.cpp sanitizer/order.cpp
          sanitizer/sanitizer.cpp
  PRIVATE gemmgate_emulator)
target_compile_options(gemmgate_sanitizer PRIVATE -O2 -fcf-protection=none)

set_target_properties(gemmgate_emulator gemmgate_sanitizer PROPERTIES
  ARCHIVE_OUTPUT_DIRECTORY $<1:${GEMMGATE_LIB_DIR}/cpu> UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
# One redefines the compiler's own helpers, and the other turns warnings off.
set_source_files_properties(runtime/half_conversions.cpp runtime/matrix_x86.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
