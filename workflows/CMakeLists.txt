gemmgate_library(workflows
  SOURCES
    audit.cpp audit_compare.cpp audit_libraries.cpp audit_plan.cpp audit_side.cpp bench.cpp
    derive.cpp devices.cpp expert_setups.cpp gate.cpp generate.cpp import.cpp inspect.cpp
    installation.cpp judge.cpp known_failures.cpp layer_list.cpp list.cpp mutant_trials.cpp
    mutate.cpp patterns_for.cpp planning.cpp run_recorder.cpp selftest.cpp shrink.cpp steering.cpp
    timing.cpp usual_check.cpp vector_feed.cpp vector_source.cpp
  PUBLIC gemmgate_generators gemmgate_harness gemmgate_reports
  PRIVATE Threads::Threads)
gemmgate_compile_by_folder(gemmgate_workflows)
# The time of a run is spent in what these call, and -O1 compiles in two thirds of the time.
target_compile_options(gemmgate_workflows PRIVATE -O1)
