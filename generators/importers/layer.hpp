// One linear layer of a checkpoint, read into a weight format.
#pragma once

#include <functional>

#include "generators/importers/quantization.hpp"
#include "vectors/safetensors.hpp"

namespace gemmgate {

struct LayerSource;

/// A layer whose tensors have been found and checked, but not yet read.
struct Layer {
  std::int64_t n = 0, k = 0;
  const Format* format = nullptr;
  /// Fills in w and all that goes with it, from a part of the layer that cuts no block.
  std::function<void(Operands&, Range n, Range k)> read;
  /// What the layer became when a vector file had only a few formats, and so still becomes unless
  /// more is asked for. Null if it was refused then.
  const Format* first_format = nullptr;
  std::vector<std::string> notes;

  // LayerFinder adds these.
  const Format* activations = nullptr;
  std::optional<Tensor> bias;
};

class LayerFinder {
 public:
  explicit LayerFinder(Checkpoint& checkpoint) : checkpoint_(checkpoint) {}

  /// `name` is a layer, or any of its weight tensors. Plain weights are quantized to `weights`.
  /// Quantized ones keep their values, so `weights` is null or another format that holds those.
  /// Null `activations` are the ones that the layer is served with. What no format represents is
  /// refused by name.
  Layer find(const std::string& name, const Format* weights = nullptr,
             const Format* activations = nullptr);
  /// The same for one expert of a grouped vector. Without `weights`, it keeps its own format.
  Layer find_expert(const LayerSource& source, const Format* weights = nullptr,
                    const Format* activations = nullptr);

 private:
  Layer from_source(LayerSource source, const std::string& name, const Format* weights,
                    const Format* activations, bool prefers_first_format);

  Checkpoint& checkpoint_;
  QuantizationOfLayer quantization_;  ///< read when the first layer needs it
};

/// A layer's name, from that of its tensor of weights. Any other name stays as it is.
std::string without_weight_suffix(const std::string& name);
/// The layers of a checkpoint, as far as names alone tell.
std::vector<std::string> layer_names(const Checkpoint& checkpoint);

/// Fails unless the part lies on the blocks of the format. It may end with the layer's last one.
void require_whole_blocks(const Layer& layer, Range n, Range k);

}  // namespace gemmgate
