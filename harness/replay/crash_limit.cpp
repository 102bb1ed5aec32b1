#include "harness/replay/crash_limit.hpp"

#include "base/text.hpp"
#include "harness/verdict/known_failures.hpp"

namespace gemmgate {
namespace {

constexpr int kMostHangs = 2;
constexpr int kMostCrashes = 20;

}  // namespace

CrashLimit::CrashCounts& CrashLimit::counts_for(const CaseResult& result, Check check,
                                                CauseId cause) {
  const bool excused = std::ranges::any_of(known_, [&](const KnownFailure& entry) {
    return covers_case(entry, result) && covers_failure(entry, check, cause);
  });
  return counts_[{result.kernel, excused}];
}

std::optional<std::string> CrashLimit::reason_to_skip(const CaseResult& next) {
  if (counts_for(next, Check::kCrash, CauseId::kCrash).crashes >= kMostCrashes)
    return strfmt("the configuration has crashed {} times", kMostCrashes);
  if (counts_for(next, Check::kTimeout, CauseId::kHang).hangs >= kMostHangs)
    return strfmt("the configuration has hung {} times", kMostHangs);
  return std::nullopt;
}

void CrashLimit::count(const CaseResult& failed, Outcome outcome) {
  CrashCounts& counts = counts_for(failed, failed.failure.check, failed.failure.cause.id);
  counts.hangs += outcome == Outcome::kHung ? 1 : 0;
  counts.crashes += outcome == Outcome::kCrashed || outcome == Outcome::kDeadlocked ? 1 : 0;
}

}  // namespace gemmgate
