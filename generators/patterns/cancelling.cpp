// Huge terms of one sign in the first half of K, and their opposites in the second. What remains
// comes from small terms between them. In `cancel` the partial sums fit an f32 exactly. In `order`
// they do not, so that the result's bits depend on the order of the additions.
#include <algorithm>

#include "generators/pattern.hpp"

namespace gemmgate {
namespace {

template <class Number>
void mirror_halves(std::span<Number> numbers) {
  const std::size_t half = numbers.size() / 2;
  std::ranges::reverse_copy(numbers.first(half), numbers.last(half).begin());
}

void mirror(Draft& column) {
  const std::int64_t depth = mirrored_depth(column.problem);
  mirror_halves(std::span(column.values).first(depth));
  mirror_halves(std::span(column.scales).first(depth / column.group_size));
}

// `row.values` holds the small terms. Three in four pairs become a huge term and its opposite.
void add_huge_pairs(Draft& row, double largest) {
  const double sign = row.random.sign();
  for (std::int64_t k = 0; k < row.problem.shape.k; ++k) {
    const std::int64_t partner = mirror_of(row.problem, k);
    if (partner <= k || row.random.one_in(4)) continue;
    const double huge =
        round_to_bits(largest * (0.5 + row.random.fraction() / 2), 4, Rounding::kTowardZero);
    row.values[k] = sign * huge;
    row.values[partner] = -sign * huge;
  }
}

void draw_cancel_column(Draft& column) {
  fill_from(column.random, kWeightsOfEveryFormat, column.values);
  const bool has_range = column.largest() >= 6 * 32;
  multiply(column.values, column.random.sign() * (has_range ? 32 : 1));
  const double base = power_of_two(column.random, -6, -2) * (has_range ? 1 : 32);
  for (double& scale : column.scales) scale = base * column.random.between(1, 2);
  mirror(column);
}

void draw_cancel_row(Draft& row) {
  const double unit = std::max(0x1p-6, row.element().step());
  const Format& weights = *row.problem.weights;
  const double zero_units = weights.has_zero_point() ? 1 << weights.element->bits : 0;
  const double weight_units = weights.codes_can_be_chosen() ? 6 + zero_units : 1024;
  const double most_units = std::max(0x1p24 / (weight_units * row.problem.shape.k), 4.0);
  fill_from(row.random, signed_integers(3, unit), row.values);
  add_huge_pairs(row, std::min(most_units * unit, row.largest()));
  row.scale = power_of_two(row.random, -3, 0);
}

void draw_order_column(Draft& column) {
  static const std::vector<float> fine = {0.5625, 0.8125, 1.125, 1.875, 2.75, 3.25, 4.5, 5.5, 6.5};
  fill_from(column.random, fine, column.values);  // encoding rounds them to what the format has
  const double base = column.random.sign() * power_of_two(column.random, -6, -2);
  for (double& scale : column.scales) {
    scale = base * column.random.between(1, 2) * significand(column.random, 11);
  }
  mirror(column);
}

void draw_order_row(Draft& row) {
  fill_from(row.random, signed_integers(7, std::max(0x1p-9, row.element().step())), row.values);
  add_huge_pairs(row, std::min(row.largest(), 448.0));
  row.scale = power_of_two(row.random, -3, 0) * significand(row.random, 24);
}

}  // namespace

constinit const Pattern kCancel{
    .name = "cancel",
    .purpose = "huge partial sums and a small result: narrow partials, early overflow",
    .exact_bits = kF32Bits,
    .draw_column = draw_cancel_column,
    .draw_row = draw_cancel_row,
    .mirrored = true};

constinit const Pattern kOrder{
    .name = "order",
    .purpose = "huge terms that cancel, so that f32 rounding reaches the output: a reordered sum",
    .draw_column = draw_order_column,
    .draw_row = draw_order_row,
    .mirrored = true};

}  // namespace gemmgate
