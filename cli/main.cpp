#include "base/interrupt.hpp"
#include "base/memory.hpp"
#include "cli/output.hpp"
#include "cli/parser.hpp"
#include "harness/worker/serve.hpp"
#include "vectors/hdf5/probe.hpp"

namespace gemmgate::cli {
namespace {

int run_command_line(const Words& words) {
  if (words.empty()) fail("name a command ({}); `gemmgate help` says more", join(command_names()));
  if (words[0] == "--version") {
    print("gemmgate " GEMMGATE_VERSION "\n");
    return 0;
  }
  const bool asks_for_help = words[0] == "--help" || words[0] == "-h";
  const CommandEntry& entry = find_command(asks_for_help ? "help" : words[0].c_str());
  const std::unique_ptr<Command> command = entry.make();
  if (parse(entry, command->options, {words.begin() + 1, words.end()}) == Request::kHelp) {
    print(command_help(entry, command->options));
    return 0;
  }
  const int status = command->execute();
  for (const std::string& note : command->notes) tell("note: " + note);
  return status;
}

}  // namespace
}  // namespace gemmgate::cli

int main(int argc, char** argv) {
  using namespace gemmgate;
  if (argc == 3 && std::string_view(argv[1]) == "worker") worker::serve(argv[2]);
  if (argc == 3 && std::string_view(argv[1]) == "probe") hdf5::run_probe(argv[2]);
  hdf5::set_probe_program("/proc/self/exe");
  std::string cause;
  try {
    cli::reserve_standard_descriptors();
    catch_interrupts();
    const int status = cli::run_command_line({argv + 1, argv + argc});
    if (cli::output_failure().empty()) return status;
    // That a kernel failed matters more than that its report was lost.
    cli::tell(cli::output_failure());
    return status == kExitPassed ? kExitNotTested : status;
  } catch (const std::exception& error) {
    cause = explain_exception(error);
  }
  cli::tell(cause);
  return kExitNotTested;
}
