#include "generators/pattern.hpp"

#include "base/error.hpp"
#include "vectors/traits.hpp"

namespace gemmgate {

double Draft::largest() const { return std::floor((element().largest - element().lowest()) / 2); }

double Draft::fitting_step(double step) const {
  return std::max(std::min(step, highest_bit(largest() / 15)), element().step());
}

void Draft::subtract_zeros() {
  for (std::size_t i = 0; i < zeros.size() && format.has_zero_point(); ++i) {
    for (float& value : group(i)) value -= zeros[i];
  }
}

int exact_bits_of(const Pattern& pattern, const Problem& problem) {
  const auto is_plain = [](const Format& format) {
    return !format.has_zero_point() && format.offset == nullptr && format.round == nullptr;
  };
  const NumberType& a = *problem.activations->element;
  const bool may_be_narrow = is_plain(*problem.activations) && is_plain(*problem.weights) &&
                             problem.activations->from == nullptr && a.is_float() &&
                             a.bits <= std::max(8, problem.weights->element->bits);
  if (pattern.exact_bits == 0 || may_be_narrow) return pattern.exact_bits;
  return pattern.also_exact_in.bits;
}

std::span<const Pattern* const> all_patterns() {
  static constexpr std::array kPatterns{
      &kDense,        &kTies,       &kWide,        &kCancel,      &kReadback,   &kNormal,
      &kOutliers,     &kPositive,   &kOrder,       &kSpread,      &kExtremes,   &kLarge,
      &kNan,          &kCodesInRow, &kScales,      &kNanRows,     &kNanColumns, &kMinScale,
      &kMaxScale,     &kFineScales, &kNarrowSums,  &kBf16Sums,    &kF16Sums,    &kCodeOffset,
      &kBf16Offset,   &kF16Offset,  &kFineAGlobal, &kFineWGlobal, &kLargeBias,  &kFullSums,
      &kLongProducts, &kFarGroups,  &kSlotOrder};
  return kPatterns;
}

std::vector<const Pattern*> default_patterns(const Problem& problem) {
  std::vector<const Pattern*> patterns;
  for (const Pattern* pattern : all_patterns()) {
    if (!pattern->opt_in && pattern->allows(problem)) patterns.push_back(pattern);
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

void check_allowed(const Pattern& pattern, const Problem& problem) {
  if (pattern.allows(problem)) return;
  if (!pattern.needs.empty()) fail("the pattern {} needs {}", pattern.name, pattern.needs);
  fail("the pattern {} is not possible with {} weights and {} activations", pattern.name,
       problem.weights->name, problem.activations->name);
}

std::int64_t mirrored_depth(const Problem& problem) {
  const std::int64_t depth = problem.shape.k;
  const std::int64_t group = std::min(problem.weights->group_size(depth), depth);
  return depth / group * group;
}

std::int64_t mirror_of(const Problem& problem, std::int64_t k) {
  const std::int64_t depth = mirrored_depth(problem);
  if (k >= depth) return k;
  if (problem.weights->codes_can_be_chosen()) return depth - 1 - k;
  const std::int64_t tile = problem.weights->k_multiple();
  return depth - tile - k / tile * tile + k % tile;
}

}  // namespace gemmgate
