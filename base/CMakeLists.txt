gemmgate_library(base
  SOURCES file_lock.cpp files.cpp hash.cpp interrupt.cpp json.cpp memory.cpp parallel.cpp text.cpp
  PUBLIC gemmgate::fmt
  PRIVATE gemmgate::json gemmgate::xxhash OpenMP::OpenMP_CXX)
target_compile_definitions(gemmgate_base PUBLIC GEMMGATE_VERSION="${PROJECT_VERSION}")
# GCC 13 warns wrongly inside fmt, which is compiled in this file.
set_source_files_properties(text.cpp PROPERTIES COMPILE_OPTIONS
  "-Wno-array-bounds;$<$<CXX_COMPILER_ID:GNU>:-Wno-stringop-overflow>")
