// What a configuration's failures have in common, which no single case can show.
#pragma once

#include <span>

#include "harness/configuration.hpp"

namespace gemmgate {

struct ShapeVerdict {
  Shape shape;
  bool failed = false;
  bool large = false;      ///< its vector is large in every way at once, and has a single case
  bool explained = false;  ///< a hypothesis or an experiment named its cause
};

/// A sentence about the configuration, or nothing if its failures follow no pattern.
std::string describe_failure_pattern(const Configuration& kernel,
                                     std::span<const ShapeVerdict> cases);

}  // namespace gemmgate
