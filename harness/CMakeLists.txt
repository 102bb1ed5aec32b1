file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
gemmgate_library(harness
  SOURCES ${sources}
  PUBLIC gemmgate_vectors
  PRIVATE gemmgate_abi gemmgate::json Threads::Threads ${CMAKE_DL_LIBS})
