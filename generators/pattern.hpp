// Input patterns. Each lives in a file under patterns/ and has a row in pattern.cpp's table.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "generators/sampling.hpp"
#include "vectors/exactness.hpp"

namespace gemmgate {

inline constexpr std::array<float, 5> kWeightsOfEveryFormat{1, 2, 3, 4, 6};

/// How many finite codes at each end of E8M0 count as special. A kernel that keeps a constant
/// factor in its scales, as many do, runs out of exponent there.
inline constexpr int kE8M0EndCodes = 24;

/// f16 and bf16, in which models are computed. Such an element has too many codes to try each, and
/// so much range that it needs no scale.
inline bool is_unquantized(const NumberType& element) {
  return element.is_float() && element.precision() >= kBf16.precision();
}

/// One row of activations or one column of weights, for a pattern to fill in. It comes with scales
/// of 1 and with its zero points. A pattern asks for what would show a fault, and draw.cpp brings
/// that within what the format can hold.
struct Draft : Line {
  const Problem& problem;
  const Format& format;
  Random vector;  ///< the same stream in every row and column
  Random random;  ///< this line's own
  /// m or n. Where rows share scales, one more line is drawn for each block, for its scales alone.
  /// Those count from 1.
  std::int64_t index;
  double global;
  double scale = 1;  ///< multiplies all of `scales`
  /// Scales that are too small for their type become its subnormals, and not its least normals.
  bool wants_subnormal_scales = false;

  const NumberType& element() const { return *format.element; }
  /// The largest value that there is with both signs, given a zero point in the middle.
  double largest() const;
  /// Whether the element has `count` multiples of its smallest step with both signs.
  bool has_multiples(int count) const { return largest() >= count * element().step(); }
  /// The power of two nearest to `step` of which the element has about 15 multiples.
  double fitting_step(double step) const;
  /// For a pattern that has filled `values` with the codes that it wants stored.
  void subtract_zeros();
};

struct Pattern {
  std::string_view name;
  std::string_view purpose;
  /// A row that is not exact at this many bits is thinned out until it is. 0: not exact.
  int exact_bits = 0;
  Arithmetic also_exact_in;
  void (*draw_column)(Draft&) = nullptr;  ///< not called where weights cannot be chosen
  void (*draw_row)(Draft&) = nullptr;
  /// Overwrites finished operands, because a value does not say which NaN code it is.
  void (*plant_nans)(Operands&, Random) = nullptr;
  /// If set, all experts start from the same weights, which this turns into those of one expert.
  /// The slots of a token then share a routing weight. Each expert gets the same random stream.
  void (*vary_expert)(Operands& dense, std::int64_t expert, std::int64_t count, Random) = nullptr;
  bool (*allows)(const Problem&) = [](const Problem&) { return true; };
  /// What `allows` asks for, if that is not a matter of the formats.
  std::string_view needs;
  /// It quantizes real numbers, and so chooses zero points and offsets itself.
  bool quantizes = false;
  /// Its sums leave room for a bias. Other patterns have a bias of zeros.
  bool has_bias = false;
  /// This side's global has 13 bits, which no 16-bit type holds. Others are powers of two.
  std::optional<Side> fine_global;
  /// The weights at k and at mirror_of(k) are equal, and thinning keeps such pairs together.
  bool mirrored = false;
  bool may_overflow_f16 = false;
  /// Its rows mean nothing beside weights that came from elsewhere.
  bool needs_own_weights = false;
  bool opt_in = false;
};

extern const Pattern kDense, kTies, kWide, kCancel, kReadback, kNormal, kOutliers, kPositive,
    kOrder, kSpread, kExtremes, kLarge, kNan, kCodesInRow, kScales, kNanRows, kNanColumns,
    kMinScale, kMaxScale, kFineScales, kNarrowSums, kBf16Sums, kF16Sums, kCodeOffset, kBf16Offset,
    kF16Offset, kFineAGlobal, kFineWGlobal, kLargeBias, kFullSums, kLongProducts, kFarGroups,
    kSlotOrder;

/// The bits at which a pattern is exact in these formats. It keeps to kNarrowBits only for operands
/// that narrow accumulators multiply as they are stored.
int exact_bits_of(const Pattern& pattern, const Problem& problem);

/// At a long K, 14 bits leave `dense` no room for a column's group scales to differ. It then cannot
/// show that a group got the scale of another.
bool dense_has_equal_group_scales(const Problem& problem);

/// The pattern, such as `spread14`, whose MXFP4 scales lie at every distance up to `binades`. That
/// is from kLosslessFold to kMostBinades.
const Pattern& spread_over(int binades);

/// All but those of spread_over.
std::span<const Pattern* const> all_patterns();
/// Those that a problem's formats get when none is named.
std::vector<const Pattern*> default_patterns(const Problem& problem);
const Pattern& find_pattern(std::string_view name);
void check_allowed(const Pattern& pattern, const Problem& problem);

/// A mirrored pattern pairs the first so many k: the whole groups, whose scales can be mirrored
/// too.
std::int64_t mirrored_depth(const Problem& problem);
/// The k that pairs with this one in a mirrored pattern. Trellis weights mirror by whole tiles.
std::int64_t mirror_of(const Problem& problem, std::int64_t k);

}  // namespace gemmgate
