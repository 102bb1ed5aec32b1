// Huge terms of one sign in the first half of K, and their opposites in the second. What remains
// comes from small terms between them. In `cancel` the partial sums fit an f32 exactly. In `order`
// they do not, so that the result's bits depend on the order of the additions.
#include <algorithm>

#include "generators/exactness.hpp"
#include "generators/pattern.hpp"

namespace gemmgate {
namespace {

void mirror(Column& column) {
  std::reverse_copy(column.values.begin(), column.values.begin() + column.values.size() / 2,
                    column.values.end() - column.values.size() / 2);
  std::reverse_copy(column.scales.begin(), column.scales.begin() + column.scales.size() / 2,
                    column.scales.end() - column.scales.size() / 2);
}

// `row.values` holds the small terms. Three in four pairs become a huge term and its opposite.
void add_huge_pairs(Row& row, double largest) {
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

void draw_cancel_column(Column& column) {
  fill_from(column.random, kWeightsOfEveryFormat, column.values);
  const bool has_range = column.problem.weights->code_bits >= 8;
  multiply(column.values, column.random.sign() * (has_range ? 32 : 1));
  const double base = power_of_two(column.random, -6, -2) * (has_range ? 1 : 32);
  for (double& scale : column.scales) scale = base * column.random.between(1, 2);
  mirror(column);
}

void draw_cancel_row(Row& row) {
  constexpr double kUnit = 0x1p-6;
  const double weight_units = row.problem.weights->weights_can_be_chosen() ? 6 : 1024;
  const double most_units = std::max(0x1p24 / (weight_units * row.problem.shape.k), 4.0);
  fill_from(row.random, signed_integers(3, kUnit), row.values);
  add_huge_pairs(row, std::min(most_units * kUnit, row.problem.activations->largest));
  row.scale = power_of_two(row.random, -3, 0);
}

void draw_order_column(Column& column) {
  static const std::vector<float> fine = {0.5625, 0.8125, 1.125, 1.875, 2.75, 3.25, 4.5, 5.5, 6.5};
  fill_from(column.random, fine, column.values);  // encoding rounds them to what the format has
  const double base = column.random.sign() * power_of_two(column.random, -6, -2);
  for (double& scale : column.scales) {
    scale = base * column.random.between(1, 2) * significand(column.random, 11);
  }
  mirror(column);
}

void draw_order_row(Row& row) {
  fill_from(row.random, signed_integers(7, 0x1p-9), row.values);
  add_huge_pairs(row, std::min(row.problem.activations->largest, 448.0));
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
