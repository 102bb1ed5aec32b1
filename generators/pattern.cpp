#include "generators/pattern.hpp"

#include "base/error.hpp"
#include "vectors/traits.hpp"

namespace gemmgate {

std::span<const Pattern* const> all_patterns() {
  static constexpr std::array kPatterns{
      &kDense,    &kTies,    &kWide,       &kCancel,   &kReadback, &kNormal, &kOutliers,
      &kPositive, &kOrder,   &kSpread,     &kExtremes, &kLarge,    &kNan,    &kCodesInRow,
      &kScales,   &kNanRows, &kNanColumns, &kMinScale, &kMaxScale};
  return kPatterns;
}

std::vector<const Pattern*> default_patterns(const WeightFormat& format) {
  std::vector<const Pattern*> patterns;
  for (const Pattern* pattern : all_patterns()) {
    if (!pattern->opt_in && pattern->allows(format)) patterns.push_back(pattern);
  }
  return patterns;
}

const Pattern& find_pattern(std::string_view name) {
  if (const int binades = traits_of_pattern(normalized(name)).tries_binades; binades > 0) {
    if (binades < kLosslessFold || binades > kMostBinades)
      fail("unknown pattern '{}': its number must be {} to {}", name, kLosslessFold, kMostBinades);
    return spread_over(binades);
  }
  return find_named(all_patterns(), name, "pattern");
}

std::int64_t mirror_of(const Problem& problem, std::int64_t k) {
  if (problem.weights->weights_can_be_chosen()) return problem.shape.k - 1 - k;
  const std::int64_t tile = problem.weights->k_multiple;
  return problem.shape.k - tile - k / tile * tile + k % tile;
}

}  // namespace gemmgate
