// Makes a product exact. Each row and each column is divided by its own unit, which makes both
// operands integers. Their product is exact in float64 while the sum of magnitudes fits 53 bits.
// Past that the integers are cut into bands of bits, whose products are each exact. Far below it,
// several rows share one float64, each in a lane of its bits, and are multiplied at once.
#pragma once

#include <span>
#include <vector>

#include "vectors/exactness.hpp"

namespace gemmgate {

/// How one operand's integers are cut. A single band is the integer itself.
struct Bands {
  int count = 1;
  int bits = 0;

  double part(double integer, int band) const {
    const double from_here = std::trunc(integer * power_of_two(-band * bits));
    return from_here - std::trunc(from_here * power_of_two(-bits)) * power_of_two(bits);
  }
  static double power_of_two(int exponent) {
    return std::bit_cast<double>(static_cast<std::uint64_t>(1023 + exponent) << 52);
  }
};

/// Leaves the rounded sum in `high`, and what that lost in `low`.
inline void two_sum(double& high, double& low) {
  const double sum = high + low;
  const double moved = sum - high;
  low = (high - (sum - moved)) + (low - moved);
  high = sum;
}

/// A row of either side, as integers.
struct IntegerLine {
  double unit;    ///< the integers are its terms divided by this power of two
  double factor;  ///< its values are the integers times this
  double norm;    ///< of the integers
};

/// All rows of one side, as integers.
struct IntegerSide {
  std::vector<IntegerLine> lines;
  Envelope envelope;
  double code_span = 0;  ///< the largest LineProfile::code_span
  Bands bands;
};

struct IntegerPlan {
  /// Before it is rounded, the result of combine() without a bias has at most this relative error.
  /// It is about pairs()^2 * 2^-105, and no operands have 2^12 pairs. There is none if the integer
  /// is below 2^103 and the scale is a power of two.
  static constexpr double kCombineError = 0x1p-80;

  IntegerSide a, w;
  int lanes = 1;  ///< above 1 only without bands
  /// A power of two above twice the magnitude of any sum, and its reciprocal.
  double lane_range = 1, per_lane_range = 1;

  const IntegerSide& side(Side which) const { return which == Side::kA ? a : w; }

  /// Removes the lowest lane from a sum, and returns it.
  double take_lane(double& sum) const {
    constexpr double kRounder = 0x1.8p52;  // adding it leaves no fraction
    const double packed = sum;
    sum = (packed * per_lane_range + kRounder) - kRounder;
    return packed - sum * lane_range;
  }

  /// Each band of A is multiplied with each band of W.
  int pairs() const { return a.bands.count * w.bands.count; }
  int a_band(int pair) const { return pair / w.bands.count; }
  int w_band(int pair) const { return pair % w.bands.count; }
  /// bias + scale * the integer that has these sums, one for each pair. The sums are overwritten.
  double combine(std::span<double> sums, double scale, double bias) const;
};

IntegerPlan plan_integers(const Operands& operands, std::span<const LineProfile> columns);

}  // namespace gemmgate
