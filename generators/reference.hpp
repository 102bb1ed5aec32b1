// The exact product of a vector's operands.
#pragma once

#include <array>

#include <vector>

#include "base/memory.hpp"
#include "vectors/profile.hpp"
#include "vectors/vector_file.hpp"

namespace gemmgate {

/// Passes expected[m][n], to `sink` in panels of rows. It is within one float64 ulp of the
/// true value, and one more for a global scale, a bias, or each slot of an expert. The result does
/// not depend on the processor or on the number of threads.
void compute_reference(const Operands& operands, const RowSink& sink);
/// Where the panels lie, for a caller that reads one while the next is computed.
using PanelBuffers = std::array<UnsetArray, 2>;
/// The same, for a caller that has the columns' profiles already.
void compute_reference(const Operands& operands, std::span<const LineProfile> columns,
                       PanelBuffers& buffers, const RowSink& sink);

std::vector<double> compute_reference(const Operands& operands);

}  // namespace gemmgate
