find_package(Catch2 REQUIRED)

add_library(gemmgate_catch_main STATIC support/catch_main.cpp)
target_compile_options(gemmgate_catch_main PUBLIC -O0)
target_link_libraries(gemmgate_catch_main PUBLIC gemmgate_options
  $<IF:$<VERSION_LESS:${Catch2_VERSION},3>,Catch2::Catch2,Catch2::Catch2WithMain>)
target_compile_definitions(gemmgate_catch_main PUBLIC
  GEMMGATE_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")

# gemmgate_unit_test(<name> SOURCES ... LIBRARIES ...) builds a Catch2 program as one CTest test.
# Its files compile as one unit, because parsing Catch2 takes longer than most of them.
function(gemmgate_unit_test name)
  cmake_parse_arguments(arg "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(test_${name} ${arg_SOURCES})
  set_target_properties(test_${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_link_libraries(test_${name} PRIVATE gemmgate_catch_main ${arg_LIBRARIES})
  add_test(NAME ${name} COMMAND test_${name})
endfunction()

if(GEMMGATE_HAVE_CPU)
  execute_process(COMMAND ${GEMMGATE_CLANG} --offload-arch=gfx950 "-###" -c -x hip /dev/null
    -nogpulib -nogpuinc RESULT_VARIABLE lacks_gfx950 OUTPUT_QUIET ERROR_QUIET)
endif()

# Each folder here with a CMakeLists.txt tests one part.
file(GLOB parts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
foreach(part IN LISTS parts)
  cmake_path(GET part PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
