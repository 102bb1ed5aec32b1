// `gemmgate gate`.
#include "workflows/gate.hpp"

#include "base/error.hpp"
#include "cli/file_kinds.hpp"
#include "cli/reporting_command.hpp"
#include "cli/shared_options.hpp"
#include "workflows/known_failures.hpp"

namespace gemmgate::cli {
namespace {

class GateCommand : public ReportingCommand {
 public:
  GateCommand() : ReportingCommand({.command = "gate"}) {
    options.input("vectors", "FILE", gate_.selection.vector_file,
                  "Without it, small vectors are made to fit the plug-in");
    add_kernels(options, plugin_.path);
    add_emulated_gpu(options, plugin_);
    add_shapes(options, gate_.selection.shapes,
               "Without a file: make vectors of this shape; may be repeated");
    add_replay(options, gate_.selection, plugin_);
    const auto set_devices = [this](const std::string& list) {
      if (list == "all") return;
      for (const std::string& number : split(list, ','))
        devices_.push_back(integer_in(number, 0, 255));
    };
    options.value("--devices", "LIST", set_devices,
                  "Share the vectors among these GPUs: all, or such as 0,2,3");
    options.flag("--sanitize", plugin_.sanitize, "Run on the emulator's sanitizer");
    add_strict(options, gate_.selection.demands);
    options.flag("--fail-fast", gate_.fail_fast, "Stop at the first failure");
    const auto set_shard = [this](const std::string& text) { gate_.shard = parse_shard(text); };
    options.value("--shard", "I/N", set_shard, "Only part I of N, counting from 1");
    options.text("--run-id", "TEXT", gate_.run_label,
                 "Names the run, so that only its own shards merge");
    options.input("--known-failures", "FILE", known_failures_,
                  "A TOML file of failures that do not fail the run");
    add_report_options();
  }

 private:
  Run work() override {
    // Any text is a valid id, so nothing else would notice `--run-id $UNSET vectors.h5`.
    if (!options.given("vectors") && may_be_vectors(gate_.run_label))
      fail("--run-id is {}, which names a vector file; is a shell variable unset?",
           gate_.run_label);
    if (const Path& file = gate_.selection.vector_file; is_python_plugin(file))
      fail("{0} is not a vector file; for a plug-in, write --kernels {0}", file.string());
    if (options.given("vectors")) note_unused({"--seed"}, "with a vector file");
    if (!known_failures_.empty()) {
      gate_.known_failures =
          parse_known_failures(read_file(known_failures_, 1 << 24), known_failures_.string());
    }
    if (plugin_.path.empty())
      gate_.notes.emplace_back("these are gemmgate's own kernels; --kernels names yours");
    gate_.subject_arguments = plugin_.arguments();
    gate_.checkpoint = checkpoint();
    const Installation installation = Installation::of_this_program();
    if (!options.given("--devices")) return run_gate(*installation.open(plugin_), gate_);
    if (plugin_.device) fail("give --device or --devices, and not both");
    const auto subjects = installation.open_on_devices(plugin_, devices_);
    if (!devices_.empty()) plugin_.device = devices_[0];  // where a failure's command repeats it
    gate_.subject_arguments = plugin_.arguments();
    for (std::size_t i = 1; i < subjects.size(); ++i)
      gate_.other_devices.push_back(subjects[i].get());
    return run_gate(*subjects[0], gate_);
  }

  GateOptions gate_;
  PluginChoice plugin_;
  Path known_failures_;
  std::vector<std::int64_t> devices_;  ///< empty: all
};

}  // namespace

std::unique_ptr<Command> gate_command() { return std::make_unique<GateCommand>(); }

}  // namespace gemmgate::cli
