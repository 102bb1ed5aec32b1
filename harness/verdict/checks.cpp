#include "harness/verdict/checks.hpp"

#include "base/text.hpp"

namespace gemmgate {
namespace {

FailedCheck describe_wrong_outputs(const Judgement& judgement) {
  const Metrics& metrics = judgement.metrics;
  const std::string share = strfmt("{} of {}", metrics.wrong, counted(metrics.outputs, "output"));
  FailedCheck failed{Check::kBound, share + " outside the bound"};
  if (judgement.rule == Rule::kExact) failed = {Check::kExact, "exact vector, " + share + " wrong"};
  if (judgement.rule == Rule::kTolerance)
    failed = {Check::kTolerance,
              strfmt("{} far outside the tolerance of {}, and a relative error of {:.3g} in all",
                     share, judgement.loss.limit, metrics.relative_error)};
  if (judgement.unwritten > 0) failed.check = Check::kPoison;
  if (judgement.unwritten == metrics.wrong) failed.reason = share + " never written";
  return failed;
}

std::string describe_damage(const Damage& damage, OutputRow row) {
  switch (damage.place) {
    case Damage::Place::kBefore:
      return strfmt("wrote {} before the start of {}", counted(damage.offset, "byte"),
                    damage.buffer);
    case Damage::Place::kInside:
      return strfmt("wrote to {}, first at byte {}", damage.buffer, damage.offset);
    case Damage::Place::kAfter:
      break;
  }
  if (damage.buffer != "c")
    return strfmt("wrote past the end of {}, first at byte {} beyond it", damage.buffer,
                  damage.offset);
  const std::uint64_t word = damage.offset / row.word_bytes;
  return strfmt("wrote past the end of c, first at row M + {}, column {}", word / row.columns,
                word % row.columns);
}

std::optional<FailedCheck> check_findings(const LaunchReport& report) {
  if (report.findings.empty()) return std::nullopt;
  return FailedCheck{Check::kSanitizer, "the sanitizer reports " + report.findings.front().message};
}

std::optional<FailedCheck> check_outcome(const LaunchReport& report, const Vocabulary& words) {
  switch (report.outcome) {
    case Outcome::kRan:
      return std::nullopt;
    case Outcome::kHung:
      return FailedCheck{Check::kTimeout, "hung: " + report.message};
    case Outcome::kDeadlocked:
      return FailedCheck{Check::kCrash, "hung: " + report.message};
    case Outcome::kCrashed:
      return FailedCheck{Check::kCrash, "crashed: " + report.message};
    case Outcome::kDeclined:  // a case that it had already accepted
    case Outcome::kNoGraph:
    case Outcome::kNotPossible:
    case Outcome::kThrew:
      break;
  }
  return FailedCheck{Check::kLauncher, std::string(words.launcher_failed) + report.message};
}

// Wrong values and stray writes often come together, and then the reason gives both.
std::optional<FailedCheck> check_memory(const LaunchReport& report, const Judgement* judgement,
                                        OutputRow row) {
  std::optional<FailedCheck> failed =
      judgement != nullptr ? check_values(*judgement) : std::nullopt;
  if (report.damage.empty()) return failed;

  std::vector<std::string> reasons;
  if (failed) reasons.push_back(failed->reason);
  for (const Damage& damage : report.damage) reasons.push_back(describe_damage(damage, row));
  const bool inside = report.damage[0].place == Damage::Place::kInside;
  return FailedCheck{inside ? Check::kInputs : Check::kGuard, join(reasons, "; ")};
}

bool gets_credit(const LaunchKind& kind, const LaunchReport& report) {
  using enum LaunchKind::Covers;
  if (kind.check == Check::kNone || !report.findings.empty()) return false;
  if (report.outcome != Outcome::kRan) return kind.covers >= kMissingOutput;
  return report.damage.empty() || kind.covers >= kStrayWrites;
}

}  // namespace

std::optional<FailedCheck> check_values(const Judgement& judgement) {
  const Statistic& loss = judgement.loss;
  const Statistic& excess = judgement.excess;
  if (judgement.metrics.wrong > 0) return describe_wrong_outputs(judgement);
  if (loss.exceeded()) {
    return FailedCheck{Check::kTolerance,
                       strfmt("a relative error of {:.3g} beyond rounding, and the tolerance is {}",
                              loss.value, loss.limit)};
  }
  if (excess.exceeded()) {
    return FailedCheck{
        Check::kFloor,
        strfmt("the error is {:.2f} times its floor: an excess of {:.1e}, where {:.1e} is allowed",
               judgement.metrics.relative_error / judgement.metrics.floor, excess.value,
               excess.limit)};
  }
  return std::nullopt;
}

std::optional<FailedCheck> check_launch(const LaunchKind& kind, const LaunchReport& report,
                                        const Judgement* judgement, OutputRow row,
                                        const Vocabulary& words) {
  std::optional<FailedCheck> failed = check_findings(report);
  if (!failed) failed = check_outcome(report, words);
  if (!failed) failed = check_memory(report, judgement, row);
  if (!failed) return std::nullopt;
  failed->reason.insert(0, kind.prefix);
  if (gets_credit(kind, report)) failed->check = kind.check;
  return failed;
}

FailedCheck failed_repeat(const LaunchKind& kind, std::int64_t differing, std::int64_t outputs) {
  return {Check::kRepeat, strfmt("{}{} of {} changed when the launch was repeated", kind.prefix,
                                 differing, counted(outputs, "output"))};
}

void record_failure(CaseResult& result, FailedCheck failed) {
  result.verdict = Verdict::kFail;
  result.reason = std::move(failed.reason);
  result.failure.check = failed.check;
}

}  // namespace gemmgate
