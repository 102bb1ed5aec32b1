// One projection of all the experts of a block, whether a checkpoint stacks them or stores them
// one by one.
#pragma once

#include "generators/importers/expert_form.hpp"
#include "generators/importers/layer.hpp"
#include "generators/importers/layer_roles.hpp"

namespace gemmgate {

struct ExpertLayers {
  /// A stack's name, or one such as "model.layers.0.mlp.experts.*.down_proj".
  std::string name;
  ExpertRole role;
  Split split = Split::kUnknown;
  /// Whether the first half of N is a gate projection, and the second an up projection.
  bool has_two_halves = false;
  std::vector<std::string> notes;
  /// One expert's tensors.
  std::function<LayerSource(std::int64_t)> source;
};

/// Empty if `name` is a single layer, or nothing. Experts stored one by one are named with `*` for
/// their number, or without that part. `order` is a stack's: "nk", "kn", or empty to infer it.
std::optional<ExpertLayers> find_expert_layers(Checkpoint& checkpoint, const std::string& name,
                                               const std::string& order = "");

/// The name that find_expert_layers() takes for this layer and the same one of the other experts.
/// Empty if it is no expert's.
std::string name_for_all_experts(const std::string& layer);

/// Fails unless the two can be in one vector.
void require_alike(const Layer& first, std::int64_t first_index, const Layer& other,
                   std::int64_t other_index);

}  // namespace gemmgate
