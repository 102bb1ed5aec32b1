// What a layer does, as far as its name in a checkpoint tells. Makers differ in their
// architectures far more than in these names.
#pragma once

#include <string>
#include <string_view>

namespace gemmgate {

/// How tensor parallelism divides a layer.
enum class Split {
  kUnknown,
  kNone,     ///< every rank has all of it
  kN,        ///< column-parallel
  kK,        ///< row-parallel
  kHeadsN,   ///< along N, in whole query heads
  kHeadsK,   ///< along K, likewise
  kKvHeads,  ///< along N in whole KV heads, which are copied if there are fewer than ranks
  kQkv,      ///< the queries as kHeadsN, then the keys and values as kKvHeads
  kStates,   ///< along N, if the ranks divide Mamba's groups
};

struct LayerRole {
  std::string scope;  ///< "expert_", "shared_" or nothing
  std::string name;   ///< such as "q" or "down", or else the last part of the path
  Split split = Split::kUnknown;
  int order = 0;  ///< its place in a list of layers
  /// What to call it, if it is no GEMM of the language model's blocks.
  std::string_view left_out_as;
};

inline constexpr std::string_view kRouter = "the experts' router";

/// `path` is a tensor's name without its ending, such as "model.layers.0.mlp.up_proj".
LayerRole role_of(const std::string& path, bool is_stacked);

}  // namespace gemmgate
