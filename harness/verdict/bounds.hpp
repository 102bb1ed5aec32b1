// How far a correct kernel can be from the exact result. docs/verdict.md derives these.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "vectors/operands.hpp"

namespace gemmgate {

struct Accumulator {
  std::string_view name;
  int bits = 24;  ///< of the narrowest part that sums products
  /// The most products that the narrow part sums before they move into f32.
  std::int64_t narrow_run = 0;
  /// What it may add to the root mean square error, beside K * 2^-25. 0: no limit is known.
  double typical_error = 0x1p-12;
  /// The type in which it adds up partial results.
  const NumberType* partials = &kF32;
  /// It sums the codes that share their scales as integers, which loses nothing.
  bool sums_integers = false;

  bool has_16_bit_partials() const { return partials->bits == 16; }
};

inline constexpr Accumulator kF32Accumulator{.name = "f32"};
inline constexpr Accumulator kPromotedAccumulator{
    .name = "promoted", .bits = 14, .narrow_run = 128, .typical_error = 0x1p-9};
inline constexpr Accumulator kNarrowAccumulator{
    .name = "narrow", .bits = 14, .narrow_run = INT64_MAX, .typical_error = 0};
inline constexpr Accumulator kI32Accumulator{.name = "i32", .sums_integers = true};
inline constexpr Accumulator kBf16Accumulator{.name = "bf16", .partials = &kBf16};
inline constexpr Accumulator kF16Accumulator{.name = "f16", .partials = &kF16};

inline constexpr std::array kAllAccumulators{&kF32Accumulator,    &kPromotedAccumulator,
                                             &kNarrowAccumulator, &kI32Accumulator,
                                             &kBf16Accumulator,   &kF16Accumulator};

const Accumulator& find_accumulator(std::string_view name);

/// The largest error of a sum of k products in any order, with truncation at every step, as a
/// share of the sum of their magnitudes.
double worst_case_error(const Accumulator& accumulator, std::int64_t k);

/// How many of the additions in a sum of so many products can round.
std::int64_t f32_additions(const Accumulator& accumulator, const Problem& problem,
                           std::int64_t products);
/// worst_case_error() in the formats of `problem`, with all their scales and the bias.
double worst_share(const Accumulator& accumulator, const Problem& problem, std::int64_t products);
/// The most additions that one product goes through before its zero point is taken off.
std::int64_t gross_additions(const Problem& problem);
/// The most roundings to 16 bits that one product goes through, in a row with so many products.
std::int64_t partial_roundings(const Problem& problem, std::int64_t products);

/// The most that the root mean square error may exceed its floor by, in typical outputs.
double excess_allowed(const Accumulator& accumulator, const Problem& problem);

}  // namespace gemmgate
