// `gemmgate shrink`.
#include "workflows/shrink.hpp"

#include "base/error.hpp"
#include "cli/command.hpp"
#include "cli/file_kinds.hpp"
#include "cli/output.hpp"
#include "cli/shared_options.hpp"
#include "reports/reports.hpp"

namespace gemmgate::cli {
namespace {

// A name that the user did not choose may replace only the kind of file that `shrink` writes.
void require_vector_file_or_nothing(const Path& path) {
  try {
    if (std::filesystem::exists(path)) const VectorReader opened(path);
  } catch (const Error& error) {
    fail("{}, so it is not replaced; name the output with -o", error.what());
  }
}

class ShrinkCommand : public Command {
 public:
  ShrinkCommand() {
    options.input("vectors", "FILE", gate_.selection.vector_file,
                  "Without it, small vectors are made to fit the plug-in");
    add_kernels(options, plugin_.path);
    add_emulated_gpu(options, plugin_);
    add_replay(options, gate_.selection, plugin_);
    options.flag("--sanitize", plugin_.sanitize, "Run on the emulator's sanitizer");
    add_strict(options, gate_.selection.demands);
    options.output(output_, "The small vector file (repro.h5)").by_default("repro.h5");
    add_threads_and_verbose();
  }

 private:
  int run() override {
    if (options.given("vectors")) note_unused({"--seed"}, "with a vector file");
    if (!options.given("--out")) require_vector_file_or_nothing(output_);
    require_place_for_vectors(output_);
    const std::unique_ptr<PluginSubject> subject = Installation::of_this_program().open(plugin_);
    gate_.subject_arguments = plugin_.arguments();

    const Shrunk shrunk = run_shrink(*subject, gate_, output_);
    const Summary summary = summarize(shrunk.run);
    if (summary.verdict.tally.failed == 0)
      fail("{} was written, but passed when it was tried again: the failure comes and goes",
           output_.string());
    const CaseResult& failure = shrunk.run.results.front();
    print(strfmt("shrank {} to {} in {}, and wrote {}\n{}", to_string(shrunk.original),
                 to_string(summary.shape_of(failure)), counted(shrunk.trials, "trial"),
                 output_.string(),
                 terminal_failures({shrunk.run, summary}, {.verbose = verbose_})));
    return 0;
  }

  GateOptions gate_;
  PluginChoice plugin_;
  Path output_;
};

}  // namespace

std::unique_ptr<Command> shrink_command() { return std::make_unique<ShrinkCommand>(); }

}  // namespace gemmgate::cli
