set(samples)
function(add_sample name)
  gemmgate_add_plugin(sample_${name} SOURCES sample.hip ${ARGN})
  set(samples ${samples} "\"${CMAKE_CURRENT_BINARY_DIR}/sample_${name}.so\"" PARENT_SCOPE)
endfunction()

if(GEMMGATE_HAVE_CPU)
  add_sample(cpu SANITIZE)
elseif(GEMMGATE_DEFAULT_BACKEND STREQUAL "cpu")
  return()
endif()
if(NOT GEMMGATE_DEFAULT_BACKEND STREQUAL "cpu")
  add_sample(gpu)
endif()

gemmgate_unit_test(plugin SOURCES device_test.cpp entry_test.cpp
  LIBRARIES gemmgate_abi gemmgate_builder ${CMAKE_DL_LIBS})
if(GEMMGATE_HAVE_CPU)
  target_sources(test_plugin PRIVATE builder_test.cpp emulator_test.cpp)
endif()
list(JOIN samples "," samples)
target_compile_definitions(test_plugin PRIVATE
  GEMMGATE_SAMPLES=${samples} GEMMGATE_SUPPORT_DIR="${GEMMGATE_LIB_DIR}")
