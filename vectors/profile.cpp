#include "vectors/profile.hpp"

#include <algorithm>

#include "base/parallel.hpp"

namespace gemmgate {
namespace {

// Magnitudes are compared as integers, which orders them alike and lets the loop vectorize.
GEMMGATE_VECTORIZED Profile measure(const float* values, std::size_t count) {
  std::uint32_t below_unit = UINT32_MAX;
  std::uint32_t largest = 0;
  std::uint32_t widest = 0;
  std::uint32_t nonzeros = 0;
  double sum = 0;
  double squares = 0;
#pragma omp simd reduction(min : below_unit) reduction(max : largest, widest) \
    reduction(+ : nonzeros, sum, squares)
  for (std::size_t i = 0; i < count; ++i) {
    const std::uint32_t absolute = __builtin_bit_cast(std::uint32_t, values[i]) & 0x7FFFFFFF;
    const std::uint32_t bits = absolute > 0x7F800000 ? 0 : absolute;
    const float magnitude = __builtin_bit_cast(float, bits);
    const std::uint32_t without_lowest = (bits & 0x7FFFFF) != 0 ? bits & (bits - 1) : 0;
    const float lowest = magnitude - __builtin_bit_cast(float, without_lowest);
    const std::uint32_t below_lowest =
        __builtin_bit_cast(std::uint32_t, lowest) - 1;  // 0 wraps to the top
    const std::uint32_t width = __builtin_bit_cast(std::uint32_t, magnitude / (lowest + 0x1p-126F));
    below_unit = below_lowest < below_unit ? below_lowest : below_unit;
    largest = bits > largest ? bits : largest;
    widest = width > widest ? width : widest;
    nonzeros += bits != 0 ? 1 : 0;
    sum += magnitude;
    squares += static_cast<double>(magnitude) * magnitude;
  }
  if (nonzeros == 0) return {};
  return {__builtin_bit_cast(float, below_unit + 1),
          __builtin_bit_cast(float, largest),
          sum,
          squares,
          __builtin_bit_cast(float, widest),
          nonzeros};
}

ColumnProfile profile_column(const Operands& operands, std::int64_t n, std::span<float> values) {
  const WeightFormat& format = *operands.weights;
  format.decode(operands, n, 0, values);
  ColumnProfile column;
  const std::int64_t size = format.group_size(operands.shape.k);
  const std::int64_t groups = format.group_count(operands.shape.k);
  for (std::int64_t first = 0, end = 1; first < groups; first = end++) {
    const double scale = operands.weight_scale(n, first);
    while (end < groups && operands.weight_scale(n, end) == scale)
      ++end;  // longer runs are quicker
    const Profile codes = profile_of(values.subspan(first * size, (end - first) * size));
    if (format.group == 0) column.scale = scale;
    if (codes.nonzeros == 0 || scale == 0 || std::isnan(scale)) continue;
    const double group_scale = format.group == 0 ? 1 : scale;
    column.summed.add(codes, group_scale);
    column.accumulated.add(codes, highest_bit(group_scale));
    column.least_factor =
        std::min(column.least_factor, std::min(codes.unit, 1.0) * std::min(lowest_bit(scale), 1.0));
    column.most_factor =
        std::max(column.most_factor, std::max(codes.largest, 1.0) * std::max(std::abs(scale), 1.0));
  }
  return column;
}

}  // namespace

void Profile::add(const Profile& other, double scale) {
  const double magnitude = std::abs(scale);
  const double scale_unit = lowest_bit(scale);
  unit = std::min(unit, other.unit * scale_unit);
  largest = std::max(largest, other.largest * magnitude);
  sum += other.sum * magnitude;
  squares += other.squares * magnitude * magnitude;
  widest = std::max(widest, other.widest * magnitude / scale_unit);
  nonzeros += other.nonzeros;
}

Profile profile_of(std::span<const float> values) { return measure(values.data(), values.size()); }

std::vector<Profile> profile_rows(const Operands& operands) {
  std::vector<Profile> rows(operands.shape.m);
  parallel_ranges(operands.shape.m, operands.shape.k, [&](std::int64_t begin, std::int64_t end) {
    std::vector<float> values(operands.shape.k);
    for (std::int64_t m = begin; m < end; ++m) {
      operands.decode_activations(m, values);
      rows[m] = profile_of(values);
    }
  });
  return rows;
}

std::vector<ColumnProfile> profile_columns(const Operands& operands) {
  std::vector<ColumnProfile> columns(operands.shape.n);
  parallel_ranges(operands.shape.n, operands.shape.k, [&](std::int64_t begin, std::int64_t end) {
    std::vector<float> values(operands.shape.k);
    for (std::int64_t n = begin; n < end; ++n) columns[n] = profile_column(operands, n, values);
  });
  return columns;
}

}  // namespace gemmgate
