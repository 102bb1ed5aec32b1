# Parsing arguments takes no time, and optimizing CLI11 takes a lot. It is linked last, so that its
# unoptimized copies of inline functions do not replace the others.
gemmgate_library(parser SOURCES parser.cpp PRIVATE gemmgate_base gemmgate::cli11)
target_compile_options(gemmgate_parser PRIVATE -O0)

add_executable(gemmgate_cli
  command.cpp file_kinds.cpp main.cpp new_and_delete.cpp options.cpp output.cpp
  reporting_command.cpp shared_options.cpp spelling.cpp
  commands/audit.cpp commands/bench.cpp commands/build.cpp commands/completion.cpp commands/gate.cpp
  commands/generate.cpp commands/help.cpp commands/import.cpp commands/judge.cpp commands/list.cpp
  commands/mutate.cpp commands/report.cpp commands/selftest.cpp commands/shrink.cpp)
# No time is spent in these small files, and they share large headers, so they are compiled as one.
target_compile_options(gemmgate_cli PRIVATE -O1)
set_target_properties(gemmgate_cli PROPERTIES
  UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0
  OUTPUT_NAME gemmgate
  RUNTIME_OUTPUT_DIRECTORY ${GEMMGATE_BIN_DIR})
target_link_libraries(gemmgate_cli PRIVATE
  gemmgate_options gemmgate_workflows gemmgate_builder gemmgate_generators gemmgate_reports
  gemmgate_harness gemmgate_vectors gemmgate_parser)

# The worker of a Python plug-in starts here. It is there even where the Python module is not built,
# because the interpreter may have the package itself.
configure_file(../python/start_worker.py ${GEMMGATE_LIB_DIR}/start_worker.py COPYONLY)
install(FILES ../python/start_worker.py DESTINATION lib/gemmgate)

install(FILES gemmgate.bash DESTINATION share/bash-completion/completions RENAME gemmgate)
