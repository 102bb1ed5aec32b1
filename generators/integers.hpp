// Makes a product exact. Each row and each column is divided by its own unit, which makes both
// operands integers. Their product is exact in float32 while the sum of magnitudes fits 24 bits,
// and in float64 while it fits 53. Past that the integers are cut into bands of bits, whose
// products are each exact.
#pragma once

#include <span>
#include <vector>

#include "vectors/profile.hpp"

namespace gemmgate {

/// How one operand's integers are cut. A single band is the integer itself.
struct Bands {
  int count = 1;
  int bits = 0;

  double part(double integer, int band) const {
    return std::fmod(std::trunc(std::ldexp(integer, -band * bits)), std::ldexp(1.0, bits));
  }
};

struct IntegerPlan {
  std::vector<double> row_units, column_units;
  bool fits_float = false;
  Bands a, w;

  /// Each band of A is multiplied with each band of W.
  int pairs() const { return a.count * w.count; }
  int a_band(int pair) const { return pair / w.count; }
  int w_band(int pair) const { return pair % w.count; }
  /// scale * the integer that has these sums, one for each pair. It is rounded once, but for an
  /// error far below one ulp. The sums are overwritten.
  double combine(std::span<double> sums, double scale) const;
};

IntegerPlan plan_integers(const Operands& operands, std::span<const ColumnProfile> columns);

}  // namespace gemmgate
