file(GLOB diagnosis CONFIGURE_DEPENDS diagnosis/*.cpp)
file(GLOB worker CONFIGURE_DEPENDS worker/*.cpp)
gemmgate_library(harness
  SOURCES
    bounds.cpp case_result.cpp configuration.cpp edges.cpp judge.cpp large_edges.cpp plan.cpp
    plugin_subject.cpp replay.cpp trial.cpp ${diagnosis} ${worker}
  PUBLIC gemmgate_vectors
  PRIVATE gemmgate_abi gemmgate::json Threads::Threads ${CMAKE_DL_LIBS})
