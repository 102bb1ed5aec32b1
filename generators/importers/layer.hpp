// One linear layer of a checkpoint, read into a weight format.
#pragma once

#include <functional>

#include "vectors/safetensors.hpp"

namespace gemmgate {

/// A layer whose tensors have been found and checked, but not yet read.
struct Layer {
  std::int64_t n = 0, k = 0;
  const Format* format = nullptr;
  /// Fills in w and its scales from a part of the layer that lies on the format's multiples.
  std::function<void(Operands&, Range n, Range k)> read;
};

/// `name` is a layer, or any of its weight tensors. Plain floating-point weights are quantized to
/// `wanted`, which may be null for others. What no format represents is refused by name.
Layer find_layer(Checkpoint& checkpoint, const std::string& name, const Format* wanted);

/// The layers of a checkpoint, as far as names alone tell.
std::vector<std::string> layer_names(const Checkpoint& checkpoint);

/// A GPTQ or AutoRound layer, whose tensors are `prefix`qweight and so on.
Layer gptq_layer(Checkpoint& checkpoint, const std::string& prefix);

}  // namespace gemmgate
