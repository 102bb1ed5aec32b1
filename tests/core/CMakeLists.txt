# Models of correct kernels, some with the emulator's models of the matrix instructions.
add_library(correct_gemms STATIC
  correct_gemms.cpp ${PROJECT_SOURCE_DIR}/emulator/runtime/arithmetic.cpp)
target_include_directories(correct_gemms PUBLIC ${PROJECT_SOURCE_DIR}/emulator/include)
target_link_libraries(correct_gemms PUBLIC gemmgate_options gemmgate_workflows)

gemmgate_unit_test(core
  SOURCES
    codes_test.cpp diagnosis_test.cpp experts_test.cpp failure_pattern_test.cpp formats_test.cpp
    judge_test.cpp limits_test.cpp numbers_test.cpp patterns_test.cpp reference_test.cpp
    replay_test.cpp timing_test.cpp tolerance_test.cpp roundings_test.cpp verdict_test.cpp
    kernel_name_test.cpp stretch_route_test.cpp vector_feed_test.cpp worker_test.cpp
  LIBRARIES correct_gemms gemmgate::json)
gemmgate_unit_test(architectures SOURCES architectures_test.cpp matrix_models_test.cpp
  LIBRARIES correct_gemms)
if(GEMMGATE_HAVE_CPU)
  target_compile_definitions(test_architectures PRIVATE
    GEMMGATE_PROGRAM="$<TARGET_FILE:gemmgate_cli>")
  add_test(NAME architectures_all_faults CONFIGURATIONS full COMMAND test_architectures)
  set_tests_properties(architectures_all_faults PROPERTIES ENVIRONMENT GEMMGATE_ALL_FAULTS=1)
endif()
gemmgate_unit_test(model_faults SOURCES model_faults_test.cpp LIBRARIES gemmgate_workflows)
set_source_files_properties(model_faults_test.cpp PROPERTIES COMPILE_OPTIONS -O1)
add_test(NAME model_faults_all_patterns CONFIGURATIONS full COMMAND test_model_faults)
set_tests_properties(model_faults_all_patterns PROPERTIES ENVIRONMENT GEMMGATE_ALL_PATTERNS=1)
gemmgate_unit_test(planning SOURCES paths_test.cpp plan_test.cpp LIBRARIES gemmgate_workflows)
add_test(NAME planning_many_seeds CONFIGURATIONS full COMMAND test_planning)
set_tests_properties(planning_many_seeds PROPERTIES ENVIRONMENT GEMMGATE_MANY_SEEDS=1)

# Correct GEMMs of many kinds, which the judge must all pass. `false-alarms 10000` is the full run.
add_executable(false_alarms false_alarms.cpp)
set_target_properties(false_alarms PROPERTIES
  OUTPUT_NAME false-alarms RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_link_libraries(false_alarms PRIVATE correct_gemms)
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
