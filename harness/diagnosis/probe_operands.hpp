// The operands that probes are launched with.
#pragma once

#include <optional>

#include "base/random.hpp"
#include "vectors/operands.hpp"

namespace gemmgate {

enum class ProbeScales {
  kOfVector,       ///< with its zero points, and without its offsets
  kRandomByRow,    ///< the same, but all groups of a row get one random scale
  kRandomByBlock,  ///< scales, zero points and offsets are all random
};

/// Sets those values of row m that are not zero. It is called from several threads.
using FillRow = std::function<void(std::int64_t m, std::span<float> values)>;

/// The operands of one call with `rows` rows, and with a bias of zero. Random scales lie around
/// `middle`, where their type allows. Without `fill`, all activations are zero.
Operands probe_activations(const Operands& vector, std::int64_t rows, ProbeScales scales,
                           double middle, const Random& random, const FillRow& fill);

/// Some patterns lay their codes out so regularly that a wrong index looks like a wrong decoder.
/// A scale that all weights share is changed too, or its faults would look like any other gain.
/// Absent if there are too many weights, or they cannot be chosen.
std::optional<Operands> shuffle_weights(const Operands& operands, Random& random);

template <class Item>
void shuffle(std::vector<Item>& items, Random& random) {
  for (std::size_t i = 1; i < items.size(); ++i) std::swap(items[i], items[random.between(0, i)]);
}

}  // namespace gemmgate
