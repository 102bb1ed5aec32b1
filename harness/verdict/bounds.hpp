// How far a correct kernel can be from the exact result. docs/verdict.md derives these.
#pragma once

#include <cstdint>
#include <string_view>

#include "vectors/operands.hpp"

namespace gemmgate {

struct Accumulator {
  std::string_view name;
  int bits;  ///< of its narrowest part
  /// The most products that the narrow part sums before they move into f32.
  std::int64_t narrow_run;
  /// What it may add to the root mean square error, beside K * 2^-25. 0: no limit is known.
  double typical_error;
};

inline constexpr Accumulator kF32Accumulator{"f32", 24, 0, 0x1p-12};
inline constexpr Accumulator kPromotedAccumulator{"promoted", 14, 128, 0x1p-9};
inline constexpr Accumulator kNarrowAccumulator{"narrow", 14, INT64_MAX, 0};

const Accumulator& find_accumulator(std::string_view name);

/// The largest error of a sum of k products in any order, with truncation at every step, as a
/// share of the sum of their magnitudes.
double worst_case_error(const Accumulator& accumulator, std::int64_t k);

/// The most that the root mean square error may exceed its floor by, in typical outputs.
double excess_allowed(const Accumulator& accumulator, const Problem& problem);

}  // namespace gemmgate
