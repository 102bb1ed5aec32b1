// The families of checkpoints. Each makes a Layer of its own tensors.
#pragma once

#include "generators/importers/layer.hpp"

namespace gemmgate {

/// The tensors whose names start with one layer's, and what the config says of it.
struct LayerSource {
  Checkpoint& checkpoint;
  std::string prefix;  ///< empty, or ending in a dot
  Tensor codes;        ///< it has two dimensions, and is not empty
  Quantization config;
  Block named_block{.rows = 0, .k = 0};  ///< that of --weights, which may be finer than the layer's

  std::optional<Tensor> find(const char* name) const { return checkpoint.find(prefix + name); }
  /// Fails unless it exists, has two dimensions, and is not empty.
  Tensor matrix(const char* name) const;
};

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
