#include "harness/verdict/matrix_errors.hpp"

#include <cmath>

namespace gemmgate {
namespace {

// On an exact vector, a chain of RDNA3's instructions drifts by at most 13 * 2^-24 of the sum of
// the products' magnitudes, whatever K is. Adding such chains in f32 can double that, and the
// scales and the bias round a few more times.
constexpr double kDrift = 32 * 0x1p-24;

// The most that a matrix instruction takes any number of this line for.
double largest_as_aligned(const LineSize& line) {
  return std::max(line.gross.largest, line.raised);
}

// Upper bounds on the magnitudes of a line, with each subnormal as the smallest normal number.
Norms as_aligned(const LineSize& line) {
  return {line.gross.norm + line.raised * std::sqrt(line.nonzeros),
          line.gross.sum + line.raised * line.nonzeros, largest_as_aligned(line)};
}

// Its usual number is aligned as if it were eight times as large, or more. The t of rule 2 has
// room for less than that.
bool is_mostly_subnormal(const LineSize& line) {
  return line.raised * std::sqrt(line.nonzeros) > 8 * line.gross.norm;
}

// The terms of a line that this unit may read as zero.
Norms flushable(const LineSize& line, const MatrixUnit& unit) {
  const Norms f16 = unit.flushes_f16 ? line.f16_subnormals : Norms{};
  const Norms bf16 = unit.flushes_bf16 ? line.bf16_subnormals : Norms{};
  return {f16.norm + bf16.norm, f16.sum + bf16.sum, std::max(f16.largest, bf16.largest)};
}

}  // namespace

MatrixErrors::MatrixErrors(const Problem& problem, const Sizes& sizes, const Claim& claim,
                           bool is_exact)
    : problem_(problem), claim_(claim), is_exact_(is_exact), has_surplus_(sizes.has_surplus) {
  const auto has_usual_error = [&](const LineSize& line) {
    return is_mostly_subnormal(line) || flushable(line, *claim.matrix_unit).largest > 0;
  };
  has_usual_ = std::ranges::any_of(sizes.rows, has_usual_error) ||
               std::ranges::any_of(sizes.columns, has_usual_error);
}

// The sum then tells how large the one weight is, which the column's norms do not.
bool MatrixErrors::is_single_product(const OutputSize& output) const {
  return output.row.nonzeros == 1 && !has_surplus_;
}

// Products are cut to the accumulator's width below the largest sum of two exponent fields. With a
// subnormal operand, that can lie above every product and every partial sum.
double MatrixErrors::misalignment(const OutputSize& output) const {
  const LineSize& row = output.row;
  const LineSize& column = output.column;
  const Accumulator& accumulator = *claim_.accumulator;
  const bool loses_more =
      is_exact_ ? row.aligned_span * column.aligned_span >= (1 << accumulator.bits)
                : row.raised > row.gross.largest || column.raised > column.gross.largest;
  if (!loses_more || row.nonzeros <= 1) return 0;
  return worst_share(accumulator, problem_, row.nonzeros) *
         (largest_as_aligned(row) * largest_as_aligned(column) + output.bias.size);
}

double MatrixErrors::drift(const OutputSize& output) const {
  if (!claim_.matrix_unit->sums_drift) return 0;
  double products = as_aligned(output.row).dot_bound(as_aligned(output.column));
  if (is_single_product(output) && output.row.terms.largest > 0) {
    const double weight = std::abs(output.sum()) / output.row.terms.largest;
    products = largest_as_aligned(output.row) * std::max(weight, output.column.raised);
  }
  // Where every product is zero, the bias goes through unchanged.
  return products > 0 ? kDrift * (products + output.bias.size) : 0;
}

// Each error points away from the sign of the running sum, which starts as +0. So a sum of numbers
// that are all positive never comes out too large, and a wrong rule for ties still shows on it.
bool MatrixErrors::can_only_fall(const OutputSize& output) const {
  return is_exact_ && !has_surplus_ && !claim_.inputs_negated && !output.row.has_negatives &&
         !output.column.has_negatives && !std::signbit(output.bias.value) &&
         output.bias.value == output.bias.size;
}

// Any of the products with a subnormal operand may be missing, as a kernel may compute some of
// them with other instructions.
Leeway MatrixErrors::flushed_operands(const OutputSize& output) const {
  constexpr double kMargin = 1 + 0x1p-30;  // for the rounding of the norms
  const MatrixUnit& unit = *claim_.matrix_unit;
  if (!unit.flushes_f16 && !unit.flushes_bf16) return {};
  const double of_row = flushable(output.row, unit).dot_bound(output.column.gross);
  const double of_column = flushable(output.column, unit).dot_bound(output.row.gross);
  const double lost = kMargin * (of_row + of_column);
  if (!is_single_product(output)) return {lost, lost};
  const double product = output.sum();
  if (std::abs(product) > lost) return {};
  return {.below = std::max(product, 0.0), .above = std::max(-product, 0.0)};
}

// Each product and each partial sum may vanish below f32's normal range, before it is scaled.
double MatrixErrors::flushed_sums(const OutputSize& output) const {
  if (is_exact_ || !claim_.matrix_unit->flushes_bf16) return 0;
  return 2 * output.row.nonzeros * kF32.smallest_normal() * output.row.most_scale *
         output.column.most_scale;
}

Leeway MatrixErrors::worst(const OutputSize& output) const {
  if (claim_.accumulator->sums_integers || std::isnan(output.expected)) return {};
  const double either_way = misalignment(output) + drift(output) + flushed_sums(output);
  const Leeway flushed = flushed_operands(output);
  return {.below = either_way + flushed.below,
          .above = can_only_fall(output) ? 0 : either_way + flushed.above};
}

// A product that is cut loses about a last place of its alignment.
double MatrixErrors::usual(const OutputSize& output) const {
  if (!has_usual_ || claim_.accumulator->sums_integers || std::isnan(output.expected)) return 0;
  const bool is_misaligned = is_mostly_subnormal(output.row) || is_mostly_subnormal(output.column);
  const double alignments =
      is_misaligned ? as_aligned(output.row).dot_bound(as_aligned(output.column)) : 0;
  return std::ldexp(alignments, 1 - claim_.accumulator->bits) + flushed_operands(output).widest() +
         flushed_sums(output);
}

}  // namespace gemmgate
