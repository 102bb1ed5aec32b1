// What a model's config.json, or its GGUF metadata, says of its experts.
#pragma once

#include <cstdint>

#include "base/files.hpp"

namespace gemmgate {

/// 0 is unknown. Only keys in the file count, since a model type's default is seldom the model's.
struct ExpertConfig {
  std::int64_t count = 0, top_k = 0;
  /// The width of the tokens that go into the experts and come out of them.
  std::int64_t token_width = 0;
  /// Whether the rows of a fused gate and up projection alternate. Usually all gates come first.
  bool interleaves_gates = false;
};

/// `file` is a GGUF file or a config.json, and need not exist.
ExpertConfig read_expert_config(const Path& file);
/// The file to ask about a checkpoint: itself if it is GGUF, or else the config.json beside it.
Path config_beside(const Path& checkpoint);

}  // namespace gemmgate
