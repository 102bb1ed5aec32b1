// Floating-point formats of 16 bits and fewer, converted in integer arithmetic.
#pragma once

#include <cstdint>

namespace hipemu {

struct Minifloat {
  int exponent_bits, mantissa_bits, bias;
  unsigned largest;  ///< The code of the largest finite value.
  unsigned nan;
  bool has_infinity;   ///< Its code follows `largest`.
  bool unsigned_zero;  ///< The code of -0 is the only NaN.

  constexpr unsigned sign() const { return 1U << (exponent_bits + mantissa_bits); }
};

inline constexpr Minifloat kE4m3{4, 3, 7, 0x7E, 0x7F, false, false};
inline constexpr Minifloat kE5m2{5, 2, 15, 0x7B, 0x7F, true, false};
inline constexpr Minifloat kE4m3Fnuz{4, 3, 8, 0x7F, 0x80, false, true};
inline constexpr Minifloat kE5m2Fnuz{5, 2, 16, 0x7F, 0x80, false, true};
// These three have no NaN, so they must be encoded with saturation.
inline constexpr Minifloat kE2m3{2, 3, 1, 0x1F, 0x1F, false, false};
inline constexpr Minifloat kE3m2{3, 2, 3, 0x1F, 0x1F, false, false};
inline constexpr Minifloat kE2m1{2, 1, 1, 0x7, 0x7, false, false};
inline constexpr Minifloat kBinary16{5, 10, 15, 0x7BFF, 0x7E00, true, false};
inline constexpr Minifloat kBfloat16{8, 7, 127, 0x7F7F, 0x7FC0, true, false};

/// For formats with a narrower exponent than f32.
constexpr float decode(Minifloat format, unsigned code) {
  const unsigned magnitude = code & (format.sign() - 1);
  float value = 0;
  if (magnitude > format.largest || (format.unsigned_zero && code == format.nan)) {
    const bool infinite = format.has_infinity && magnitude == format.largest + 1;
    value = infinite ? __builtin_inff() : __builtin_nanf("");
  } else if (magnitude >> format.mantissa_bits == 0) {
    const unsigned step = static_cast<unsigned>(128 - format.bias - format.mantissa_bits) << 23;
    value = static_cast<float>(magnitude) * __builtin_bit_cast(float, step);
  } else {
    const unsigned rebias = static_cast<unsigned>(127 - format.bias) << 23;
    value = __builtin_bit_cast(float, (magnitude << (23 - format.mantissa_bits)) + rebias);
  }
  return (code & format.sign()) != 0 ? -value : value;
}

/// A power of two, from 2^-127 on. The last code is NaN.
constexpr float decode_e8m0(unsigned code) {
  return code == 0xFF ? __builtin_nanf("")
         : code == 0  ? 0x1p-127F
                      : __builtin_bit_cast(float, code << 23);
}

enum class Rounding { kNearestEven, kTowardZero, kUp, kDown };

/// Rounds once. What is too large becomes the largest value if `saturate`, or else infinity, or
/// NaN in a format without one.
constexpr unsigned encode(Minifloat format, double value, bool saturate = false,
                          Rounding rounding = Rounding::kNearestEven) {
  const auto bits = __builtin_bit_cast(std::uint64_t, value);
  const bool negative = bits >> 63 != 0;
  const unsigned sign = negative ? format.sign() : 0;
  const int exponent = static_cast<int>(bits >> 52 & 0x7FF);
  const std::uint64_t fraction = bits & ((std::uint64_t{1} << 52) - 1);
  if (exponent == 0x7FF && fraction != 0) return format.nan | sign;

  const int biased = exponent - 1023 + format.bias;
  const int wanted_shift = 52 - format.mantissa_bits + (biased < 1 ? 1 - biased : 0);
  const int shift = wanted_shift < 63 ? wanted_shift : 63;
  const std::uint64_t significand = exponent == 0 ? fraction : fraction | std::uint64_t{1} << 52;
  const bool nearest = rounding == Rounding::kNearestEven;
  const bool away = rounding == (negative ? Rounding::kDown : Rounding::kUp);
  const std::uint64_t unit = std::uint64_t{1} << shift;
  const std::uint64_t nudge = nearest ? unit / 2 - 1 + (significand >> shift & 1)
                              : away  ? unit - 1
                                      : 0;
  std::uint64_t code = (significand + nudge) >> shift;
  if (biased > 1) code += static_cast<std::uint64_t>(biased - 1) << format.mantissa_bits;

  if (code > format.largest) {
    const bool stays_finite = saturate || (!nearest && !away && exponent != 0x7FF);
    if (stays_finite) return format.largest | sign;
    return (format.has_infinity ? format.largest + 1 : format.nan) | sign;
  }
  return code == 0 && format.unsigned_zero ? 0 : static_cast<unsigned>(code) | sign;
}

}  // namespace hipemu
