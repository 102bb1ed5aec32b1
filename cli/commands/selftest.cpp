// `gemmgate selftest`.
#include "workflows/selftest.hpp"

#include "cli/command.hpp"
#include "cli/output.hpp"
#include "cli/shared_options.hpp"

namespace gemmgate::cli {
namespace {

class SelftestCommand : public Command {
 public:
  SelftestCommand() {
    options.input("vectors", "FILE", selftest_.selection.vector_file,
                  "Show which faults this file would miss");
    options.input("--kernels", "PLUGIN", selftest_.plugin.path,
                  "A build of the planted faults; by default on a GPU if there is one");
    add_emulated_gpu(options, selftest_.plugin);
    options.flag("--huge", selftest_.huge, "Also the faults that need 2^31 outputs");
    options.flag("--full", selftest_.full, "Go on to the large vectors after a fault is caught");
    add_replay(options, selftest_.selection, selftest_.plugin);
    add_threads_and_verbose();
  }

 private:
  int run() override {
    if (options.given("vectors")) note_unused({"--seed"}, "with a vector file");
    selftest_.verbose = verbose_;
    const SelftestResult result = run_selftest(Installation::of_this_program(), selftest_);
    print(result.text);
    return result.passed ? kExitPassed : kExitFailed;
  }

  SelftestOptions selftest_;
};

}  // namespace

std::unique_ptr<Command> selftest_command() { return std::make_unique<SelftestCommand>(); }

}  // namespace gemmgate::cli
