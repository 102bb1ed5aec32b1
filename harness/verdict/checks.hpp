// The verdict on one launch: which check it fails, if any.
#pragma once

#include <optional>

#include "harness/subject.hpp"
#include "harness/verdict/judge.hpp"

namespace gemmgate {

/// A case's first launch is a plain one. Those after it each change one thing.
enum class LaunchKind {
  kPlain,
  kMirrored,  ///< the rows are reversed and negated
  kPadded,    ///< the row strides are longer than the rows
  kGraph,     ///< the launch is captured in a graph, and replayed
};

struct FailedCheck {
  Check check = Check::kNone;
  std::string reason;  ///< such as "exact vector, 1204 of 1280 outputs wrong"
};

std::optional<FailedCheck> check_values(const Judgement& judgement);

/// Of all that is wrong with a launch, the most basic gets the credit: a sanitizer's finding, then
/// a missing output, then a stray write, and then wrong values. `judgement` is null if there is no
/// output, or if it equals one that has passed. `columns` is N.
std::optional<FailedCheck> check_launch(LaunchKind kind, const LaunchReport& report,
                                        const Judgement* judgement, std::int64_t columns,
                                        const Vocabulary& words);

/// For a launch with the inputs of the first, whose output is right too but has other bits.
FailedCheck failed_repeat(LaunchKind kind, std::int64_t differing, std::int64_t outputs);

/// Makes the case a failed one.
void record_failure(CaseResult& result, FailedCheck failed);

}  // namespace gemmgate
