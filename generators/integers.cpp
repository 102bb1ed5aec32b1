#include "generators/integers.hpp"

#include <algorithm>

#include "base/parallel.hpp"
#include "vectors/exactness.hpp"

namespace gemmgate {
namespace {

// Leaves the rounded sum in `high`, and what that lost in `low`.
void two_sum(double& high, double& low) {
  const double sum = high + low;
  const double moved = sum - high;
  low = (high - (sum - moved)) + (low - moved);
  high = sum;
}

}  // namespace

IntegerPlan plan_integers(const Operands& operands, std::span<const LineProfile> columns) {
  IntegerPlan plan;
  Envelope a;
  Envelope w;
  const auto unit_or_one = [](const Profile& profile) {
    return profile.nonzeros > 0 ? profile.unit : 1;
  };
  for (const LineProfile& row : profile_lines(operands, Side::kA))
    a.cover(row.terms, plan.row_units.emplace_back(unit_or_one(row.terms)));
  for (const LineProfile& column : columns) {
    w.cover(column.terms, plan.column_units.emplace_back(unit_or_one(column.terms)));
  }
  const double span = a.dot_bound(w);
  const auto width = [](double largest) { return std::ilogb(std::max(largest, 1.0)) + 1; };
  if (span < 0x1p53) {
    const int lane_bits = width(span) + 1;  // with its sign, which the top lane gets for free
    plan.lanes = 54 / lane_bits;
    plan.lane_range = std::ldexp(1.0, lane_bits);
    plan.per_lane_range = 1 / plan.lane_range;
    return plan;
  }

  const int room = 53 - width(operands.shape.k);
  std::int64_t fewest = INT64_MAX;
  for (int a_bits = 1; a_bits < room; ++a_bits) {
    const Bands a_bands{static_cast<int>(ceil_div(width(a.largest), a_bits)), a_bits};
    const Bands w_bands{static_cast<int>(ceil_div(width(w.largest), room - a_bits)), room - a_bits};
    if (a_bands.count * w_bands.count >= fewest) continue;
    fewest = a_bands.count * w_bands.count;
    plan.a = a_bands;
    plan.w = w_bands;
  }
  return plan;
}

// Two-sums turn the terms into an expansion, whose parts do not overlap and grow in magnitude.
double IntegerPlan::combine(std::span<double> sums, double scale, double bias) const {
  for (int pair = 0; pair < pairs(); ++pair) {
    sums[pair] = std::ldexp(sums[pair], a_band(pair) * a.bits + w_band(pair) * w.bits);
    for (int earlier = 0; earlier < pair; ++earlier) two_sum(sums[pair], sums[earlier]);
  }
  double high = 0;
  double low = 0;
  std::ranges::reverse(sums);
  for (double& term : sums) {
    two_sum(high, term);
    low += term;
  }
  return bias == 0 ? std::fma(high, scale, low * scale) : std::fma(high, scale, bias) + low * scale;
}

}  // namespace gemmgate
