// Input patterns. Each lives in a file under patterns/ and has a row in pattern.cpp's table.
#pragma once

#include <span>
#include <string_view>

#include "generators/sampling.hpp"
#include "vectors/operands.hpp"

namespace gemmgate {

inline constexpr std::array<float, 5> kWeightsOfEveryFormat{1, 2, 3, 4, 6};
inline constexpr std::array<float, 16> kInt4Values{-8, -7, -6, -5, -4, -3, -2, -1,
                                                   0,  1,  2,  3,  4,  5,  6,  7};

/// One column of weights for a pattern to fill in. A format without scales has one, whose power of
/// two is multiplied into the values.
struct Column {
  const Problem& problem;
  Random vector;  ///< the same stream in every row and column
  Random random;  ///< this column's own
  std::int64_t n;
  std::span<float> values;
  std::span<double> scales;
};

/// One row of activations for a pattern to fill in.
struct Row {
  const Problem& problem;
  Random vector;
  Random random;
  std::int64_t m;
  std::span<float> values;
  double scale = 1;
};

struct Pattern {
  std::string_view name;
  std::string_view purpose;
  /// A row that is not exact at this many bits is thinned out until it is. 0: not exact.
  int exact_bits = 0;
  void (*draw_column)(Column&) = nullptr;  ///< not called where weights cannot be chosen
  void (*draw_row)(Row&) = nullptr;
  bool (*allows)(const WeightFormat&) = [](const WeightFormat&) { return true; };
  /// The weights at k and at mirror_of(k) are equal, and thinning keeps such pairs together.
  bool mirrored = false;
  bool may_overflow_f16 = false;
  bool opt_in = false;
};

extern const Pattern kDense, kTies, kWide, kCancel, kReadback, kNormal, kOutliers, kPositive,
    kOrder, kSpread, kExtremes, kLarge, kNan;

std::span<const Pattern* const> all_patterns();
/// Those that a format gets when none is named.
std::vector<const Pattern*> default_patterns(const WeightFormat& format);
const Pattern& find_pattern(std::string_view name);

/// The k that pairs with this one in a mirrored pattern. Trellis weights mirror by whole tiles.
std::int64_t mirror_of(const Problem& problem, std::int64_t k);

}  // namespace gemmgate
