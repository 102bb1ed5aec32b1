// Which counts of experts, and which routings, the vectors of a grouped kernel get.
#pragma once

#include "generators/generate.hpp"
#include "harness/configuration.hpp"

namespace gemmgate {

/// Gives each request a routing. It keeps the counts with which the paths were found, unless it
/// would be too large, or needs more slots. One that is too large even with the fewest experts is
/// dropped.
void route_requests(const Configuration& kernel, std::vector<VectorRequest>& requests);

/// Vectors for the routing itself, near the kernel's typical shape: every hostile routing,
/// counts of experts from the fewest to many, the order of the slots at each top-k, and tiny
/// weights.
std::vector<VectorRequest> requests_for_routings(const Configuration& kernel,
                                                 const VectorRequest& typical);

}  // namespace gemmgate
