// What a configuration's failures have in common, which no single case can show.
#pragma once

#include <span>

#include "harness/configuration.hpp"
#include "harness/results/cause.hpp"

namespace gemmgate {

struct ShapeVerdict {
  Shape shape;
  bool failed = false;
  bool large = false;  ///< its vector is large in every way at once, and has a single case
  CauseId cause = CauseId::kNone;
};

/// A sentence about the configuration, or nothing if chance could explain where it fails. It says
/// where to look for the fault, and never how to leave the failing shapes out.
std::string describe_failure_pattern(const Configuration& kernel,
                                     std::span<const ShapeVerdict> cases);

}  // namespace gemmgate
