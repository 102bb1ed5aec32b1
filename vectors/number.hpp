// The types of single numbers: their codes, values and rounding.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <span>
#include <string_view>

namespace gemmgate {

/// Which codes of a type are not finite numbers.
enum class Specials {
  kNone,
  kTopCodeIsNan,       ///< OCP fp8: no infinity
  kNegativeZeroIsNan,  ///< fnuz: no infinity and no -0
  kIeee,
};

enum class Encoding {
  kFloat,
  kTwosComplement,
  kUnsigned,  ///< the value is the code less the type's bias
  kExponent,  ///< E8M0: a power of two, with no sign and no zero
};

struct NumberType {
  std::string_view name;
  int bits, mantissa_bits, bias;
  Specials specials;
  double largest;
  Encoding encoding = Encoding::kFloat;

  int bytes() const { return (bits + 7) / 8; }
  bool is_float() const { return encoding == Encoding::kFloat; }
  bool is_integer() const {
    return encoding == Encoding::kTwosComplement || encoding == Encoding::kUnsigned;
  }
  bool is_exponent() const { return encoding == Encoding::kExponent; }
  bool has_nan() const { return specials != Specials::kNone; }
  bool has_infinity() const { return specials == Specials::kIeee; }
  bool has_range_of_f32() const { return largest >= 0x1p127; }
  /// The most significant bits that a value can have.
  int precision() const { return mantissa_bits + 1; }
  /// The most negative value.
  double lowest() const { return is_integer() ? largest + 1 - (1 << bits) : -largest; }
  /// The smallest positive value.
  double step() const { return is_integer() ? 1 : std::ldexp(smallest_normal(), -mantissa_bits); }

  // These two are for floats.
  std::uint32_t sign_bit() const { return 1U << (bits - 1); }
  double smallest_normal() const {
    return std::bit_cast<double>(static_cast<std::uint64_t>(1024 - bias) << 52);
  }
};

inline constexpr NumberType kE2M1{"e2m1", 4, 1, 1, Specials::kNone, 6};
inline constexpr NumberType kE2M3{"e2m3", 6, 3, 1, Specials::kNone, 7.5};
inline constexpr NumberType kE3M2{"e3m2", 6, 2, 3, Specials::kNone, 28};
inline constexpr NumberType kE4M3{"e4m3", 8, 3, 7, Specials::kTopCodeIsNan, 448};
inline constexpr NumberType kE4M3Fnuz{"e4m3fnuz", 8, 3, 8, Specials::kNegativeZeroIsNan, 240};
inline constexpr NumberType kE5M2{"e5m2", 8, 2, 15, Specials::kIeee, 57344};
inline constexpr NumberType kE5M2Fnuz{"e5m2fnuz", 8, 2, 16, Specials::kNegativeZeroIsNan, 57344};
inline constexpr NumberType kF16{"f16", 16, 10, 15, Specials::kIeee, 65504};
inline constexpr NumberType kBf16{"bf16", 16, 7, 127, Specials::kIeee, 0x1.FEp127};
inline constexpr NumberType kF32{"f32", 32, 23, 127, Specials::kIeee, 0x1.FFFFFEp127};
inline constexpr NumberType kE8M0{
    "e8m0", 8, 0, 127, Specials::kTopCodeIsNan, 0x1p127, Encoding::kExponent};
inline constexpr NumberType kI8{"i8", 8, 6, 0, Specials::kNone, 127, Encoding::kTwosComplement};
inline constexpr NumberType kU8{"u8", 8, 7, 0, Specials::kNone, 255, Encoding::kUnsigned};
inline constexpr NumberType kU4{"u4", 4, 3, 0, Specials::kNone, 15, Encoding::kUnsigned};
/// The codes of the `int4` format, which stand for -8 to 7.
inline constexpr NumberType kExcess8{"int4", 4, 2, 8, Specials::kNone, 7, Encoding::kUnsigned};

/// The word whose bytes fill the guards and the padding around an operand: a NaN of its type.
inline std::uint16_t guard_word(const NumberType* type) {
  return type != nullptr && type->specials == Specials::kNegativeZeroIsNan ? 0x8080 : 0xFFFF;
}

const NumberType& find_output_type(std::string_view name);

enum class Rounding {
  kNearestEven,
  kNearestAway,
  kNearestTowardZero,
  kNearestUp,
  kTowardZero,
  kDown,
  kUp
};

/// Rounds to a multiple of `step`, a power of two.
double round_to_multiple(double value, double step, Rounding rounding);
/// Rounds to `bits` significant bits, with no limit on the exponent.
double round_to_bits(double value, int bits, Rounding rounding = Rounding::kNearestEven);
/// Rounds in one step. Too large a value becomes infinite, or saturates if the type cannot.
double round_to(const NumberType& type, double value, Rounding rounding = Rounding::kNearestEven);

std::uint32_t encode(const NumberType& type, double value);
/// The value of every code, indexed by code, for a type of up to 16 bits.
std::span<const float> code_values(const NumberType& type);
inline float decode(const NumberType& type, std::uint32_t code) {
  return type.bits == 32 ? std::bit_cast<float>(code) : code_values(type)[code];
}
double decode_e8m0(std::uint8_t code);

/// Whole rows at once, with one code in each `type.bytes()` bytes. Encoding saturates, but for f32.
void encode_row(const NumberType& type, std::span<const float> values, std::uint8_t* codes);
void decode_row(const NumberType& type, const std::uint8_t* codes, std::span<float> values);

/// The largest power of two that is not above the magnitude of `value`, or 0 for 0.
inline double highest_bit(double value) {
  return std::bit_cast<double>(std::bit_cast<std::uint64_t>(value) & 0x7FF0000000000000);
}

/// The most that rounding to `type` can have moved a number that came out as `value`.
inline double half_ulp(double value, const NumberType& type) {
  return std::ldexp(std::max(highest_bit(value), type.smallest_normal()), -type.mantissa_bits - 1);
}

/// The largest power of two of which `value` is a multiple; `value` is normal.
inline double lowest_bit(double value) {
  const int zeros = std::countr_zero(std::bit_cast<std::uint64_t>(value) | std::uint64_t{1} << 52);
  return highest_bit(value) * 0x1p-52 * static_cast<double>(std::int64_t{1} << zeros);
}

}  // namespace gemmgate
