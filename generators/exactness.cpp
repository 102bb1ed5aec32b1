#include "generators/exactness.hpp"

#include <algorithm>

namespace gemmgate {
namespace {

// Covers the rounding of the bound's own arithmetic.
constexpr double kMargin = 1 + 0x1p-30;

bool is_number(double scale) { return scale != 0 && !std::isnan(scale); }

// The odd integer that a scale multiplies a significand by.
double odd_part(double scale) { return is_number(scale) ? std::abs(scale) / lowest_bit(scale) : 1; }

class Proof {
 public:
  explicit Proof(const Operands& operands)
      : operands_(operands), limits_(profile_columns(operands)), rows_(profile_rows(operands)) {}

  bool holds_at(int bits) const {
    for (std::size_t m = 0; m < rows_.size(); ++m) {
      if (!limits_.proves_exact(rows_[m], operands_.token_scale(m), bits)) return false;
    }
    return true;
  }

 private:
  const Operands& operands_;
  ColumnLimits limits_;
  std::vector<Profile> rows_;
};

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

ColumnLimits::ColumnLimits(std::span<const ColumnProfile> columns) {
  for (const ColumnProfile& column : columns) {
    const double odd = odd_part(column.scale);
    accumulated_.cover(column.accumulated, column.accumulated.unit);
    scaled_.cover(column.summed, column.summed.unit / odd, odd);
    if (is_number(column.scale)) absolute_.cover(column.summed, 1 / std::abs(column.scale));
    least_factor_ = std::min(least_factor_, column.least_factor);
    most_factor_ = std::max(most_factor_, column.most_factor);
  }
}

bool ColumnLimits::proves_exact(const Profile& row, double token_scale, int bits) const {
  if (row.nonzeros == 0) return true;
  Envelope units;
  units.cover(row, row.unit);
  // With one product in each sum, each output may count in a unit of its own.
  const auto span = [&](const Envelope& columns) {
    return row.nonzeros == 1 ? units.widest * columns.widest : units.dot_bound(columns);
  };
  const double scale = is_number(token_scale) ? std::abs(token_scale) : 1;
  const double least = std::min(row.unit, 1.0) * std::min(lowest_bit(scale), 1.0) * least_factor_;
  const double most = std::max(row.sum, 1.0) * std::max(scale, 1.0) * most_factor_;
  return span(accumulated_) < std::ldexp(1.0, bits) &&
         span(scaled_) * odd_part(token_scale) < std::ldexp(1.0, kF32Bits) && least >= 0x1p-126 &&
         most < 0x1p127;
}

double ColumnLimits::largest_output(const Profile& row) const {
  Envelope absolute;
  absolute.cover(row, 1);
  return absolute.dot_bound(absolute_);
}

int prove_exact_bits(const Operands& operands) {
  const Proof proof(operands);
  if (!proof.holds_at(kF32Bits)) return 0;
  return proof.holds_at(kNarrowBits) ? kNarrowBits : kF32Bits;
}

bool is_exact_at(const Operands& operands, int bits) { return Proof(operands).holds_at(bits); }

}  // namespace gemmgate
