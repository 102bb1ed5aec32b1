#include "vectors/number.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <vector>

#include "base/error.hpp"
#include "base/parallel.hpp"

namespace gemmgate {
namespace {

std::uint32_t infinity_code(const NumberType& type) {
  return (type.sign_bit() - 1) >> type.mantissa_bits << type.mantissa_bits;
}

std::uint32_t nan_code(const NumberType& type) {
  return type.specials == Specials::kNegativeZeroIsNan ? type.sign_bit() : type.sign_bit() - 1;
}

float value_of(const NumberType& type, std::uint32_t code) {
  if (type.is_exponent()) return decode_e8m0(code);
  if (type.is_integer()) {
    const int value = static_cast<int>(code) - type.bias;
    return value > type.largest ? value - (1 << type.bits) : value;
  }
  const std::uint32_t magnitude = code & (type.sign_bit() - 1);
  const int exponent = magnitude >> type.mantissa_bits;
  const int one = 1 << type.mantissa_bits;
  const int mantissa = magnitude % one;
  double value = std::ldexp(exponent == 0 ? mantissa : one + mantissa,
                            std::max(exponent, 1) - type.bias - type.mantissa_bits);
  if (type.specials == Specials::kNegativeZeroIsNan && code == type.sign_bit()) return NAN;
  if (value > type.largest) {
    if (type.specials != Specials::kIeee || mantissa != 0) return NAN;
    value = INFINITY;
  }
  return code == magnitude ? value : -value;
}

template <const NumberType& kType>
std::span<const float> value_table() {
  static const std::vector<float> table = [] {
    std::vector<float> values(std::size_t{1} << kType.bits);
    for (std::size_t code = 0; code < values.size(); ++code) values[code] = value_of(kType, code);
    return values;
  }();
  return table;
}

template <const NumberType&... kTypes>
std::span<const float> value_table_among(const NumberType& type) {
  std::span<const float> table;
  const bool found = ((&type == &kTypes && (table = value_table<kTypes>(), true)) || ...);
  if (!found) fail("{} has too many codes for a table", type.name);
  return table;
}

GEMMGATE_VECTORIZED void encode_integers(const NumberType& type, std::span<const float> values,
                                         std::uint8_t* codes) {
  constexpr float kRounder = 0x1.8p23F;  // adding it leaves no fraction
  const float lowest = type.lowest();
  const float largest = type.largest;
  const int bias = type.bias;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const float value = values.data()[i];
    const float clamped = value > largest ? largest : (value > lowest ? value : lowest);
    codes[i] = static_cast<int>((clamped + kRounder) - kRounder) + bias;
  }
}

GEMMGATE_VECTORIZED void decode_integers(const NumberType& type, const std::uint8_t* codes,
                                         std::span<float> values) {
  // Flipping the sign bit of a two's complement code makes it an unsigned one with a bias.
  const int flip = type.encoding == Encoding::kTwosComplement ? type.sign_bit() : 0;
  const int bias = type.bias + flip;
  for (std::size_t i = 0; i < values.size(); ++i) values.data()[i] = (codes[i] ^ flip) - bias;
}

// Without branches, so that it vectorizes. Adding a number whose last place is the type's smallest
// step makes the processor round a subnormal; normal values are rounded in integer arithmetic.
template <class Code>
GEMMGATE_VECTORIZED void encode_codes(const NumberType& type, std::span<const float> values,
                                      Code* codes) {
  const int dropped = 23 - type.mantissa_bits;
  const int sign_shift = type.bits - 1;
  const std::uint32_t largest = std::bit_cast<std::uint32_t>(static_cast<float>(type.largest));
  const std::uint32_t rebias = (127 - type.bias) << 23;
  const std::uint32_t rounder = rebias + ((dropped + 1) << 23);
  const std::uint32_t nan = nan_code(type);
  const std::uint32_t lowest_signed = type.specials == Specials::kNegativeZeroIsNan ? 1 : 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto bits = __builtin_bit_cast(std::uint32_t, values.data()[i]);
    const std::uint32_t absolute = bits & 0x7FFFFFFF;
    const std::uint32_t magnitude = absolute < largest ? absolute : largest;
    const float shifted = __builtin_bit_cast(float, magnitude) + __builtin_bit_cast(float, rounder);
    const std::uint32_t subnormal = __builtin_bit_cast(std::uint32_t, shifted) - rounder;
    const std::uint32_t normal =
        (magnitude - rebias + (1U << (dropped - 1)) - 1 + ((magnitude >> dropped) & 1)) >> dropped;
    const std::uint32_t code = magnitude < rebias + (1U << 23) ? subnormal : normal;
    const std::uint32_t sign = code >= lowest_signed ? (bits >> 31) << sign_shift : 0;
    codes[i] = absolute > 0x7F800000 ? nan : code | sign;
  }
}

// For floats without an infinity. It has no table, so that it vectorizes. A subnormal's value is
// its code times the smallest step.
GEMMGATE_VECTORIZED void decode_bytes(const NumberType& type, const std::uint8_t* codes,
                                      std::span<float> values) {
  const int widen = 23 - type.mantissa_bits;
  const int sign_shift = 32 - type.bits;
  const std::int32_t first_normal = 1 << type.mantissa_bits;
  const std::int32_t magnitude_mask = type.sign_bit() - 1;
  const std::uint32_t rebias = (127 - type.bias) << 23;
  const float step = type.smallest_normal() / first_normal;
  const std::uint32_t nan = type.specials == Specials::kNone ? UINT32_MAX : nan_code(type);
  const std::uint32_t nan_mask = type.specials == Specials::kTopCodeIsNan ? nan : UINT32_MAX;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::uint32_t code = codes[i];
    const std::int32_t magnitude = code & magnitude_mask;
    const std::uint32_t subnormal = __builtin_bit_cast(std::uint32_t, magnitude* step);
    const std::uint32_t bits = magnitude < first_normal ? subnormal : (magnitude << widen) + rebias;
    const float value = __builtin_bit_cast(float, bits | ((code << sign_shift) & 0x80000000));
    values.data()[i] = (code & nan_mask) == nan ? NAN : value;
  }
}

}  // namespace

const NumberType& find_output_type(std::string_view name) {
  return find_named(std::array{&kBf16, &kF16, &kF32}, name, "output type");
}

double round_to_multiple(double value, double step, Rounding rounding) {
  const double steps = value / step;
  const double below = std::floor(steps);
  const double above = std::ceil(steps);
  const double inner = std::trunc(steps);
  const bool tie = steps - below == 0.5;
  switch (rounding) {
    case Rounding::kNearestEven:
      break;
    case Rounding::kNearestAway:
      return std::round(steps) * step;
    case Rounding::kNearestTowardZero:
      return (tie ? inner : std::round(steps)) * step;
    case Rounding::kNearestUp:
      return (tie ? above : std::round(steps)) * step;
    case Rounding::kTowardZero:
      return inner * step;
    case Rounding::kDown:
      return below * step;
    case Rounding::kUp:
      return above * step;
  }
  return std::rint(steps) * step;
}

double round_to_bits(double value, int bits, Rounding rounding) {
  if (value == 0 || !std::isfinite(value)) return value;
  return round_to_multiple(
      value, highest_bit(value) / static_cast<double>(std::int64_t{1} << (bits - 1)), rounding);
}

double round_to(const NumberType& type, double value, Rounding rounding) {
  if (std::isnan(value)) return value;
  if (type.is_exponent()) return decode_e8m0(encode(type, value));
  if (type.is_integer())
    return std::clamp(round_to_multiple(value, 1, rounding), type.lowest(), type.largest);
  if (value != 0 && std::isfinite(value)) {
    const double binade = std::max(highest_bit(value), type.smallest_normal());
    value = round_to_multiple(value, binade / (1 << type.mantissa_bits), rounding);
  }
  if (std::abs(value) <= type.largest) return value;
  return std::copysign(type.specials == Specials::kIeee ? INFINITY : type.largest, value);
}

std::uint32_t encode(const NumberType& type, double value) {
  if (type.is_exponent()) {  // it rounds down, and zero gets the least scale
    if (std::isnan(value)) return 255;
    return value == 0 ? 0 : std::clamp(std::ilogb(value), -127, 127) + 127;
  }
  if (std::isnan(value)) return nan_code(type);
  if (type.is_integer())
    return (static_cast<int>(round_to(type, value)) + type.bias) & ((1 << type.bits) - 1);
  const double magnitude = std::abs(round_to(type, value));
  const std::uint32_t sign = std::signbit(value) ? type.sign_bit() : 0;
  if (magnitude == 0) return type.specials == Specials::kNegativeZeroIsNan ? 0 : sign;
  if (std::isinf(magnitude)) return sign | infinity_code(type);
  const int exponent = std::max(std::ilogb(magnitude), 1 - type.bias);
  const auto significand =
      static_cast<std::uint32_t>(std::ldexp(magnitude, type.mantissa_bits - exponent));
  return sign | (((exponent + type.bias - 1) << type.mantissa_bits) + significand);
}

std::span<const float> code_values(const NumberType& type) {
  return value_table_among<kBf16, kF16, kE4M3, kE8M0, kE4M3Fnuz, kE2M1, kE2M3, kE3M2, kE5M2,
                           kE5M2Fnuz, kI8, kU8, kU4, kExcess8>(type);
}

double decode_e8m0(std::uint8_t code) {
  return code == 255 ? NAN
                     : std::bit_cast<double>(static_cast<std::uint64_t>(code + 1023 - 127) << 52);
}

void encode_row(const NumberType& type, std::span<const float> values, std::uint8_t* codes) {
  if (type.is_integer()) {
    encode_integers(type, values, codes);
  } else if (type.is_exponent()) {
    std::ranges::transform(values, codes, [&](float value) { return encode(type, value); });
  } else if (type.bytes() == 1) {
    encode_codes(type, values, codes);
  } else if (type.bytes() == 2) {
    std::vector<std::uint16_t> words(values.size());
    encode_codes(type, values, words.data());
    std::memcpy(codes, words.data(), 2 * words.size());
  } else {
    std::memcpy(codes, values.data(), values.size_bytes());
  }
}

void decode_row(const NumberType& type, const std::uint8_t* codes, std::span<float> values) {
  if (type.is_integer()) return decode_integers(type, codes, values);
  if (type.is_float() && !type.has_infinity()) return decode_bytes(type, codes, values);
  if (type.bytes() == 4) {
    std::memcpy(values.data(), codes, values.size_bytes());
    return;
  }
  const float* table = code_values(type).data();
  const bool two_bytes = type.bytes() == 2;
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = table[two_bytes ? codes[2 * i] | codes[2 * i + 1] << 8 : codes[i]];
}

}  // namespace gemmgate
