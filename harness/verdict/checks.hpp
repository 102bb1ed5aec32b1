// The verdict on one launch: which check it fails, if any.
#pragma once

#include <optional>

#include "harness/subject.hpp"
#include "harness/verdict/judge.hpp"

namespace gemmgate {

/// How a launch's failures are reported. The default is for a case's first launch, a plain one.
/// Each later launch changes one thing, and has a check of its own.
struct LaunchKind {
  /// Which failures that check gets the credit for. Each includes the one before.
  enum class Covers { kWrongValues, kStrayWrites, kMissingOutput };

  std::string prefix;  ///< of a failure's reason
  Check check = Check::kNone;
  Covers covers = Covers::kMissingOutput;
};

struct FailedCheck {
  Check check = Check::kNone;
  std::string reason;  ///< such as "exact vector, 1204 of 1280 outputs wrong"
};

std::optional<FailedCheck> check_values(const Judgement& judgement);

/// What it takes to give a byte past the end of c as a row and a column.
struct OutputRow {
  std::int64_t columns;
  int word_bytes;
};

/// Of all that is wrong with a launch, the most basic gets the credit: a sanitizer's finding, then
/// a missing output, then a stray write, and then wrong values. `judgement` is null if there is no
/// output, or if it equals one that has passed.
std::optional<FailedCheck> check_launch(const LaunchKind& kind, const LaunchReport& report,
                                        const Judgement* judgement, OutputRow row,
                                        const Vocabulary& words);

/// For a launch with the inputs of the first, whose output is right too but has other bits.
FailedCheck failed_repeat(const LaunchKind& kind, std::int64_t differing, std::int64_t outputs);

/// Makes the case a failed one.
void record_failure(CaseResult& result, FailedCheck failed);

}  // namespace gemmgate
