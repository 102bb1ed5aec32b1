#include <cstdio>

#include "base/interrupt.hpp"
#include "base/memory.hpp"
#include "cli/arguments.hpp"
#include "harness/worker/serve.hpp"
#include "vectors/hdf5/probe.hpp"

int main(int argc, char** argv) {
  using namespace gemmgate;
  if (argc == 3 && std::string_view(argv[1]) == "worker") worker::serve(argv[2]);
  if (argc == 3 && std::string_view(argv[1]) == "probe") hdf5::run_probe(argv[2]);
  hdf5::set_probe_program("/proc/self/exe");
  std::string cause;
  try {
    catch_interrupts();
    const std::optional<cli::Arguments> arguments = cli::parse_arguments(argc, argv);
    return arguments ? cli::run_command(*arguments) : 0;
  } catch (const std::exception& error) {
    cause = explain_exception(error);
  }
  std::fflush(stdout);
  std::fprintf(stderr, "gemmgate: %s\n", printable(cause).c_str());
  return 2;
}
