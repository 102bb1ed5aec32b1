#include "generators/integers.hpp"

#include <algorithm>

#include "base/parallel.hpp"

namespace gemmgate {
namespace {

IntegerSide integers_of(std::span<const LineProfile> profiles) {
  IntegerSide side;
  for (const LineProfile& line : profiles) {
    const double unit = line.terms.nonzeros > 0 ? line.terms.unit : 1;
    side.lines.push_back(
        {.unit = unit, .factor = line.factor * unit, .norm = line.terms.norm() / unit});
    side.envelope.cover(line.terms, unit);
    side.code_span = std::max(side.code_span, line.code_span);
  }
  return side;
}

}  // namespace

IntegerPlan plan_integers(const Operands& operands, std::span<const LineProfile> columns) {
  IntegerPlan plan{.a = integers_of(profile_lines(operands, Side::kA)), .w = integers_of(columns)};
  const Envelope& a = plan.a.envelope;
  const Envelope& w = plan.w.envelope;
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
    plan.a.bands = a_bands;
    plan.w.bands = w_bands;
  }
  return plan;
}

// Two-sums turn the terms into an expansion, whose parts do not overlap and grow in magnitude.
double IntegerPlan::combine(std::span<double> sums, double scale, double bias) const {
  for (int pair = 0; pair < pairs(); ++pair) {
    sums[pair] = std::ldexp(sums[pair], a_band(pair) * a.bands.bits + w_band(pair) * w.bands.bits);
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
