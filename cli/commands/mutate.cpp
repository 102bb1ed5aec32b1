// `gemmgate mutate`.
#include "workflows/mutate.hpp"

#include <future>

#include "base/scratch_folder.hpp"
#include "cli/reporting_command.hpp"
#include "cli/shared_options.hpp"
#include "reports/progress.hpp"

namespace gemmgate::cli {
namespace {

class MutateCommand : public ReportingCommand {
 public:
  MutateCommand() : ReportingCommand({.command = "mutate"}) {
    Selection& selection = mutate_.gate.selection;
    add_sources(options, build_);
    options.text("--arch", "NAME", build_.architectures, "The GPU to emulate, such as gfx942");
    options.input("--vectors", "FILE", selection.vector_file,
                  "Score this file, and not the vectors that `gate` would make");
    add_filter(options, selection.filters);
    const auto set_lines = [this](const std::string& list) { mutate_.lines = parse_ranges(list); };
    options.value("--lines", "LIST", set_lines, "Only the mutants on these, such as 17,32..40");
    options.value("--sample", "COUNT", integer(mutate_.sample, 1, INT32_MAX),
                  "Only so many mutants, chosen at random");
    options.flag("--full", mutate_.full, "Spare no case for its cost");
    options.flag("--no-sanitizer", no_sanitizer_, "Do not try survivors under the sanitizer");
    options.flag("--compare", mutate_.compare,
                 "Also score a limit of 5e-3 on the relative error, on Gaussian inputs");
    options.value("--timeout", "SECONDS", real(mutate_.plain.timeout_seconds, 0.001, 1e9),
                  "The time after which a launch has hung; by default from its time unmutated");
    add_demands(options, selection.demands);
    add_strict(options, selection.demands);
    options.value("--seed", "NUMBER", integer(selection.seed, 0, kLargestSeed),
                  "Seeds the vectors that are made, and the sample");
    add_report_options();
  }

 private:
  Run work() override {
    const Installation installation = Installation::of_this_program();
    if (const Path& file = mutate_.gate.selection.vector_file; !file.empty())
      vectors_in(file, Checked::kAsLoaded);  // A bad file should not wait for the build.
    const ScratchFolder scratch(std::filesystem::temp_directory_path());
    build_.support_dir = installation.support_folder();
    build_.probes = Probes::kMutants;
    build_.output = mutate_.plain.path = scratch / "mutants.so";
    if (!no_sanitizer_) {
      mutate_.sanitized = mutate_.plain;
      mutate_.sanitized.path = scratch / "mutants-sanitized.so";
      mutate_.sanitized.sanitize = true;
    }
    build_both();
    Words names;
    for (const Path& source : build_.sources) names.push_back(source.filename());
    mutate_.title = join(names);
    return run_mutate(installation, mutate_);
  }

  void build_both() const {
    using namespace std::chrono_literals;
    BuildRequest sanitized = build_;
    sanitized.sanitize = true;
    sanitized.output = mutate_.sanitized.path;
    sanitized.flags.emplace_back("-w");  // The other build shows the warnings.
    std::vector<std::future<void>> builds;
    builds.push_back(std::async(std::launch::async, build_plugin, build_));
    // Most errors in the source show at once, and should not be printed twice.
    if (builds[0].wait_for(2s) == std::future_status::ready) {
      builds[0].get();
      builds.clear();
    }
    if (!no_sanitizer_) builds.push_back(std::async(std::launch::async, build_plugin, sanitized));
    Progress progress("build", builds.size());
    for (std::future<void>& build : builds) {
      while (build.wait_for(100ms) != std::future_status::ready) progress.advance(0, "");
      build.get();
      progress.advance(1, "");
    }
  }

  BuildRequest build_;
  MutateOptions mutate_;
  bool no_sanitizer_ = false;
};

}  // namespace

std::unique_ptr<Command> mutate_command() { return std::make_unique<MutateCommand>(); }

}  // namespace gemmgate::cli
