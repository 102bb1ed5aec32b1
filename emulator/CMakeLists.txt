gemmgate_library(rewriter SOURCES
  rewrite/declarations.cpp rewrite/host_code.cpp rewrite/instructions.cpp rewrite/launches.cpp
  rewrite/loads.cpp rewrite/loops.cpp rewrite/module.cpp rewrite/queries.cpp rewrite/source.cpp
  rewrite/volatile_flags.cpp)
set_target_properties(gemmgate_rewriter PROPERTIES UNITY_BUILD ON)

# The runtime that every program and plug-in for the emulator links. It needs no clang to build.
gemmgate_library(emulator SOURCES
  runtime/arithmetic.cpp
  runtime/atomics.cpp runtime/block.cpp runtime/copies.cpp runtime/device.cpp runtime/dry_run.cpp
  runtime/fiber.cpp runtime/graphs.cpp runtime/grid.cpp runtime/half_conversions.cpp
  runtime/kernels.cpp runtime/lds.cpp runtime/limits.cpp runtime/matrix.cpp runtime/matrix_x86.cpp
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
