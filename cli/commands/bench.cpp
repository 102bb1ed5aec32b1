// `gemmgate bench`.
#include "workflows/bench.hpp"

#include "cli/reporting_command.hpp"
#include "cli/shared_options.hpp"

namespace gemmgate::cli {
namespace {

class BenchCommand : public ReportingCommand {
 public:
  BenchCommand() : ReportingCommand({.command = "bench", .has_times = true}) {
    options.input("vectors", "FILE", bench_.gate.selection.vector_file,
                  "Gives the shapes and the data");
    const auto add_plugin = [this](const std::string& path) { paths_.emplace_back(path); };
    options.input("--kernels", "PLUGIN", add_plugin, "A plug-in; may be repeated")
        .takes(Option::Count::kRepeated);
    options.text("--reference", "NAME", bench_.reference,
                 "The configuration that shows the machine's drift");
    add_timing(options, bench_.shapes, bench_.rounds);
    add_replay(options, bench_.gate.selection, how_);
    add_report_options();
  }

 private:
  Run work() override {
    if (paths_.empty()) paths_.emplace_back();  // the bundled plug-in
    for (const Path& path : paths_) bench_.plugins.emplace_back(how_).path = path;
    return run_bench(Installation::of_this_program(), bench_);
  }

  BenchOptions bench_;
  std::vector<Path> paths_;
  PluginChoice how_;  ///< all but its path applies to each plug-in
};

}  // namespace

std::unique_ptr<Command> bench_command() { return std::make_unique<BenchCommand>(); }

}  // namespace gemmgate::cli
