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

/// How many finite codes at each end of E8M0 count as special. A kernel that keeps a constant
/// factor in its scales, as many do, runs out of exponent there.
inline constexpr int kE8M0EndCodes = 24;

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
  /// Overwrites finished operands, because a value does not say which NaN code it is.
  void (*plant_nans)(Operands&, Random) = nullptr;
  bool (*allows)(const WeightFormat&) = [](const WeightFormat&) { return true; };
  /// The weights at k and at mirror_of(k) are equal, and thinning keeps such pairs together.
  bool mirrored = false;
  bool may_overflow_f16 = false;
  /// Its rows mean nothing beside weights that came from elsewhere.
  bool needs_own_weights = false;
  bool opt_in = false;
};

extern const Pattern kDense, kTies, kWide, kCancel, kReadback, kNormal, kOutliers, kPositive,
    kOrder, kSpread, kExtremes, kLarge, kNan, kCodesInRow, kScales, kNanRows, kNanColumns,
    kMinScale, kMaxScale;

/// At a long K, 14 bits leave `dense` no room for a column's group scales to differ. It then cannot
/// show that a group got the scale of another.
bool dense_has_equal_group_scales(const Problem& problem);

/// The pattern, such as `spread14`, whose MXFP4 scales lie at every distance up to `binades`. That
/// is from kLosslessFold to kMostBinades.
const Pattern& spread_over(int binades);

/// All but those of spread_over.
std::span<const Pattern* const> all_patterns();
/// Those that a format gets when none is named.
std::vector<const Pattern*> default_patterns(const WeightFormat& format);
const Pattern& find_pattern(std::string_view name);

/// The k that pairs with this one in a mirrored pattern. Trellis weights mirror by whole tiles.
std::int64_t mirror_of(const Problem& problem, std::int64_t k);

}  // namespace gemmgate
