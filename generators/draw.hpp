// Turns a pattern and a seed into operands.
#pragma once

#include "generators/pattern.hpp"
#include "vectors/profile.hpp"

namespace gemmgate {

struct Drawing {
  Operands operands;
  std::vector<LineProfile> columns;
};

/// With `exact_bits` above 0, the result is proved exact at that many bits.
Drawing draw_operands(const Problem& problem, const Pattern& pattern, std::uint64_t seed,
                      int exact_bits);

/// Only the activations, for weights that came from elsewhere.
void draw_activations(Operands& operands, const Pattern& pattern, std::uint64_t seed);

}  // namespace gemmgate
