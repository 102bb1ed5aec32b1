gemmgate_unit_test(core
  SOURCES
    codes_test.cpp diagnosis_test.cpp failure_pattern_test.cpp formats_test.cpp judge_test.cpp
    numbers_test.cpp patterns_test.cpp reference_test.cpp replay_test.cpp timing_test.cpp tolerance_test.cpp
    roundings_test.cpp correct_gemms.cpp verdict_test.cpp worker_test.cpp
  LIBRARIES gemmgate_workflows gemmgate::json)
gemmgate_unit_test(model_faults SOURCES model_faults_test.cpp LIBRARIES gemmgate_workflows)
set_source_files_properties(model_faults_test.cpp PROPERTIES COMPILE_OPTIONS -O1)
add_test(NAME model_faults_all_patterns CONFIGURATIONS full COMMAND test_model_faults)
set_tests_properties(model_faults_all_patterns PROPERTIES ENVIRONMENT GEMMGATE_ALL_PATTERNS=1)
gemmgate_unit_test(planning SOURCES paths_test.cpp plan_test.cpp LIBRARIES gemmgate_workflows)
add_test(NAME planning_many_seeds CONFIGURATIONS full COMMAND test_planning)
set_tests_properties(planning_many_seeds PROPERTIES ENVIRONMENT GEMMGATE_MANY_SEEDS=1)

# Correct GEMMs of many kinds, which the judge must all pass. `false-alarms 10000` is the full run.
add_executable(false_alarms false_alarms.cpp correct_gemms.cpp)
set_target_properties(false_alarms PROPERTIES
  OUTPUT_NAME false-alarms RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_link_libraries(false_alarms PRIVATE gemmgate_options gemmgate_workflows)
add_test(NAME false_alarms COMMAND false_alarms 1000)
add_test(NAME false_alarms_all CONFIGURATIONS full COMMAND false_alarms 10000)

add_test(NAME layers COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}
  -P ${CMAKE_CURRENT_SOURCE_DIR}/layers.cmake)

set(wrong_way ${CMAKE_CURRENT_BINARY_DIR}/wrong_way)
file(WRITE ${wrong_way}/vectors/file.cpp "#include \"harness/verdict/judge.hpp\"\n")
add_test(NAME layers_wrong_way COMMAND ${CMAKE_COMMAND} -DROOT=${wrong_way}
  -P ${CMAKE_CURRENT_SOURCE_DIR}/layers.cmake)
set_tests_properties(layers_wrong_way PROPERTIES
  PASS_REGULAR_EXPRESSION "must[ \n]+not[ \n]+include[ \n]+harness/verdict/judge.hpp")
