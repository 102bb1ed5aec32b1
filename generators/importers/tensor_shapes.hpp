// The linear layers of a model, from the names and sizes of its tensors. It needs no table of
// architectures, and knows nothing of the file that the tensors are in.
#pragma once

#include "generators/importers/model_shapes.hpp"
#include "generators/importers/stored_weights.hpp"

namespace gemmgate {

/// What the sizes of tensors do not tell, from the model's config or metadata. 0 is unknown.
struct ModelHints {
  std::int64_t heads = 0, head_dim = 0;
  std::int64_t state_groups = 0;  ///< of Mamba's layers
  std::int64_t weight_bits = 0;   ///< of packed integers
  std::int64_t experts = 0;       ///< of which a single shard may store only some
};

/// Layers are fused as serving stacks fuse them, and those of one role and shape are listed once.
/// Fails if there is no layer to list.
ModelShapes shapes_of_tensors(std::span<const TensorHeader> tensors, const ModelHints& hints,
                              const std::string& title, std::int64_t ranks);

}  // namespace gemmgate
