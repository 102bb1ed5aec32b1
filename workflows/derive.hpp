#pragma once

#include "generators/generate.hpp"
#include "harness/configuration.hpp"

namespace gemmgate {

/// Small vectors that reach every edge of these configurations, with every pattern on at least
/// one shape that each accepts.
std::vector<VectorRequest> derive_requests(const std::vector<Configuration>& kernels,
                                           std::uint64_t seed = 0);

/// Adds these patterns, or else the default ones, at a shape that was asked for by name. Fails if
/// such a vector and its output would not fit in memory.
void add_requests_at(const Problem& problem, const std::vector<const Pattern*>& patterns,
                     std::uint64_t seed, std::vector<VectorRequest>& requests);

}  // namespace gemmgate
