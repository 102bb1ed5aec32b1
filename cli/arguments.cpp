#include "cli/arguments.hpp"

#include <CLI/CLI.hpp>

#include "base/error.hpp"

namespace gemmgate::cli {
namespace {

using CLI::App;

constexpr std::int64_t kLargestCount = 1 << 20;

// An option that may be given several times, with one value each time.
CLI::Option* add_list(App& app, const std::string& name, Arguments::Texts& values,
                      const std::string& type, const std::string& help) {
  return app.add_option(name, values, help)->type_name(type)->allow_extra_args(false);
}

CLI::Option* add_text(App& app, const std::string& name, std::string& value,
                      const std::string& type, const std::string& help) {
  return app.add_option(name, value, help)->type_name(type);
}

void add_files(App& app, Arguments& to, const std::string& name, int fewest, int most,
               const std::string& help) {
  app.add_option(name, to.files, help)
      ->type_name("FILE")
      ->expected(std::max(fewest, 1), most)
      ->required(fewest > 0);
}

void add_seed(App& app, Arguments& to) {
  app.add_option_function<std::int64_t>(
         "--seed", [&to](std::int64_t seed) { to.seed = seed; }, "Seeds the vectors that are made")
      ->check(CLI::Range(std::int64_t{0}, INT64_MAX - 1).description(""));
}

void add_filter(App& app, Arguments& to) {
  add_list(app, "--filter", to.filters, "GLOB",
           "Only configurations whose name matches; may be repeated");
}

void add_plugin(App& app, Arguments& to) {
  add_list(app, "--kernels", to.plugins, "PLUGIN",
           "The plug-in; without it the bundled one runs, on a GPU if there is one");
}

void add_demands(App& app, Arguments& to) {
  app.add_option("--exact-bits", to.exact_bits,
                 "Demand exact results only from vectors that need at most this many bits")
      ->check(CLI::Range(0, 24));
  app.add_option("--tolerance", to.tolerance,
                 "The relative error to accept from a kernel that is lossy on purpose")
      ->check(CLI::Range(0.0, 0.999));
}

void add_replay(App& app, Arguments& to) {
  add_filter(app, to);
  add_list(app, "--vector", to.vector_globs, "GLOB",
           "Only vectors whose id matches; may be repeated");
  add_text(app, "--m", to.m, "LIST", "Only these M, such as 1,17,32..40");
  app.add_option("--timeout", to.timeout,
                 "Seconds after which a launch has hung; by default from its size")
      ->check(CLI::Range(0.001, 1e9).description(""));
  app.add_flag("--require-gpu", to.require_gpu, "Fail unless the kernels run on a GPU");
  add_demands(app, to);
  add_seed(app, to);
}

void add_reports(App& app, Arguments& to) {
  add_text(app, "--report", to.report, "DIR",
           "Write results.json, junit.xml, index.html and summary.md there");
  app.add_option("--history", to.history, "Earlier reports, or folders of them, for trends")
      ->type_name("PATH");
}

void add_timing(App& app, Arguments& to) {
  add_list(app, "--shape", to.shapes, "MxNxK", "A shape to time; may be repeated");
  app.add_option("--rounds", to.rounds, "Timed rounds")->check(CLI::Range(3, 10000));
}

void add_model(App& app, Arguments& to) {
  app.add_option("--tp", to.ranks, "Tensor-parallel ranks")
      ->check(CLI::Range(std::int64_t{1}, kLargestCount).description(""));
  add_text(app, "--as", to.treat_as, "MODEL_TYPE",
           "Read an unfamiliar config as this architecture");
}

void add_weights(App& app, Arguments& to, const std::string& help) {
  add_list(app, "--weights", to.weights, "FORMAT", help)->delimiter(',');
}

void add_output(App& app, Arguments& to, const std::string& help) {
  add_text(app, "-o,--out", to.output, "FILE", help)->required();
}

void define_generate(App& app, Arguments& to) {
  add_text(app, "--suite", to.suite, "NAME|FILE", "smoke, nightly, huge, or a TOML file");
  add_list(app, "--for", to.plugins, "PLUGIN", "Shapes at the edges of a plug-in's configurations");
  add_list(app, "--shape", to.shapes, "MxNxK", "A shape; may be repeated");
  add_text(app, "--model", to.model, "CONFIG", "The layers of a Hugging Face config.json");
  add_weights(app, to, "e4m3, mxfp4, int4, e4m3fnuz, mxfp4-folded, trellis2, trellis3 or f16");
  add_text(app, "--activations", to.activations, "TYPE",
           "e4m3 or e4m3fnuz; by default the weight format's");
  add_list(app, "--pattern", to.patterns, "NAME", "Only this pattern; may be repeated")
      ->delimiter(',');
  add_filter(app, to);
  add_model(app, to);
  add_list(app, "--layer", to.layers, "GLOB", "With --model: only these layers");
  add_text(app, "--m", to.m, "M", "With --model: the rows of each vector (260)");
  add_seed(app, to);
  add_output(app, to, "The vector file");
}

void define_gate(App& app, Arguments& to) {
  add_files(app, to, "vectors", 0, 1, "Without it, small vectors are made to fit the plug-in");
  add_plugin(app, to);
  add_list(app, "--shape", to.shapes, "MxNxK",
           "Without a file: make vectors of this shape; may be repeated");
  add_replay(app, to);
  app.add_flag("--sanitize", to.sanitize, "Run on the emulator's sanitizer");
  add_text(app, "--shard", to.shard, "I/N", "Only part I of N, counting from 1");
  add_text(app, "--run-id", to.run_id, "TEXT", "Names the run, so that only its own shards merge");
  add_text(app, "--known-failures", to.known_failures, "FILE",
           "A TOML file of failures that do not fail the run");
  add_reports(app, to);
}

void define_judge(App& app, Arguments& to) {
  add_files(app, to, "files", 2, 2, "vectors.h5 and outputs.h5");
  add_text(app, "--accumulator", to.accumulator, "KIND", "f32, promoted or narrow");
  add_text(app, "--output", to.output_type, "TYPE", "bf16 or f16");
  add_demands(app, to);
  add_reports(app, to);
}

void define_audit(App& app, Arguments& to) {
  add_files(app, to, "sides", 1, 2,
            "OLD and NEW, each a plug-in or a results.json; or one plug-in with --pair");
  app.add_option("--pair", to.pair, "Compare two configurations of one plug-in")
      ->type_name("NAME")
      ->expected(2)
      ->allow_extra_args(false);
  add_text(app, "--vectors", to.vector_file, "FILE",
           "Without it, small vectors are made to fit both sides");
  add_list(app, "--allow", to.allowed, "STATUS", "Do not fail on changed, fixed, added or removed")
      ->delimiter(',');
  app.add_flag("--time", to.time, "Also time both sides");
  add_timing(app, to);
  add_replay(app, to);
  add_reports(app, to);
}

void define_bench(App& app, Arguments& to) {
  add_files(app, to, "vectors", 0, 1, "Gives the shapes and the data");
  add_list(app, "--kernels", to.plugins, "PLUGIN", "A plug-in; may be repeated");
  add_text(app, "--reference", to.reference, "NAME",
           "The configuration that shows the machine's drift");
  add_timing(app, to);
  add_replay(app, to);
  add_reports(app, to);
}

void define_build(App& app, Arguments& to) {
  add_files(app, to, "sources", 1, -1, "HIP sources; compiler flags follow --");
  add_text(app, "--backend", to.backend, "NAME",
           "cpu, cuda or hip; by default this machine's GPU, or else cpu");
  add_text(app, "--arch", to.architectures, "LIST",
           "Such as sm_90 or gfx1201; by default this machine's GPU");
  app.add_flag("--sanitize", to.sanitize, "For `gate --sanitize`; cpu only");
  app.add_flag("--executable", to.executable,
               "Build a program from sources that have their own main");
  add_output(app, to, "The plug-in");
}

void add_layer(App& app, Arguments& to) {
  add_weights(app, to, "The format of the operands, or the one to quantize plain weights to");
  add_text(app, "--tensor", to.tensor, "NAME", "A layer of a checkpoint");
}

void define_import(App& app, Arguments& to) {
  add_files(app, to, "file", 1, 1,
            "HDF5 operands, a safetensors file, index or folder, or prefill_vectors.bin");
  add_layer(app, to);
  add_text(app, "--activations", to.activations, "TYPE", "Of HDF5 operands: e4m3 or e4m3fnuz");
  app.add_option("--tp", to.ranks, "Take one of this many tensor-parallel shards")
      ->check(CLI::Range(std::int64_t{1}, kLargestCount).description(""));
  app.add_option("--rank", to.rank, "Which shard, counting from 0")
      ->check(CLI::Range(std::int64_t{0}, kLargestCount).description(""));
  add_text(app, "--split", to.split, "n|k",
           "The axis of the shards; by default from the layer's name");
  add_text(app, "--n", to.n_slice, "FIRST:END", "A slice of the output channels");
  add_text(app, "--k", to.k_slice, "FIRST:END", "A slice of the input channels");
  add_text(app, "--captured", to.captured, "FILE",
           "Captured activations, [M][K], in safetensors or HDF5");
  add_text(app, "--captured-tensor", to.captured_tensor, "NAME", "Which tensor of that file");
  add_text(app, "--m", to.m, "M", "Rows of activations (64, or all captured ones)");
  add_list(app, "--pattern", to.patterns, "NAME",
           "The pattern of the activations, if none are captured (normal)");
  add_seed(app, to);
  add_output(app, to, "The vector file");
}

void define_shapes(App& app, Arguments& to) {
  add_files(app, to, "config", 1, 1, "A Hugging Face config.json");
  add_model(app, to);
  add_weights(app, to, "Flag shards that do not fit this format (mxfp4 and int4)");
}

void define_report(App& app, Arguments& to) {
  add_files(app, to, "results", 1, -1, "results.json files, or their folders");
  add_reports(app, to);
}

void define_selftest(App& app, Arguments& to) {
  add_files(app, to, "vectors", 0, 1, "Show which faults this file would miss");
  add_list(app, "--kernels", to.plugins, "PLUGIN",
           "A build of the planted faults; by default on a GPU if there is one");
  app.add_flag("--huge", to.huge, "Also the faults that need 2^31 outputs");
  add_replay(app, to);
}

void define_shrink(App& app, Arguments& to) {
  add_files(app, to, "vectors", 0, 1, "Without it, small vectors are made to fit the plug-in");
  add_plugin(app, to);
  add_replay(app, to);
  app.add_flag("--sanitize", to.sanitize, "Run on the emulator's sanitizer");
  add_text(app, "-o,--out", to.output, "FILE", "The small vector file (repro.h5)");
}

void define_inspect(App& app, Arguments& to) {
  add_files(app, to, "file", 1, 1, "A vector file or a checkpoint");
  add_layer(app, to);
}

void define_list(App& app, Arguments& to) {
  add_files(app, to, "plugin", 0, 1, "The same as --kernels");
  add_plugin(app, to);
  add_filter(app, to);
}

struct Command {
  const char* name;
  const char* help;
  void (*define)(App&, Arguments&);
};

constexpr std::array kCommands{
    Command{"generate", "Make exact reference vectors", define_generate},
    Command{"gate", "Replay vectors through every kernel configuration", define_gate},
    Command{"judge", "Give the verdict on outputs that were made elsewhere", define_judge},
    Command{"audit", "Tell whether a change altered any bit", define_audit},
    Command{"bench", "Time the configurations that pass, side by side", define_bench},
    Command{"build", "Compile HIP sources into a plug-in", define_build},
    Command{"import", "Make vectors from operands or from a checkpoint", define_import},
    Command{"shapes", "Print a model's linear layers as NxK", define_shapes},
    Command{"report", "Merge shards, and write reports from results", define_report},
    Command{"selftest", "Run the gate on kernels that are wrong on purpose", define_selftest},
    Command{"shrink", "Reduce a failing case to a small vector file", define_shrink},
    Command{"inspect", "Show what a vector file or a checkpoint holds", define_inspect},
    Command{"list", "Show a plug-in's configurations", define_list},
};

}  // namespace

std::optional<Arguments> parse_arguments(int argc, char** argv) {
  Arguments arguments;
  std::vector<std::string> words(argv + 1, argv + argc);
  if (const auto dashes = std::ranges::find(words, "--");
      dashes != words.end() && words[0] == "build") {
    arguments.compiler_flags.assign(dashes + 1, words.end());
    words.erase(dashes, words.end());
  }
  // It must not come to mean "the default", or a script would gate the wrong kernels.
  if (std::ranges::count(words, "") > 0) fail("an argument is empty; is a shell variable unset?");

  App app("Exact test vectors and a verification gate for quantized GEMM kernels.", "gemmgate");
  app.footer(
      "Exit status: 0, all passed. 1, a kernel failed or bits changed. 2, bad input, or the run "
      "could not be done.");
  app.set_version_flag("--version", "gemmgate " GEMMGATE_VERSION);
  app.require_subcommand(0, 1);
  std::vector<std::string> names;
  for (const Command& command : kCommands) {
    App& subcommand = *app.add_subcommand(command.name, command.help);
    command.define(subcommand, arguments);
    subcommand.add_option("--threads", arguments.threads, "Host threads; by default all cores")
        ->check(CLI::Range(1, 1024).description(""));
    subcommand.add_flag("-v,--verbose", arguments.verbose, "Leave nothing out");
    names.emplace_back(command.name);
  }
  if (words.empty()) fail("name a command ({}); --help says more", join(names));
  if (!words[0].starts_with('-') && std::ranges::count(names, words[0]) == 0)
    fail("unknown command '{}' (known: {})", words[0], join(names));
  try {
    app.parse(std::vector<std::string>(words.rbegin(), words.rend()));
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    if (words[0] == "build" && dynamic_cast<const CLI::ExtrasError*>(&error) != nullptr)
      fail("{}; compiler flags go last, after --", error.what());
    fail("{}; see `gemmgate {} --help`", error.what(), words[0]);
  }
  if (app.get_subcommands().empty()) fail("name a command ({})", join(names));
  arguments.command = app.get_subcommands().front()->get_name();
  return arguments;
}

}  // namespace gemmgate::cli
