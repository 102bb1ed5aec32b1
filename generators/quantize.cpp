#include "generators/quantize.hpp"

#include <algorithm>

#include "base/parallel.hpp"

namespace gemmgate {
namespace {

// The value of the largest magnitude, with its sign.
GEMMGATE_VECTORIZED float extreme_of(std::span<const float> values) {
  std::uint32_t best = 0;  // rotated, so that the sign is the least significant bit
  for (const float value : values) {
    const auto bits = __builtin_bit_cast(std::uint32_t, value);
    const std::uint32_t rotated = bits << 1 | bits >> 31;
    best = rotated > best ? rotated : best;
  }
  return __builtin_bit_cast(float, best >> 1 | best << 31);
}

GEMMGATE_VECTORIZED void divide(std::span<float> values, float scale) {
  if (scale == 0) return;
  for (float& value : values) value /= scale;
}

double scale_for(const WeightFormat& format, std::span<const float> group) {
  const float extreme = extreme_of(group);
  switch (format.scales) {
    case ScaleType::kF32PerColumn: {
      const float scale = std::abs(extreme) / static_cast<float>(format.codes->largest);
      return scale > 0 ? scale : 1;
    }
    // The largest magnitude gets the exponent of E2M1's largest value, 4, and may saturate.
    case ScaleType::kE8M0PerGroup:
      return extreme == 0 ? 0 : std::max(highest_bit(extreme) / 4, 0x1p-127);
    // The extreme becomes -8, the one code without an opposite, so half the scales are negative.
    case ScaleType::kF16PerGroup:
      return round_to(kF16, std::clamp(extreme / -8.0, -kF16.largest, kF16.largest));
    case ScaleType::kNone:
      break;
  }
  return 1;
}

}  // namespace

double quantize_row(const NumberType& type, std::span<float> values) {
  if (type.bits != 8) return 1;
  const float scale = std::abs(extreme_of(values)) / static_cast<float>(type.largest);
  divide(values, scale);
  return scale > 0 ? scale : 1;
}

void quantize_column(const WeightFormat& format, std::span<float> values, std::span<double> scales,
                     int widest_spread) {
  const std::size_t size = values.size() / scales.size();
  for (std::size_t group = 0; group < scales.size(); ++group) {
    scales[group] = scale_for(format, values.subspan(group * size, size));
  }
  const double lowest = std::ldexp(std::ranges::max(scales), -widest_spread);
  for (std::size_t group = 0; group < scales.size(); ++group) {
    double& scale = scales[group];
    if (format.scales == ScaleType::kE8M0PerGroup && scale != 0) scale = std::max(scale, lowest);
    divide(values.subspan(group * size, size), scale);
  }
}

}  // namespace gemmgate
