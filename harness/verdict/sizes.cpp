#include "harness/verdict/sizes.hpp"

#include <cmath>

#include "base/parallel.hpp"
#include "vectors/exactness.hpp"

namespace gemmgate {
namespace {

constexpr std::int64_t kRowsForGain = 64;

Norms norms_of(const Profile& profile, double factor) {
  return {profile.norm() * factor, profile.sum * factor, profile.largest * factor};
}

double largest_running_sum(const Operands& operands, Side side, std::int64_t row) {
  std::vector<double> terms(operands.shape.k);
  operands.terms(side, row, 0, terms);
  double sum = 0;
  double largest = 0;
  for (const double term : terms) {
    sum += std::isfinite(term) ? term : 0;
    largest = std::max(largest, std::abs(sum));
  }
  return largest;
}

std::vector<LineSize> measure_lines(const Operands& operands, Side side, std::int64_t code_offset,
                                    bool with_drift) {
  std::vector<LineSize> lines(operands.rows(side));
  parallel_for(operands.rows(side), operands.shape.k, [&](std::int64_t row) {
    const LineProfile profile = profile_line(operands, side, row, code_offset);
    const double factor = std::isnan(profile.factor) ? 0 : std::abs(profile.factor);
    lines[row] = {.terms = norms_of(profile.terms, factor),
                  .gross = norms_of(profile.gross, factor),
                  .greatest = norms_of(profile.greatest, 1),
                  .nonzeros = profile.gross.nonzeros,
                  .most_scale = profile.most_scale,
                  .drift = with_drift ? largest_running_sum(operands, side, row) * factor : 0,
                  .raised = profile.raised * factor,
                  .f16_subnormals = norms_of(profile.f16_subnormals, factor),
                  .bf16_subnormals = norms_of(profile.bf16_subnormals, factor),
                  .has_negatives = profile.has_negatives,
                  .aligned_span = factor > 0 ? aligned_span(profile) : 0};
  });
  return lines;
}

double measure_gain(const Vector& vector, const Sizes& sizes) {
  const Shape shape = vector.operands.shape;
  double squares = 0;
  double count = 0;
  for (std::int64_t m = 0; m < std::min(shape.m, kRowsForGain); ++m) {
    for (std::int64_t n = 0; n < shape.n; ++n) {
      const double share = (vector.expected[m * shape.n + n] - sizes.biases[n]) /
                           (sizes.rows[m].terms.norm * sizes.column_norms[n]);
      if (!std::isfinite(share)) continue;
      squares += share * share;
      count += 1;
    }
  }
  return count > 0 ? std::sqrt(shape.k * squares / count) : 1;
}

}  // namespace

Sizes::Sizes(const Vector& vector, std::int64_t code_offset) {
  const Operands& operands = vector.operands;
  const bool in_rows = has_gross_terms(*operands.activations, Side::kA, 0);
  const bool in_columns = has_gross_terms(*operands.weights, Side::kW, code_offset);
  has_surplus = in_rows || in_columns;
  rows = measure_lines(operands, Side::kA, 0, in_columns);
  columns = measure_lines(operands, Side::kW, code_offset, in_rows);
  for (const LineSize& column : columns) {
    biases.push_back(operands.bias_at(std::ssize(biases)));
    column_norms.push_back(column.terms.norm);
  }
  gain = measure_gain(vector, *this);
}

}  // namespace gemmgate
