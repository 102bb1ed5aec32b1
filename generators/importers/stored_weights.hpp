// Finds the weight matrices among a checkpoint's tensors, and their N and K before packing.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace gemmgate {

/// What a file says of a tensor without its data being read.
struct TensorHeader {
  std::string name;
  /// As safetensors names it. Only U8, I8, I32 and the like are taken for packed codes, so the
  /// `dims` of any other type, such as GGUF's Q4_K, must count weights.
  std::string dtype;
  std::vector<std::int64_t> dims;      ///< outermost first
  std::vector<std::int64_t> contents;  ///< only of a `weight_shape`
};

/// A matrix, or one of a stack of equal matrices.
struct StoredWeight {
  std::string path;           ///< such as "model.layers.0.mlp.up_proj"
  std::int64_t n = 0, k = 0;  ///< both 0 if the tensors do not tell
  bool is_stacked = false;
  std::int64_t stack_size = 0;  ///< its first dimension, if it is stacked
  /// A stack of plain numbers may be [E][K][N] as well as [E][N][K]. The latter was assumed.
  bool may_be_transposed = false;
};

/// Whether a tensor's name is that of scales, zero points or a bias. These may have as many
/// dimensions as weights do.
bool accompanies_weights(std::string_view name);

/// `weight_bits` is the width of packed integers, for the packings that do not show it, or 0.
std::vector<StoredWeight> find_stored_weights(std::span<const TensorHeader> tensors,
                                              std::int64_t weight_bits);

}  // namespace gemmgate
