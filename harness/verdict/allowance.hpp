// The rule for a single output. Only the judge's own sources include this.
#pragma once

#include <algorithm>

#include "harness/verdict/judge.hpp"

namespace gemmgate {

// How far one output may lie from its expected value before it is rounded. `magnitude` is
// Judge::magnitude of that output.
struct Judge::Allowance {
  // A tolerance limits the errors as a whole, and random errors scatter. One output may be off by
  // this many times the tolerance, relative to its typical size.
  static constexpr double kScatterOfOneOutput = 8;

  const NumberType& output;
  double accumulation = 0;  // as a share of the magnitude
  double flushed = 0;
  double tolerance = 0;
  double spread = 0;  // as a share of the magnitude

  double without_tolerance(double magnitude) const { return accumulation * magnitude + flushed; }

  bool accepts(double got, double expected, double magnitude) const {
    double slack = without_tolerance(magnitude);
    if (tolerance > 0) {
      const double typical = std::max(std::abs(expected), spread * magnitude);
      slack += tolerance * std::min(kScatterOfOneOutput * typical, magnitude);
    }
    return std::abs(got - expected) < slack || rounds_from(got, expected, slack, output);
  }
};

}  // namespace gemmgate
