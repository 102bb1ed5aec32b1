# Tests with outside programs, which `scripts/deps full` installs. `ctest -C full` runs them.
if(NOT GEMMGATE_HAVE_CPU)
  return()
endif()
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)

add_test(NAME nightly_page CONFIGURATIONS full COMMAND Python::Interpreter -m pytest -q
  -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/test_page.py)
set_tests_properties(nightly_page PROPERTIES TIMEOUT 600
  ENVIRONMENT "GEMMGATE=$<TARGET_FILE:gemmgate_cli>;PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli")

add_test(NAME nightly_slurm CONFIGURATIONS full COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/slurm.sh
  $<TARGET_FILE:gemmgate_cli> ${PROJECT_BINARY_DIR}/tests/sample.so)

add_test(NAME nightly_actionlint CONFIGURATIONS full
  COMMAND env actionlint ${PROJECT_SOURCE_DIR}/examples/nightly/github_workflow.yml
          ${PROJECT_SOURCE_DIR}/examples/nightly/github_pull_request.yml)
set_tests_properties(nightly_actionlint PROPERTIES
  ENVIRONMENT_MODIFICATION PATH=path_list_append:${PROJECT_SOURCE_DIR}/.venv/actionlint/bin)
