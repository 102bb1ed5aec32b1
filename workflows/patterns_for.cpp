#include "workflows/patterns_for.hpp"

#include <algorithm>

#include "harness/verdict/bounds.hpp"
#include "vectors/output_words.hpp"
#include "vectors/traits.hpp"

namespace gemmgate {
namespace {

// Beyond any fold into e4m3. A kernel that declares no binades gets it as a hazard.
constexpr int kFarSpread = 18;

int promised_binades(const Configuration& kernel) {
  return std::max(static_cast<int>(kernel.binades), kLosslessFold);
}

}  // namespace

std::vector<const Pattern*> exact_sums_for(const Configuration& kernel) {
  const Accumulator& accumulator = find_accumulator(kernel.accumulator);
  for (const Pattern* pattern : {&kBf16Sums, &kF16Sums, &kBf16Offset, &kF16Offset}) {
    const Arithmetic& exact_in = pattern->also_exact_in;
    if (exact_in.partials == accumulator.partials && exact_in.code_offset >= kernel.code_offset)
      return {pattern};
  }
  if (kernel.code_offset > 0) return {&kCodeOffset};
  if (accumulator.bits < exact_bits_of(kDense, kernel.problem({}))) return {&kNarrowSums};
  return {};
}

std::vector<const Pattern*> patterns_for(const Configuration& kernel) {
  const Problem formats = kernel.problem({});
  std::vector<const Pattern*> patterns = default_patterns(formats);
  const auto add = [&](const Pattern& pattern) {
    if (pattern.allows(formats)) patterns.push_back(&pattern);
  };
  for (const Pattern* sums : exact_sums_for(kernel)) add(*sums);
  const bool has_range = has_range_of_bf16(find_output_type(kernel.output)) &&
                         has_range_of_bf16(*find_accumulator(kernel.accumulator).partials);
  if (has_range) {
    add(kLarge);
    add(kLargeBias);
  }
  // A kernel that is lossy on purpose may hold its operands in a type with less range.
  if (kernel.tolerance == 0) {
    add(kCodesInRow);
    if (has_range) add(kScales);
  }
  add(spread_over(promised_binades(kernel)));
  if (kernel.binades == 0) add(spread_over(kFarSpread));
  for (const Pattern* special : {&kNanRows, &kNanColumns, &kMinScale, &kMaxScale}) add(*special);
  return patterns;
}

std::vector<const Pattern*> patterns_at_chosen_shape(const Configuration& kernel, bool strict) {
  std::vector<const Pattern*> patterns = patterns_for(kernel);
  const std::vector<const Pattern*> sums = exact_sums_for(kernel);
  std::erase_if(patterns, [&](const Pattern* pattern) {
    const VectorTraits traits = traits_of_pattern(pattern->name);
    if (traits.tries_special_codes) return !strict && !kernel.special_codes;
    if (traits.tries_binades > 0) return !strict && traits.tries_binades > promised_binades(kernel);
    return pattern->opt_in && std::ranges::count(sums, pattern) == 0;
  });
  return patterns;
}

}  // namespace gemmgate
