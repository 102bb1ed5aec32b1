#include "harness/verdict/sizes.hpp"

#include <cmath>
#include <utility>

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
  for (std::int64_t m = 0; m < std::min(std::ssize(sizes.rows), kRowsForGain); ++m) {
    for (std::int64_t n = 0; n < shape.n; ++n) {
      const double share = (vector.expected[m * shape.n + n] - sizes.bias(m, n).value) /
                           (sizes.rows[m].terms.norm * sizes.column_norm(m, n));
      if (!std::isfinite(share)) continue;
      squares += share * share;
      count += 1;
    }
  }
  return count > 0 ? std::sqrt(vector.operands.sum_length() * squares / count) : 1;
}

}  // namespace

Sizes::Sizes(const Vector& vector, std::int64_t code_offset) {
  const Operands& operands = vector.operands;
  const bool in_rows = has_gross_terms(*operands.activations, Side::kA, 0);
  const bool in_columns = has_gross_terms(*operands.weights, Side::kW, code_offset);
  has_surplus = in_rows || in_columns;
  rows = measure_lines(operands, Side::kA, 0, in_columns);
  columns_per_expert = operands.shape.n;
  for_each_matrix(operands, [&](const Operands& weights) {
    for (const LineSize& column : measure_lines(weights, Side::kW, code_offset, in_rows)) {
      biases.push_back(weights.bias_at(std::ssize(columns) % columns_per_expert));
      column_norms.push_back(column.terms.norm);
      columns.push_back(column);
    }
  });
  if (operands.experts.any()) {
    slots = slots_of(operands);
    slots_per_row = operands.experts.slots_per_output();
    const std::vector<LineSize> inputs =
        std::exchange(rows, std::vector<LineSize>(operands.output_rows()));
    for (const Slot& slot : slots) {
      if (slot.expert != kNoExpert)
        rows[slot.output_row].append(inputs[slot.input_row], slot.weight);
    }
  }
  gain = measure_gain(vector, *this);
}

LineSize Sizes::column_of_experts(std::int64_t m, std::int64_t n) const {
  LineSize all;
  for (const Slot& slot : slots_of_row(m)) {
    if (slot.expert != kNoExpert) all.append(columns[slot.expert * columns_per_expert + n]);
  }
  return all;
}

double Sizes::column_norm(std::int64_t m, std::int64_t n) const {
  return slots.empty() ? column_norms[n] : column_of_experts(m, n).terms.norm;
}

Bias Sizes::bias(std::int64_t m, std::int64_t n) const {
  if (slots.empty()) return {biases[n], std::abs(biases[n])};
  Bias sum;
  for (const Slot& slot : slots_of_row(m)) {
    if (slot.expert == kNoExpert) continue;
    const double own = slot.weight * biases[slot.expert * columns_per_expert + n];
    sum = {sum.value + own, sum.size + std::abs(own)};
  }
  return sum;
}

// A kernel may apply the weight early or late, so one below 1 makes no partial result smaller.
void LineSize::append(const LineSize& other, double weight) {
  const auto add = [](Norms& norms, const Norms& more, double factor) {
    const double norm = more.norm * factor;
    norms = {.norm = std::sqrt(norms.norm * norms.norm + norm * norm),
             .sum = norms.sum + more.sum * factor,
             .largest = std::max(norms.largest, more.largest * factor)};
  };
  const double size = std::abs(weight);
  for (const auto part :
       {&LineSize::terms, &LineSize::gross, &LineSize::f16_subnormals, &LineSize::bf16_subnormals})
    add(this->*part, other.*part, size);
  add(greatest, other.greatest, std::max(size, 1.0));
  nonzeros += other.nonzeros;
  most_scale = std::max(most_scale, other.most_scale * std::max(size, 1.0));
  drift += other.drift * size;
  raised = std::max(raised, other.raised * size);
  has_negatives = has_negatives || other.has_negatives || weight < 0;
  aligned_span = std::max(aligned_span, other.aligned_span);
}

}  // namespace gemmgate
