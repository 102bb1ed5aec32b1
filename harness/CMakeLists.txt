# To read the harness, start at replay/replay.hpp.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
gemmgate_library(harness
  SOURCES ${sources}
  PUBLIC gemmgate_vectors
  PRIVATE gemmgate_abi gemmgate::json Threads::Threads ${CMAKE_DL_LIBS})

# Most files take less time to compile than their headers do, so each folder is compiled as one.
set_target_properties(gemmgate_harness PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
foreach(source IN LISTS sources)
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(GET folder FILENAME folder)
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder})
endforeach()
