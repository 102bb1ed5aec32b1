# Tests of the program as users run it. Each test_*.py is one CTest test.
if(NOT GEMMGATE_HAVE_CPU)
  return()
endif()
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)

file(GLOB files CONFIGURE_DEPENDS test_*.py)
foreach(file IN LISTS files)
  cmake_path(GET file STEM name)
  string(REPLACE test_ cli_ name ${name})
  add_test(NAME ${name} COMMAND Python::Interpreter -m pytest -q -p no:cacheprovider ${file})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT GEMMGATE=$<TARGET_FILE:gemmgate_cli>)
endforeach()

gemmgate_add_plugin(cli_sample BACKEND cpu SOURCES sample.hip
  OUTPUT ${PROJECT_BINARY_DIR}/tests/sample.so)
gemmgate_add_plugin(cli_sample_next BACKEND cpu SOURCES sample.hip COMPILE_DEFINITIONS NEXT_VERSION
  OUTPUT ${PROJECT_BINARY_DIR}/tests/sample-next.so)
gemmgate_add_plugin(cli_accidents BACKEND cpu SOURCES accidents.hip
  OUTPUT ${PROJECT_BINARY_DIR}/tests/accidents.so)
gemmgate_add_plugin(cli_extension BACKEND cpu SOURCES extension.hip TORCH SANITIZE
  OUTPUT ${PROJECT_BINARY_DIR}/tests/extension.so)
foreach(backend cpu cuda)
  string(TOUPPER ${backend} upper)
  if(GEMMGATE_HAVE_${upper})
    gemmgate_add_kernel_program(cli_dispatchers_${backend} BACKEND ${backend}
      SOURCES dispatchers.hip OUTPUT ${PROJECT_BINARY_DIR}/tests/dispatchers-${backend}.so)
  endif()
endforeach()
gemmgate_add_plugin(cli_causes BACKEND cpu SOURCES causes.hip
  OUTPUT ${PROJECT_BINARY_DIR}/tests/causes.so)
gemmgate_add_plugin(cli_f32_output BACKEND cpu SOURCES f32_output.hip
  OUTPUT ${PROJECT_BINARY_DIR}/tests/f32-output.so)
gemmgate_add_plugin(cli_layouts BACKEND cpu SOURCES layouts.hip
  OUTPUT ${PROJECT_BINARY_DIR}/tests/layouts.so)
gemmgate_add_plugin(cli_conditions BACKEND cpu SOURCES conditions.hip
  OUTPUT ${PROJECT_BINARY_DIR}/tests/conditions.so)
gemmgate_add_plugin(cli_conditions_sanitized BACKEND cpu SOURCES conditions.hip SANITIZE
  OUTPUT ${PROJECT_BINARY_DIR}/tests/conditions-sanitized.so)
