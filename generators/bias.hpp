// Draws a bias that suits the finished activations and weights.
#pragma once

#include "base/random.hpp"
#include "vectors/exactness.hpp"

namespace gemmgate {

/// Gaussian, and about half as large as the sums.
void draw_realistic_bias(Operands& operands, std::span<const LineProfile> columns, Random random);
/// As large as a few products, so that it neither vanishes in a sum nor hides one of them. It has
/// as many bits as the sums leave it in `arithmetic`.
void draw_exact_bias(Operands& operands, std::span<const LineProfile> columns,
                     const Arithmetic& arithmetic, Random random);

}  // namespace gemmgate
