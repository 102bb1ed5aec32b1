#include "vectors/exactness.hpp"

#include <algorithm>
#include <optional>

#include "vectors/routing.hpp"

namespace gemmgate {
namespace {

// Covers the rounding of the bound's own arithmetic.
constexpr double kMargin = 1 + 0x1p-30;

// The odd integer that a scale multiplies a significand by.
double odd_part(double scale) { return is_number(scale) ? std::abs(scale) / lowest_bit(scale) : 1; }

Envelope in_own_unit(const Profile& profile) {
  Envelope envelope;
  envelope.cover(profile, profile.unit);
  return envelope;
}

// How many units any partial sum of a row can reach. With one product in each sum, each output may
// count in a unit of its own.
double span_of(const Profile& row, const Envelope& columns) {
  const Envelope units = in_own_unit(row);
  return row.nonzeros == 1 ? units.widest * columns.widest : units.dot_bound(columns);
}

class Proof {
 public:
  Proof(const Operands& operands, std::int64_t code_offset)
      : columns_(profile_lines(operands, Side::kW, code_offset)),
        limits_(operands, columns_),
        rows_(profile_lines(operands, Side::kA)) {}

  bool holds_in(const Arithmetic& arithmetic) const {
    return std::ranges::all_of(
        rows_, [&](const LineProfile& row) { return limits_.proves_exact(row, arithmetic); });
  }

  // A single product is aligned by itself, and loses nothing.
  bool survives_alignment(int bits) const {
    double widest = 0;
    for (const LineProfile& column : columns_) widest = std::max(widest, aligned_span(column));
    return std::ranges::all_of(rows_, [&](const LineProfile& row) {
      return row.accumulated.nonzeros <= 1 || aligned_span(row) * widest < std::ldexp(1.0, bits);
    });
  }

 private:
  std::vector<LineProfile> columns_;
  ColumnLimits limits_;
  std::vector<LineProfile> rows_;
};

// How many of their common unit the slots of one output can reach together, in any order.
struct SumOfSlots {
  double unit = INFINITY, gross = 0, terms = 0;

  void add(const LineProfile& row, const LineProfile& column, double bias, double weight) {
    const auto reach = [&](const Profile& left, const Profile& right) {
      Envelope of_row, of_column;
      of_row.cover(left, 1);
      of_column.cover(right, 1);
      return of_row.dot_bound(of_column) * std::abs(row.factor * column.factor) * weight;
    };
    if (const double own = unit_of(row) * unit_of(column); own > 0) {
      unit = std::min(unit, own * weight);
      gross += reach(row.gross, column.gross);
      terms += reach(row.terms, column.terms);
    }
    if (!is_number(bias)) return;
    unit = std::min(unit, lowest_bit(bias) * weight);
    gross += std::abs(bias) * weight;
    terms += std::abs(bias) * weight;
  }

  bool is_exact_in(const NumberType& partials) const {
    return gross < std::ldexp(unit, kF32Bits) && terms < std::ldexp(unit, partials.precision()) &&
           terms < partials.largest;
  }
};

// Each expert's sums must be exact, the routing weights must move only their exponents, and so must
// be the sum over the slots. `also` is asked of each expert's proof.
bool experts_are_exact(const Operands& operands, Arithmetic arithmetic,
                       const std::function<bool(const Operands&)>& also = nullptr) {
  for (const Slot& slot : slots_of(operands)) {
    if (slot.weight == 0) continue;
    if (slot.weight > 1 || slot.weight != highest_bit(slot.weight)) return false;
    arithmetic.least_weight = std::min(arithmetic.least_weight, slot.weight);
  }
  const std::int64_t columns = operands.shape.n;
  std::vector<SumOfSlots> sums(operands.experts.slots_per_output() > 1 ? operands.shape.m * columns
                                                                       : 0);
  bool exact = true;
  for_each_part(operands, [&](const ExpertPart& part) {
    exact = exact && is_exact_in(part.dense, arithmetic) && (!also || also(part.dense));
    if (!exact || sums.empty()) return;
    const std::vector<LineProfile> rows = profile_lines(part.dense, Side::kA);
    const std::vector<LineProfile> weights =
        profile_lines(part.dense, Side::kW, arithmetic.code_offset);
    for (std::size_t m = 0; m < rows.size(); ++m) {
      const Slot& slot = part.slots[m];
      for (std::int64_t n = 0; n < columns && slot.weight != 0; ++n)
        sums[slot.token * columns + n].add(rows[m], weights[n], part.dense.bias_at(n), slot.weight);
    }
  });
  return exact && std::ranges::all_of(sums, [&](const SumOfSlots& sum) {
           return sum.is_exact_in(*arithmetic.partials);
         });
}

}  // namespace

void Envelope::cover(const Profile& profile, double unit, double factor) {
  if (profile.nonzeros == 0) return;
  largest = std::max(largest, profile.largest / unit);
  sum = std::max(sum, profile.sum / unit);
  norm = std::max(norm, profile.norm() / unit);
  widest = std::max(widest, profile.widest * factor);
}

double Envelope::dot_bound(const Envelope& other) const {
  return kMargin * std::min({norm * other.norm, sum * other.largest, largest * other.sum});
}

double unit_of(const LineProfile& line) {
  return line.gross.nonzeros > 0 && is_number(line.factor)
             ? line.gross.unit * lowest_bit(line.factor)
             : 0;
}

double aligned_span(const LineProfile& line) {
  return highest_bit(std::max(line.accumulated.largest, line.raised)) / line.accumulated.unit;
}

ColumnLimits::ColumnLimits(const Operands& operands, std::span<const LineProfile> columns) {
  std::vector<float> biases;
  for (const LineProfile& column : columns) {
    const double odd = odd_part(column.factor);
    accumulated_.cover(column.accumulated, column.accumulated.unit);
    gross_.cover(column.gross, column.gross.unit / odd, odd);
    terms_.cover(column.terms, column.gross.unit / odd, odd);
    if (is_number(column.factor)) absolute_.cover(column.terms, 1 / std::abs(column.factor));
    greatest_.cover(column.greatest, 1);
    least_factor_ = std::min(least_factor_, column.least_factor);
    most_factor_ = std::max(most_factor_, column.most_factor);

    const double bias = biases.emplace_back(operands.bias_at(std::ssize(biases)));
    if (!is_number(bias) || unit_of(column) == 0) continue;
    largest_bias_ = std::max(largest_bias_, std::abs(bias) / unit_of(column));
    finest_bias_ = std::min(finest_bias_, lowest_bit(bias) / unit_of(column));
  }
  bias_ = profile_of(biases);
}

double ColumnLimits::span_with_bias(const LineProfile& row, const Profile& values,
                                    const Envelope& columns) const {
  if (largest_bias_ == 0) return span_of(values, columns) * odd_part(row.factor);
  const double unit = values.unit * lowest_bit(row.factor);
  const double sum = in_own_unit(values).dot_bound(columns) * values.unit * std::abs(row.factor);
  return (sum + largest_bias_) / std::min(unit, finest_bias_);
}

bool ColumnLimits::proves_exact(const LineProfile& row, const Arithmetic& arithmetic) const {
  const NumberType& partials = *arithmetic.partials;
  const double room = std::ldexp(1.0, partials.precision());
  if (bias_.widest >= room || bias_.unit * arithmetic.least_weight < partials.smallest_normal())
    return false;
  if (unit_of(row) == 0) return true;
  const double least = row.least_factor * least_factor_ * arithmetic.least_weight;
  const double most = row.most_factor * row.gross.nonzeros * most_factor_ + bias_.largest;
  if (span_of(row.accumulated, accumulated_) >= std::ldexp(1.0, arithmetic.bits) ||
      span_with_bias(row, row.gross, gross_) >= std::ldexp(1.0, kF32Bits) ||
      least < partials.smallest_normal() || most >= 0x1p127)
    return false;
  if (partials.precision() == kF32Bits) return true;
  // No kernel leaves a zero point in a partial result of 16 bits, so only the terms count here.
  Envelope greatest;
  greatest.cover(row.greatest, 1);
  return span_with_bias(row, row.gross, terms_) < room &&
         greatest.dot_bound(greatest_) + bias_.largest <= partials.largest;
}

double ColumnLimits::largest_output(const LineProfile& row) const {
  Envelope absolute;
  absolute.cover(row.terms, 1);
  return absolute.dot_bound(absolute_) * std::abs(row.factor);
}

double ColumnLimits::largest_in_column_units(const LineProfile& row,
                                             const Arithmetic& arithmetic) const {
  Envelope absolute;
  absolute.cover(row.gross, 1);
  const bool is_narrow = arithmetic.partials->precision() < kF32Bits;
  return absolute.dot_bound(is_narrow ? terms_ : gross_) * std::abs(row.factor);
}

bool is_exact_in(const Operands& operands, const Arithmetic& arithmetic) {
  if (operands.experts.any()) return experts_are_exact(operands, arithmetic);
  // A code offset has come off before a partial result is rounded, so the two are proved apart.
  const std::int64_t offset = arithmetic.code_offset;
  if (offset > 0 && !Proof(operands, offset).holds_in({.bits = arithmetic.bits})) return false;
  return Proof(operands, 0).holds_in(arithmetic);
}

int prove_exact_bits(const Operands& operands) {
  std::optional<Proof> proof;
  if (!operands.experts.any()) proof.emplace(operands, 0);
  const auto holds = [&](int bits) {
    if (proof) return proof->holds_in({.bits = bits}) && proof->survives_alignment(bits);
    return experts_are_exact(operands, {.bits = bits}, [&](const Operands& dense) {
      return Proof(dense, 0).survives_alignment(bits);
    });
  };
  if (!holds(kF32Bits)) return 0;
  return holds(kNarrowBits) ? kNarrowBits : kF32Bits;
}

}  // namespace gemmgate
