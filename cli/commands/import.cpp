// `gemmgate import` and `gemmgate inspect`.
#include "workflows/import.hpp"

#include "cli/command.hpp"
#include "cli/file_kinds.hpp"
#include "cli/output.hpp"
#include "cli/shared_options.hpp"
#include "workflows/inspect.hpp"

namespace gemmgate::cli {
namespace {

void add_layer_options(Options& options, CheckpointRequest& source) {
  const auto set_format = [&](const std::string& name) {
    source.weights = &find_weight_format(name);
  };
  options
      .value("--weights", "FORMAT", set_format,
             "The format of the operands, or the one to quantize plain weights to")
      .one_of(format_names(Side::kW));
  options.text("--tensor", "NAME", source.tensor,
               "A layer of a checkpoint, or that of all its experts");
  options.text("--experts", "FIRST:END", source.experts,
               "Only these experts, or the first so many");
  options
      .text("--order", "nk|kn", source.order,
            "Whether a stack of experts is [E][N][K] or [E][K][N]; by default inferred")
      .one_of({"nk", "kn"});
}

class ImportCommand : public Command {
 public:
  ImportCommand() {
    CheckpointRequest& source = import_.source;
    options
        .input("file", "FILE", source.file,
               "HDF5 operands, a safetensors or GGUF checkpoint, or prefill_vectors.bin")
        .required();
    add_layer_options(options, source);
    options
        .text("--activations", "FORMAT", import_.activation_type,
              "Their format; by default what the weights are served with")
        .one_of(format_names(Side::kA));
    const auto set_bias = [&](const std::string& name) { source.bias = find_bias_type(name); };
    options.value("--bias", "TYPE", set_bias, "Take the bias too, as bf16, f16 or f32")
        .one_of({"bf16", "f16", "f32"});
    options.value("--top-k", "T", integer(source.form.top_k, 1, kLargestTopK),
                  "Route each token to so many experts; by default the model's");
    options.flag("--segments", source.form.segments,
                 "Sort the rows by expert instead of routing them");
    options.text("--slots", "LIST", source.form.slots,
                 "For routed tokens: any of unweighted, summed and inputs; see docs/experts.md");
    const auto set_routing = [&](const std::string& name) { source.routing = &find_routing(name); };
    options.value("--routing", "NAME", set_routing, "Which experts the tokens go to (even)")
        .one_of(names_in(all_routings()));
    options.value("--tp", "COUNT", integer(source.ranks, 1, kMostRanks),
                  "Take one of this many tensor-parallel shards");
    options.value("--rank", "NUMBER", integer(source.rank, 0, kMostRanks),
                  "Which shard, counting from 0");
    options
        .text("--split", "n|k", source.split_axis,
              "The axis of the shards; by default from the layer's name")
        .one_of({"n", "k"});
    options.text("--n", "FIRST:END", source.n_slice, "A slice of the output channels");
    options.text("--k", "FIRST:END", source.k_slice, "A slice of the input channels");
    options.input("--captured", "FILE", source.activations,
                  "Captured activations, [M][K], in safetensors or HDF5");
    options.text("--captured-tensor", "NAME", source.activations_tensor,
                 "Which tensor of that file");
    options.value("--m", "M", row_count(source.m),
                  "Rows of activations (64, or all captured ones)");
    const auto set_pattern = [&](const std::string& name) { source.pattern = &find_pattern(name); };
    options
        .value("--pattern", "NAME", set_pattern,
               "The pattern of the activations, if none are captured (normal)")
        .one_of(names_in(all_patterns()));
    options.value("--seed", "NUMBER", integer(source.seed, 0, kLargestSeed),
                  "Seeds the routing, and the activations if none are captured");
    options.output(import_.output, "The vector file").required();
    add_threads_and_verbose();
  }

 private:
  int run() override {
    if (import_.source.ranks == 1) note_unused({"--split"}, "without --tp");
    require_place_for_vectors(import_.output);
    const Imported imported = run_import(import_);
    if (options.given("--captured") || !options.given("--tensor")) {
      note_unused(imported.drew_routing ? Words{"--pattern"} : Words{"--pattern", "--seed"},
                  "when the activations come from a file");
    }
    print(imported.text);
    return imported.disagrees ? kExitFailed : kExitPassed;
  }

  ImportOptions import_;
};

class InspectCommand : public Command {
 public:
  InspectCommand() {
    options.input("file", "FILE", source_.file, "A vector file or a checkpoint").required();
    add_layer_options(options, source_);
    add_threads_and_verbose();
  }

 private:
  int run() override {
    if (may_be_vectors(source_.file)) {
      note_unused({"--tensor", "--weights", "--experts", "--order"}, "on a vector file");
    } else if (!options.given("--tensor")) {
      note_unused({"--weights", "--experts", "--order"}, "without --tensor");
    }
    print(inspect_file(source_, verbose_));
    return 0;
  }

  CheckpointRequest source_;
};

}  // namespace

std::unique_ptr<Command> import_command() { return std::make_unique<ImportCommand>(); }
std::unique_ptr<Command> inspect_command() { return std::make_unique<InspectCommand>(); }

}  // namespace gemmgate::cli
