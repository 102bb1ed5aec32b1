// Huge terms of one sign in the first half of K, and their opposites in the second. What remains
// comes from small terms between them. In `cancel` the partial sums fit an f32 exactly. In `order`
// they do not, so that the result's bits depend on the order of the additions. In `slotorder`
// the two halves go to different experts, so that they cancel only in the sum over the slots.
#include <algorithm>
#include <numeric>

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

double draw_huge(Random& random, double largest) {
  return round_to_bits(largest * (0.5 + random.fraction() / 2), 4, Rounding::kTowardZero);
}

// `row.values` holds the small terms. Three in four pairs become a huge term and its opposite.
void add_huge_pairs(Draft& row, double largest) {
  const double sign = row.random.sign();
  for (std::int64_t k = 0; k < row.problem.shape.k; ++k) {
    const std::int64_t partner = mirror_of(row.problem, k);
    if (partner <= k || row.random.one_in(4)) continue;
    const double huge = draw_huge(row.random, largest);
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

void draw_slot_order_column(Draft& column) {
  draw_order_column(column);
  if (column.element().is_integer())
    multiply(column.values, std::max(highest_bit(column.largest() / 7), 1.0));
  column.values[0] = 0.5625;  // the least of its values, for the small term
}

// One small term remains, at k = 0. From row to row it is 2^-16 to 2^-26 of a half's sum, so adding
// it to that sum costs from a few of its bits to all. Where no code is that small, it gets a group
// to itself, whose scale makes up for the rest.
void draw_slot_order_row(Draft& row) {
  const std::int64_t depth = row.problem.shape.k;
  const double huge = std::min(row.largest(), 448.0);
  const double wanted = std::ldexp(highest_bit(huge * depth), -16 - row.index * 4 % 11);
  const double unit = std::max({wanted, 0x1p-9, row.element().step()});
  const bool has_own_group = unit > wanted && depth >= 3 * row.group_size;
  const double sign = row.random.sign();
  for (std::int64_t k = has_own_group ? row.group_size : 1; k < mirror_of(row.problem, k); ++k) {
    row.values[k] = sign * draw_huge(row.random, huge);
    row.values[mirror_of(row.problem, k)] = -row.values[k];
  }
  row.values[0] = unit * significand(row.random, 3);
  if (has_own_group)
    row.scales[0] = std::max(wanted / unit, row.format.scale->has_range_of_f32() ? 0 : 0x1p-12);
  row.scale = power_of_two(row.random, -3, 0) * significand(row.random, 24);
}

// Makes the weights at some k all alike, and zero if the format has that. It acts on as many
// columns from `n` on as lie in one tile.
void blank(Operands& dense, std::int64_t n, const std::function<bool(std::int64_t)>& is_blanked) {
  const Format& format = *dense.weights;
  if (format.codes_can_be_chosen()) {
    Line column = dense.load(Side::kW, n);
    for (std::int64_t k = 0; k < dense.shape.k; ++k) {
      if (is_blanked(k)) column.values[k] = 0;
    }
    std::ranges::fill(column.offsets, 0);
    return dense.store(Side::kW, n, column);
  }
  const ArraySpec spec = dense.spec(Operand::kW);  // tiles along K, and then along N
  const std::int64_t size = spec.bytes() / (spec.dims[0] * spec.dims[1]);
  for (std::int64_t row = 0; row < spec.dims[0]; ++row) {
    const std::int64_t tile = row * spec.dims[1] + n / format.row_multiple();
    if (is_blanked((row + 1) * format.k_multiple() - 1))
      std::fill_n(&dense[Operand::kW][tile * size], size, 0);
  }
}

// Narrow codes alone cannot make a term small enough. The scales stay normal numbers.
void shrink_column(Operands& dense, std::int64_t n, Random random) {
  const Format& format = *dense.weights;
  if (format.scale == nullptr || format.scales_span_rows() || format.packing->folds ||
      !format.codes_can_be_chosen())
    return;
  Line column = dense.load(Side::kW, n);
  double factor = power_of_two(random, -14, 0);
  for (const double scale : column.scales)
    factor = std::clamp(format.scale->smallest_normal() / highest_bit(scale), factor, 1.0);
  for (double& scale : column.scales) scale *= factor;
  dense.store(Side::kW, n, column);
}

// In each column, a quarter of the experts keep the first half alone, and as many the second. Their
// results are huge and opposite. The others give the small term. In some columns they keep both
// halves too, which shows the order of k, but rounds that term before the slots are added.
void share_out_halves(Operands& dense, std::int64_t expert, std::int64_t count, Random random) {
  const std::int64_t quarter = std::max<std::int64_t>(count / 4, 1);
  for (std::int64_t n = 0; n < dense.shape.n; n += dense.weights->row_multiple()) {
    std::int64_t stride = random.between(1, count);
    while (std::gcd(stride, count) != 1) ++stride;
    const std::int64_t rank = (expert * stride + random.between(0, count - 1)) % count;
    const bool others_keep_both = random.one_in(3);
    if (rank < quarter) {
      blank(dense, n, [&](std::int64_t k) { return k == 0 || k > mirror_of(dense, k); });
    } else if (rank < 2 * quarter) {
      blank(dense, n, [&](std::int64_t k) { return k < mirror_of(dense, k); });
    } else if (!others_keep_both) {
      blank(dense, n, [](std::int64_t k) { return k > 0; });
      shrink_column(dense, n, random.fork(n));
    }
  }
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

constinit const Pattern kSlotOrder{
    .name = "slotorder",
    .purpose = "slots with huge results that cancel: a reordered sum over a token's slots",
    .draw_column = draw_slot_order_column,
    .draw_row = draw_slot_order_row,
    .vary_expert = share_out_halves,
    .allows = [](const Problem& problem) { return problem.experts.slots_per_output() > 1; },
    .needs = "summed slots, and a top-k of at least 2",
    .mirrored = true,
    .needs_own_weights = true};

}  // namespace gemmgate
