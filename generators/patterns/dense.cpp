// Small non-zero integers. They are as varied as 14 bits allow at this K, and no larger, so that
// one product still shows in the 8 bits of a bf16 sum.
#include <algorithm>

#include "generators/exactness.hpp"
#include "generators/pattern.hpp"

namespace gemmgate {
namespace {

struct Magnitudes {
  int activation, weight, group_scale;
};

Magnitudes largest_magnitudes(const Problem& problem) {
  if (!problem.weights->weights_can_be_chosen()) return {1, 1, 1};
  const std::int64_t room = ((1 << kNarrowBits) - 1) / problem.shape.k;
  for (const Magnitudes tier : {Magnitudes{3, 4, 2}, {2, 3, 2}, {1, 3, 2}, {1, 2, 2}, {1, 2, 1}}) {
    if (tier.activation * tier.weight * tier.group_scale <= room) return tier;
  }
  return {1, 1, 1};
}

void draw_column(Column& column) {
  const Magnitudes largest = largest_magnitudes(column.problem);
  fill_from(column.random, signed_integers(largest.weight), column.values);
  const double base = power_of_two(column.random, -4, 0);
  for (double& scale : column.scales) scale = base * column.random.between(1, largest.group_scale);
}

void draw_row(Row& row) {
  fill_from(row.random, signed_integers(largest_magnitudes(row.problem).activation), row.values);
  row.scale = std::ldexp(1.0, -static_cast<int>(row.m % 5));
}

}  // namespace

constinit const Pattern kDense{
    .name = "dense",
    .purpose = "every k reaches every output: a dropped, doubled or misplaced product",
    .exact_bits = kNarrowBits,
    .draw_column = draw_column,
    .draw_row = draw_row};

bool dense_has_equal_group_scales(const Problem& problem) {
  return problem.weights->group > 0 && largest_magnitudes(problem).group_scale == 1;
}

}  // namespace gemmgate
