// Scales that differ in sign, exponent and significand from each neighbour. Of an f32's 24 bits,
// each of the two scales takes 3 and the sum has the rest. Every fourth row gives up most of its
// activations for a token scale of 13 bits, which no 16-bit type holds. Rows that share their
// scales must all do that together, in `finescales`.
#include <algorithm>

#include "generators/pattern.hpp"

namespace gemmgate {
namespace {

// 1, 3, 5 or 7, and never the same for two indices in a row.
double odd_number(Random vector, std::int64_t index) {
  return 2 * ((index + vector.fork(index / 4).between(0, 1)) % 4) + 1;
}

void draw_wide_column(Draft& column) {
  Random& random = column.random;
  if (!column.has_multiples(15)) {
    fill_from(random, code_values(column.element()), column.values);
    column.subtract_zeros();
  } else {
    fill_from(random, signed_integers(15, column.fitting_step(power_of_two(random, -2, 4))),
              column.values);
  }

  const bool only_binades = column.format.scale != nullptr && column.format.scale->is_exponent();
  column.scale = power_of_two(random, -4, 4);
  std::int64_t binade = 0;
  for (std::size_t group = 0; group < column.scales.size(); ++group) {
    binade = (binade + random.between(1, 3)) % 4;
    column.scales[group] =
        only_binades ? 1 << binade
                     : random.sign() * odd_number(column.vector.fork(group), column.index + group);
  }
}

// `kSparseBits` is 0 for the usual mix of rows. Otherwise all are sparse, with so many bits in
// their scales.
template <int kSparseBits>
void draw_wide_row(Draft& row) {
  const std::int64_t depth = row.problem.shape.k;
  Random& random = row.random;
  const double step = row.fitting_step(power_of_two(random, -2, 4));
  row.scale = random.sign() * power_of_two(random, -12, -9) / step;
  if (kSparseBits > 0 || (row.index % 4 == 3 && !row.format.scales_span_rows())) {
    for (int term = 0; term < 8; ++term) {
      const double value = random.sign() * step;
      row.values[random.between(0, depth - 1)] = value;
    }
    for (double& scale : row.scales)
      scale = significand(random, kSparseBits > 0 ? kSparseBits : 13);
    return;
  }
  const bool trellis = !row.problem.weights->codes_can_be_chosen();
  const int largest = std::clamp<std::int64_t>((trellis ? 4000 : 40000) / depth, 1, 15);
  fill_from(random, signed_integers(largest, step), row.values);
  // E8M0 rounds the odd numbers down to 1, 2 and 4.
  for (std::size_t group = 0; group < row.scales.size(); ++group)
    row.scales[group] = odd_number(row.vector, row.index + group) * (group > 0 ? random.sign() : 1);
}

// Products that no 16-bit type holds, and so few that their sum fits an f32.
void draw_long_products(Draft& row) {
  for (int term = 0; term < 4; ++term) {
    const double sign = row.random.sign();
    const double value = sign * significand(row.random, row.element().precision());
    row.values[row.random.between(0, row.problem.shape.k - 1)] = value;
  }
  row.scale = power_of_two(row.random, -4, -1);
}

template <Side kSide>
constexpr Pattern with_fine_global(std::string_view name) {
  return {.name = name,
          .purpose = "13 bits in one side's global: a global narrowed to 16 bits",
          .exact_bits = kF32Bits,
          .draw_column = draw_wide_column,
          .draw_row = draw_wide_row<1>,
          .allows = [](const Problem& problem) { return problem.format(kSide).has_global; },
          .fine_global = kSide};
}

}  // namespace

constinit const Pattern kWide{
    .name = "wide",
    .purpose = "distinct and signed scales per row, column and group: a scale from the wrong place",
    .exact_bits = kF32Bits,
    .draw_column = draw_wide_column,
    .draw_row = draw_wide_row<0>};

constinit const Pattern kFineScales{
    .name = "finescales",
    .purpose = "13 bits in a scale that rows of activations share: a scale narrowed to 16 bits",
    .exact_bits = kF32Bits,
    .draw_column = draw_wide_column,
    .draw_row = draw_wide_row<13>,
    .allows = [](const Problem& problem) {
      return problem.activations->scales_span_rows() &&
             problem.activations->scale_precision() >= 13;
    }};

constinit const Pattern kLongProducts{
    .name = "longproducts",
    .purpose =
        "a few activations with all their bits: products that are rounded before they are added",
    .exact_bits = kF32Bits,
    .draw_column = draw_wide_column,
    .draw_row = draw_long_products,
    .allows = [](const Problem& problem) { return is_unquantized(*problem.activations->element); }};

constinit const Pattern kFineAGlobal = with_fine_global<Side::kA>("aglobal");
constinit const Pattern kFineWGlobal = with_fine_global<Side::kW>("wglobal");

}  // namespace gemmgate
