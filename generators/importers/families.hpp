// The families of checkpoints. Each makes a Layer of its own tensors.
#pragma once

#include "generators/importers/layer.hpp"

namespace gemmgate {

/// The tensors of one layer, and what the config says of it.
struct LayerSource {
  Checkpoint& checkpoint;
  std::string prefix;  ///< empty, or ending in a dot
  Tensor codes;        ///< it has two dimensions, and is not empty
  /// Another of its tensors, by a name such as "weight_scale".
  std::function<std::optional<Tensor>(const std::string&)> find;
  Quantization config;
  Block named_block{.rows = 0, .k = 0};  ///< that of --weights, which may be finer than the layer's

  /// Fails unless it exists, has two dimensions, and is not empty.
  Tensor matrix(const char* name) const;
};

/// The tensor with the weights of a layer, if there is one. `name` is as for LayerFinder::find().
std::optional<Tensor> find_codes(Checkpoint& checkpoint, const std::string& name);
/// Fails unless that is a matrix.
LayerSource source_of(Checkpoint& checkpoint, const std::string& name);

/// `qweight` in words along K: GPTQ and AutoRound.
Layer gptq_layer(const LayerSource& source);
/// `qweight` in words along N.
Layer awq_layer(const LayerSource& source);
/// `weight_packed` in words: the integers of compressed-tensors.
Layer pack_quantized_layer(const LayerSource& source);
/// A byte for each weight: fp8, MXFP8 and int8.
Layer byte_layer(const LayerSource& source);
/// A byte for two weights: MXFP4 and NVFP4.
Layer fp4_layer(const LayerSource& source);
Layer gguf_layer(const Tensor& blocks);
/// Floats, to be quantized to `format`.
Layer plain_layer(const LayerSource& source, const Format* format);

/// The layer in another format that holds the same codes and scales. Fails if that does not.
Layer restated(const Layer& layer, const Format& format, const std::string& name);

}  // namespace gemmgate
