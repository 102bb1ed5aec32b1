// The part of a layer that a request asks for: a tensor-parallel shard, and then a slice of that.
#pragma once

#include "generators/importers/checkpoint.hpp"
#include "generators/importers/expert_layers.hpp"

namespace gemmgate {

struct LayerPart {
  Range n, k;
  /// Rows inside `n` that are left out. They lie between a rank's gate rows and its up rows.
  Range gap;

  std::int64_t rows() const { return n.size() - gap.size(); }
  /// Such as "n = 0..63, k = 128..255".
  std::string describe() const;
};

/// `experts` is null for a single layer. Fails if the part cuts a block.
LayerPart choose_part(const Layer& layer, const CheckpointRequest& request,
                      const ExpertLayers* experts = nullptr);
/// Fills in the weights of dense operands, and their bias if they have one.
void read_weights(const Layer& layer, const LayerPart& part, Operands& operands);

/// The part of `whole` that "FIRST:END" names. `letter` stands for the axis in an error.
Range sliced(Range whole, const std::string& text, char letter);

}  // namespace gemmgate
