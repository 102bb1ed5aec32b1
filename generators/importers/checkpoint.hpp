// Operands from a layer of a real checkpoint.
#pragma once

#include "generators/importers/expert_form.hpp"
#include "generators/importers/layer.hpp"
#include "generators/pattern.hpp"
#include "generators/routings.hpp"

namespace gemmgate {

struct CheckpointRequest {
  Path file;
  std::string tensor;
  const Format* weights = nullptr;
  const NumberType* bias = nullptr;  ///< null: none is read

  // For a layer of experts.
  FormOptions form;
  std::string experts;               ///< "FIRST:END", or how many; empty: all
  std::string order;                 ///< of a stack, "nk" or "kn"; empty: inferred
  const Routing* routing = nullptr;  ///< null: the even one

  // Which part: a tensor-parallel shard, and then a slice of that.
  std::int64_t ranks = 1, rank = 0;
  std::string split_axis;        ///< "n" or "k"; empty: by the layer's name
  std::string n_slice, k_slice;  ///< "FIRST:END"

  // The activations: captured ones, or else a pattern's.
  Path activations;
  std::string activations_tensor;
  std::int64_t m = 0;  ///< 0: all captured rows, or a default
  const Pattern* pattern = &kNormal;
  std::uint64_t seed = 0;
  const Format* activation_type = nullptr;  ///< null: what the weights are served with

  /// Other than the slots, which operands of one's own have too.
  bool has_options_for_experts() const {
    return form.top_k > 0 || form.segments || !experts.empty() || !order.empty() ||
           routing != nullptr;
  }
};

struct CheckpointOperands {
  Operands operands;
  std::string name;                  ///< of the layer
  std::string origin;                ///< which part of which tensor
  const Routing* routing = nullptr;  ///< null without experts
  /// All files of the checkpoint and of the captured activations, whether this layer needed them.
  std::vector<Path> input_files;
  std::vector<std::string> notes;
};

CheckpointOperands read_checkpoint(const CheckpointRequest& request);
/// The same for a caller that looks only at the weights, so that experts need no top-k.
CheckpointOperands read_weights_only(CheckpointRequest request);

}  // namespace gemmgate
