// Which counts of experts, and which routings, the vectors of a grouped kernel get.
#pragma once

#include "generators/generate.hpp"
#include "harness/configuration.hpp"

namespace gemmgate {

/// Gives each request a count, a top-k and a routing that the kernel takes. One whose weights would
/// be too large even with its fewest experts is dropped. A dense kernel's requests stay as they
/// are.
void choose_experts_for(const Configuration& kernel, std::vector<VectorRequest>& requests);

/// Vectors for the routing itself, near the kernel's typical shape: every hostile routing, and
/// counts of experts from the fewest to many.
std::vector<VectorRequest> requests_for_routings(const Configuration& kernel,
                                                 const VectorRequest& typical);

}  // namespace gemmgate
