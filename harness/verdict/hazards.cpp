#include "harness/verdict/hazards.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace gemmgate {
namespace {

std::string_view promise_against(HazardId id, const Vocabulary& words) {
  switch (id) {
    case HazardId::kSpecialCodes:
      return words.special_codes;
    case HazardId::kScaleSpread:
      return words.binades;
    case HazardId::kLargeOffsets:
      return words.large_offsets;
    case HazardId::kConcurrent:
      return words.concurrent;
    case HazardId::kEmptyBatch:
      return words.empty_batch;
    case HazardId::kUnwrittenRead:
    case HazardId::kNone:
      break;
  }
  return "";
}

}  // namespace

HazardId hazard_of_vector(const VectorTraits& traits, const Configuration& kernel) {
  if (traits.tries_special_codes && !kernel.special_codes) return HazardId::kSpecialCodes;
  const std::int64_t kept = std::max<std::int64_t>(kernel.binades, kLosslessFold);
  return traits.tries_binades > kept ? HazardId::kScaleSpread : HazardId::kNone;
}

Hazard make_hazard(HazardId id, std::string_view what_went_wrong, const Vocabulary& words) {
  const std::string_view promise = promise_against(id, words);
  return {id, strfmt("{}; {}{}{} makes this a failure", what_went_wrong, promise,
                     promise.empty() ? "" : " or ", words.strict)};
}

}  // namespace gemmgate
