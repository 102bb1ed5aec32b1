# Settings that all of gemmgate's own targets share.
#
# The build tree has the layout of an installed one: bin/ holds the programs, and lib/gemmgate/
# holds the bundled plug-ins and all that `gemmgate build` needs.

set(GEMMGATE_BIN_DIR ${PROJECT_BINARY_DIR}/bin)
set(GEMMGATE_LIB_DIR ${PROJECT_BINARY_DIR}/lib/gemmgate)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
# Inside a project that names no build type, gemmgate is still optimized.
add_compile_options($<$<CONFIG:>:-O2>)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

add_library(gemmgate_options INTERFACE)
target_include_directories(gemmgate_options INTERFACE ${PROJECT_SOURCE_DIR})
# Without contraction, the same seed gives the same vector on every processor.
target_compile_options(gemmgate_options INTERFACE
  -Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffp-contract=off -fopenmp-simd
  $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>  # GCC 12 reports it wrongly inside std::string
  $<$<BOOL:${GEMMGATE_WERROR}>:-Werror>)

# gemmgate_library(<name> SOURCES ... [PUBLIC ...] [PRIVATE ...]) defines gemmgate_<name>.
function(gemmgate_library name)
  cmake_parse_arguments(arg "" "" "SOURCES;PUBLIC;PRIVATE" ${ARGN})
  add_library(gemmgate_${name} STATIC ${arg_SOURCES})
  target_link_libraries(gemmgate_${name}
    PUBLIC ${arg_PUBLIC}
    PRIVATE gemmgate_options ${arg_PRIVATE})
endfunction()

# Compiles the sources in each of a target's folders as one unit. Most files take less time to
# compile than the headers and templates that they share.
function(gemmgate_compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cpp$")
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME folder)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder})
  endforeach()
endfunction()
