// The judge's hot loop. Nearly all outputs are the correctly rounded value, so it sums their errors
// in bulk, and flags the few that need a closer look.
#pragma once

#include <cstdint>

#include "vectors/output_words.hpp"

namespace gemmgate {

inline constexpr std::int64_t kScanBlock = 1024;
/// Added to a size before anything is divided by it.
inline constexpr double kNeverZero = 0x1p-400;

/// Sums of squares over outputs that are numbers. The floor is the error of correct rounding.
struct ErrorSums {
  double expected = 0, error = 0, floor = 0;
  double typical_error = 0, typical_floor = 0;  ///< each over its output's typical size

  void add(const ErrorSums& other) {
    expected += other.expected;
    error += other.error;
    floor += other.floor;
    typical_error += other.typical_error;
    typical_floor += other.typical_floor;
  }
};

struct BlockScan {
  ErrorSums sums;
  std::int64_t differing = 0;
  bool all_finite = true;  ///< if not, the other two mean nothing
};

/// Scans up to kScanBlock outputs of one row, and sets differs[i] to 1 where the word is not the
/// correctly rounded value. An output's spread is `row_factor` times its column's norm.
BlockScan scan_block(const float* expected, OutputView words, const double* column_norms,
                     double row_factor, std::int64_t* differs);
BlockScan scan_block(const double* expected, OutputView words, const double* column_norms,
                     double row_factor, std::int64_t* differs);

}  // namespace gemmgate
