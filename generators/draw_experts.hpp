// Turns a pattern, a routing and a seed into the operands of a grouped GEMM.
#pragma once

#include "generators/pattern.hpp"
#include "generators/routings.hpp"

namespace gemmgate {

/// The dense problem that has the columns of all experts side by side, and all rows of A. The
/// experts are drawn as that, so that every pattern serves them as it is.
Problem side_by_side(const Problem& problem);

struct ExpertDrawing {
  Operands operands;
  bool is_exact = false;  ///< proved, at the bits that were asked for
};

/// With `exact_bits` above 0, each expert's sums are exact. The routing weights, and the sum over
/// the slots, may still make the outputs inexact.
ExpertDrawing draw_experts(const Problem& problem, const Pattern& pattern, const Routing& routing,
                           std::uint64_t seed, int exact_bits);

}  // namespace gemmgate
