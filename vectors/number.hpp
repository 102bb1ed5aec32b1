// The small floating-point types: their codes, values and rounding.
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

struct FloatType {
  std::string_view name;
  int bits, mantissa_bits, bias;
  Specials specials;
  double largest;

  int bytes() const { return (bits + 7) / 8; }
  std::uint32_t sign_bit() const { return 1U << (bits - 1); }
  double smallest_normal() const {
    return std::bit_cast<double>(static_cast<std::uint64_t>(1024 - bias) << 52);
  }
};

inline constexpr FloatType kE2M1{"e2m1", 4, 1, 1, Specials::kNone, 6};
inline constexpr FloatType kE4M3{"e4m3", 8, 3, 7, Specials::kTopCodeIsNan, 448};
inline constexpr FloatType kE4M3Fnuz{"e4m3fnuz", 8, 3, 8, Specials::kNegativeZeroIsNan, 240};
inline constexpr FloatType kF16{"f16", 16, 10, 15, Specials::kIeee, 65504};
inline constexpr FloatType kBf16{"bf16", 16, 7, 127, Specials::kIeee, 0x1.FEp127};

const FloatType& find_activation_type(std::string_view name);
const FloatType& find_output_type(std::string_view name);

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
double round_to(const FloatType& type, double value, Rounding rounding = Rounding::kNearestEven);

std::uint32_t encode(const FloatType& type, double value);
/// The value of every code, indexed by code.
std::span<const float> code_values(const FloatType& type);
inline float decode(const FloatType& type, std::uint32_t code) { return code_values(type)[code]; }
double decode_e8m0(std::uint8_t code);

/// Whole rows at once, with one code in each `type.bytes()` bytes. Encoding saturates.
void encode_row(const FloatType& type, std::span<const float> values, std::uint8_t* codes);
void decode_row(const FloatType& type, const std::uint8_t* codes, std::span<float> values);

/// The largest power of two that is not above the magnitude of `value`, or 0 for 0.
inline double highest_bit(double value) {
  return std::bit_cast<double>(std::bit_cast<std::uint64_t>(value) & 0x7FF0000000000000);
}

/// The most that rounding to `type` can have moved a number that came out as `value`.
inline double half_ulp(double value, const FloatType& type) {
  return std::ldexp(std::max(highest_bit(value), type.smallest_normal()), -type.mantissa_bits - 1);
}

/// The largest power of two of which `value` is a multiple; `value` is normal.
inline double lowest_bit(double value) {
  const int zeros = std::countr_zero(std::bit_cast<std::uint64_t>(value) | std::uint64_t{1} << 52);
  return highest_bit(value) * 0x1p-52 * static_cast<double>(std::int64_t{1} << zeros);
}

/// How many representable values lie between two 16-bit output words. +0 and -0 are the same.
inline int ulps_between(std::uint16_t left, std::uint16_t right) {
  const auto ordered = [](int word) { return (word & 0x8000) != 0 ? -(word & 0x7FFF) : word; };
  return std::abs(ordered(left) - ordered(right));
}

}  // namespace gemmgate
