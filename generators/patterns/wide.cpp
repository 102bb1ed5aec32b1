// Scales that differ in sign, exponent and significand from each neighbour. Of an f32's 24 bits,
// each of the two scales takes 3 and the sum has the rest. Every fourth row gives up most of its
// activations for a token scale of 13 bits, which no 16-bit type holds.
#include <algorithm>

#include "generators/exactness.hpp"
#include "generators/pattern.hpp"

namespace gemmgate {
namespace {

// 1, 3, 5 or 7, and never the same for two indices in a row.
double odd_number(Random vector, std::int64_t index) {
  return 2 * ((index + vector.fork(index / 4).between(0, 1)) % 4) + 1;
}

void draw_column(Column& column) {
  const WeightFormat& format = *column.problem.weights;
  Random& random = column.random;
  if (format.codes == &kE2M1) {
    fill_from(random, code_values(kE2M1), column.values);
  } else if (format.code_bits == 4) {
    fill_from(random, kInt4Values, column.values);
  } else {
    fill_from(random, signed_integers(15, power_of_two(random, -2, 4)), column.values);
  }

  const double base = power_of_two(random, -4, 4);
  std::int64_t binade = 0;
  for (std::size_t group = 0; group < column.scales.size(); ++group) {
    binade = (binade + random.between(1, 3)) % 4;
    column.scales[group] =
        format.scales == ScaleType::kE8M0PerGroup
            ? base * (1 << binade)
            : base * random.sign() * odd_number(column.vector.fork(group), column.n + group);
  }
}

void draw_row(Row& row) {
  const std::int64_t depth = row.problem.shape.k;
  Random& random = row.random;
  const double step = power_of_two(random, -2, 4);
  row.scale = random.sign() * power_of_two(random, -12, -9) / step;
  if (row.m % 4 == 3) {
    std::ranges::fill(row.values, 0.0F);
    for (int term = 0; term < 8; ++term)
      row.values[random.between(0, depth - 1)] = random.sign() * step;
    row.scale *= significand(random, 13);
  } else {
    const bool trellis = !row.problem.weights->weights_can_be_chosen();
    const int largest = std::clamp<std::int64_t>((trellis ? 4000 : 40000) / depth, 1, 15);
    fill_from(random, signed_integers(largest, step), row.values);
    row.scale *= odd_number(row.vector, row.m);
  }
}

}  // namespace

constinit const Pattern kWide{
    .name = "wide",
    .purpose = "distinct and signed scales per row, column and group: a scale from the wrong place",
    .exact_bits = kF32Bits,
    .draw_column = draw_column,
    .draw_row = draw_row};

}  // namespace gemmgate
