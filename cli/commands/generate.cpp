// `gemmgate generate` and `gemmgate shapes`.
#include "workflows/generate.hpp"

#include "base/error.hpp"
#include "cli/command.hpp"
#include "cli/file_kinds.hpp"
#include "cli/output.hpp"
#include "cli/shared_options.hpp"

namespace gemmgate::cli {
namespace {

void add_model_options(Options& options, ModelOptions& model) {
  options.value("--tp", "COUNT", integer(model.ranks, 1, kMostRanks), "Tensor-parallel ranks");
  options.text("--as", "MODEL_TYPE", model.treat_as,
               "Read an unfamiliar config as this architecture");
}

void add_weight_formats(Options& options, Words& formats, std::string help) {
  options.texts("--weights", "FORMAT", formats, std::move(help))
      .takes(Option::Count::kCommaList)
      .one_of(format_names(Side::kW));
}

class GenerateCommand : public Command {
 public:
  GenerateCommand() {
    const auto set_suite = [this](const std::string& suite) { generate_.suite = suite; };
    options.input("--suite", "NAME|FILE", set_suite, "smoke, nightly, huge, or a TOML file")
        .one_of({"smoke", "nightly", "huge"});
    options.input("--for", "PLUGIN", generate_.plugin,
                  "Shapes at the edges of a plug-in's configurations");
    options.texts("--shape", "MxNxK", generate_.shapes, "A shape; may be repeated");
    options
        .input("--model", "MODEL", generate_.model.config,
               "The layers of a checkpoint or a config.json")
        .or_folder_with("config.json");
    add_weight_formats(options, generate_.weights,
                       "A preset such as mxfp4, or ELEMENT[:key=value]...; see docs/formats.md");
    options
        .text("--activations", "FORMAT", generate_.activations,
              "The same; by default what those weights are served with")
        .one_of(format_names(Side::kA));
    options.text("--bias", "TYPE", generate_.bias, "Add a bias: bf16, f16 or f32")
        .one_of({"bf16", "f16", "f32"});
    options.value(
        "--experts", "E", integer(generate_.experts, 1, kMostExperts),
        "Stack so many experts: in segments with --shape, and in place of a model's count");
    options.value("--top-k", "T", integer(generate_.form.top_k, 1, kLargestTopK),
                  "Route each token to so many experts instead");
    options.text("--slots", "LIST", generate_.form.slots,
                 "With --top-k: any of unweighted, summed and inputs; see docs/experts.md");
    options.texts("--routing", "NAME", generate_.routings, "Only this routing; may be repeated")
        .takes(Option::Count::kCommaList)
        .one_of(names_in(all_routings()));
    options.texts("--pattern", "NAME", generate_.patterns, "Only this pattern; may be repeated")
        .takes(Option::Count::kCommaList)
        .one_of(names_in(all_patterns()));
    add_filter(options, generate_.filters);
    add_model_options(options, generate_.model);
    options.texts("--layer", "GLOB", generate_.layers, "With --model: only these layers");
    options.flag("--grouped", generate_.grouped,
                 "With --model: give expert layers their real count and top-k");
    options.flag("--segments", generate_.form.segments,
                 "With --model: the same, with rows sorted by expert instead of routed");
    options.value("--m", "M", row_count(generate_.model_rows),
                  "With --model: the rows of each vector (260)");
    options.value("--seed", "NUMBER", integer(generate_.seed, 0, kLargestSeed),
                  "Seeds the vectors that are made");
    options.output(generate_.output, "The vector file").required();
    add_threads_and_verbose();
  }

 private:
  int run() override {
    if (!options.given("--for")) note_unused({"--filter"}, "without --for");
    if (!options.given("--model"))
      note_unused({"--m", "--tp", "--layer", "--as", "--grouped", "--segments"}, "without --model");
    require_place_for_vectors(generate_.output);
    print(run_generate(Installation::of_this_program(), generate_));
    return 0;
  }

  GenerateOptions generate_;
};

class ShapesCommand : public Command {
 public:
  ShapesCommand() {
    options.input("model", "MODEL", model_.config, "A checkpoint, a config.json, or their folder")
        .required();
    add_model_options(options, model_);
    add_weight_formats(options, weights_,
                       "Flag shards that do not fit this format (mxfp4 and int4)");
    add_threads_and_verbose();
  }

 private:
  int run() override {
    print(run_shapes(model_, weights_));
    return 0;
  }

  ModelOptions model_;
  Words weights_;
};

}  // namespace

std::unique_ptr<Command> generate_command() { return std::make_unique<GenerateCommand>(); }
std::unique_ptr<Command> shapes_command() { return std::make_unique<ShapesCommand>(); }

}  // namespace gemmgate::cli
