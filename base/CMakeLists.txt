# The emulator's archive has a copy of this object, so it must need no other library.
add_library(gemmgate_process OBJECT process.cpp)
target_link_libraries(gemmgate_process PRIVATE gemmgate_options)

gemmgate_library(base
  SOURCES file_lock.cpp files.cpp hash.cpp interrupt.cpp json.cpp linked_libraries.cpp memory.cpp
          parallel.cpp scratch_folder.cpp text.cpp $<TARGET_OBJECTS:gemmgate_process>
  PUBLIC gemmgate::fmt
  PRIVATE gemmgate::json gemmgate::xxhash OpenMP::OpenMP_CXX)
gemmgate_compile_by_folder(gemmgate_base)
target_compile_definitions(gemmgate_base PUBLIC GEMMGATE_VERSION="${PROJECT_VERSION}")
# GCC 13 warns wrongly inside fmt, which is compiled in this file.
set_source_files_properties(text.cpp PROPERTIES COMPILE_OPTIONS
  "-Wno-array-bounds;$<$<CXX_COMPILER_ID:GNU>:-Wno-stringop-overflow>")
