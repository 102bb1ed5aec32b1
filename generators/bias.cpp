#include "generators/bias.hpp"

#include <algorithm>

#include "generators/sampling.hpp"

namespace gemmgate {
namespace {

void set_bias(Operands& operands, std::int64_t n, double value) {
  const double largest = operands.bias->largest;
  operands.set_number(Operand::kBias, n, std::clamp(value, -largest, largest));
}

}  // namespace

void draw_realistic_bias(Operands& operands, std::span<const LineProfile> columns, Random random) {
  const LineProfile row = profile_line(operands, Side::kA, 0);
  std::vector<float> gaussians(columns.size());
  fill_gaussian(random, gaussians);
  for (std::size_t n = 0; n < columns.size(); ++n) {
    const double spread = row.terms.norm() * row.factor * columns[n].terms.norm() *
                          columns[n].factor / std::sqrt(operands.shape.k);
    // A power of two, because the last bits of a norm depend on the processor.
    set_bias(operands, n, gaussians[n] * (is_number(spread) ? highest_bit(spread) : 1));
  }
}

// All sizes are in the unit of the bias's own column.
void draw_exact_bias(Operands& operands, std::span<const LineProfile> columns,
                     const Arithmetic& arithmetic, Random random) {
  const ColumnLimits limits(operands, columns);
  double coarsest_product = 0;
  double largest_sum = 0;
  for (const LineProfile& row : profile_lines(operands, Side::kA)) {
    coarsest_product = std::max(coarsest_product, unit_of(row));
    largest_sum = std::max(largest_sum, limits.largest_in_column_units(row, arithmetic));
  }
  if (coarsest_product == 0) coarsest_product = 1;
  const double top = highest_bit(std::max(largest_sum, 16 * coarsest_product));
  const double finest = std::ldexp(top, 2 - arithmetic.partials->precision());
  const double largest = std::max(8 * coarsest_product, 4 * finest);
  for (std::size_t n = 0; n < columns.size(); ++n) {
    const double size = largest * (0.25 + 0.75 * random.fraction());
    const double unit = unit_of(columns[n]) > 0 ? unit_of(columns[n]) : 1;
    set_bias(operands, n, random.sign() * round_to_multiple(size, finest, Rounding::kDown) * unit);
  }
}

}  // namespace gemmgate
