// Sums of one sign with 9 to 13 bits. Under a power-of-two scale they often land exactly between
// two outputs. Under a 10-bit scale they fill all 24 bits of an f32, so rounding twice shows.
#include <algorithm>

#include "generators/pattern.hpp"

namespace gemmgate {
namespace {

void draw_ties_column(Draft& column) {
  fill_from(column.random, kWeightsOfEveryFormat, column.values);
  multiply(column.values, column.random.sign());
  std::ranges::fill(column.scales, power_of_two(column.random, -4, 0));
}

void draw_ties_row(Draft& row) {
  // bf16 ties need sums of 9 bits and f16 ties 12, so the first rows have those.
  constexpr std::array<double, 5> kTotals{128, 2048, 1024, 256, 512};
  const bool f16_only = usual_output(row.format).precision() == kF16.precision();
  const double total = kTotals[(row.index + (f16_only ? 2 : 0)) % kTotals.size()];
  const std::int64_t depth = row.problem.shape.k;
  double allowed = ((1 << kNarrowBits) - 1) / 6.0;

  const std::int64_t start = row.random.between(0, depth - 1);
  for (std::int64_t step = 0; step < depth; ++step) {
    // Now and then a 1, to keep the sum's low bits alive when K is short and the terms are large.
    double value =
        std::floor(total / depth * (0.5 + row.random.fraction()) + row.random.fraction());
    if (value > 1 && step % 8 == 1) value = 1;
    value =
        round_to_bits(std::min({value, allowed, row.largest(), 240.0}), 4, Rounding::kTowardZero);
    if (value < 1) continue;
    row.values[(start + step) % depth] = value;
    allowed -= value;
  }
  row.scale =
      power_of_two(row.random, -5, -1) * (row.index % 2 == 1 ? significand(row.random, 10) : 1);
}

}  // namespace

constinit const Pattern kTies{
    .name = "ties",
    .purpose = "sums on and near rounding ties: truncation, a wrong tie rule, double rounding",
    .exact_bits = kNarrowBits,
    .draw_column = draw_ties_column,
    .draw_row = draw_ties_row,
    .has_bias = true};

}  // namespace gemmgate
