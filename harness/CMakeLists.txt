# To read the harness, start at replay/replay.hpp.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
gemmgate_library(harness
  SOURCES ${sources}
  PUBLIC gemmgate_vectors
  PRIVATE gemmgate_abi gemmgate::json Threads::Threads ${CMAKE_DL_LIBS})
gemmgate_compile_by_folder(gemmgate_harness)
