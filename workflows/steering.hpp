// Looks for shapes that reach the branches of device code which the planned shapes do not. No dry
// run sees those branches, so this launches the kernels, in a build for coverage.
#pragma once

#include <set>

#include "harness/subject.hpp"

namespace gemmgate {

/// The numbers of the probes that watch an outcome in device code.
using BranchGoals = std::set<std::uint32_t>;
BranchGoals goals_in(const ProbedCode& code);

/// The result depends on the plug-in, the configuration and its targets alone.
std::vector<Shape> steer_to_branches(const Subject& subject, const Configuration& kernel,
                                     const BranchGoals& goals, const std::vector<Target>& targets);

}  // namespace gemmgate
