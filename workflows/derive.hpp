// From shapes to requests for vectors.
#pragma once

#include "generators/generate.hpp"
#include "harness/configuration.hpp"
#include "harness/paths/questions.hpp"

namespace gemmgate {

/// The vectors for the shapes that a configuration's paths call for.
std::vector<VectorRequest> derive_requests(const Configuration& kernel,
                                           const std::vector<Target>& targets, std::uint64_t seed);

/// Adds these patterns, or else the default ones, at a shape that was asked for by name. Fails if
/// such a vector and its output would not fit in memory.
void add_requests_at(const Problem& problem, const std::vector<const Pattern*>& patterns,
                     std::uint64_t seed, std::vector<VectorRequest>& requests);

}  // namespace gemmgate
