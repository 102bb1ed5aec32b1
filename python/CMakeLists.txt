# The Python module: for a wheel, or as the package python/gemmgate in the build tree for the tests.

if(SKBUILD)
  set(required REQUIRED)
endif()
find_package(Python 3.10 ${required} COMPONENTS Interpreter Development.Module)
if(Python_FOUND)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
    OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
if(NOT SKBUILD AND NOT nanobind_ROOT)
  message(STATUS "gemmgate: no Python module, which needs Python's headers and nanobind")
  return()
endif()
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(gemmgate_python NB_SUPPRESS_WARNINGS NOMINSIZE
  core/callable_subject.cpp core/campaign.cpp core/codecs.cpp core/module.cpp core/request.cpp
  core/worker.cpp)
target_link_libraries(gemmgate_python PRIVATE gemmgate_options gemmgate_workflows)
add_dependencies(gemmgate_python gemmgate_cli)  # The module runs it to probe HDF5 files.
# No time is spent in the bindings, so they are built for a quick build.
target_compile_options(nanobind-static PRIVATE -O0)
target_compile_options(gemmgate_python PRIVATE -O1)
set_target_properties(nanobind-static gemmgate_python PROPERTIES
  UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
set_target_properties(nanobind-static PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
set_target_properties(gemmgate_python PROPERTIES OUTPUT_NAME _core INSTALL_RPATH_USE_LINK_PATH ON)

if(SKBUILD)
  install(TARGETS gemmgate_python LIBRARY DESTINATION .)
  return()
endif()

set(package ${CMAKE_CURRENT_BINARY_DIR}/gemmgate)
set_target_properties(gemmgate_python PROPERTIES LIBRARY_OUTPUT_DIRECTORY $<1:${package}>)
file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS gemmgate/*.py gemmgate/*.pyi gemmgate/py.typed)
# An installed program has its own copy, for the workers of Python plug-ins.
install(TARGETS gemmgate_python LIBRARY DESTINATION lib/gemmgate/python/gemmgate)
install(FILES ${sources} DESTINATION lib/gemmgate/python/gemmgate)
foreach(path IN LISTS sources GEMMGATE_BIN_DIR)
  cmake_path(GET path FILENAME name)
  file(CREATE_LINK ${path} ${package}/${name} SYMBOLIC)
endforeach()
