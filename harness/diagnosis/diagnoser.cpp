#include "harness/diagnosis/diagnoser.hpp"

#include <utility>

#include "harness/diagnosis/diagnosis.hpp"
#include "harness/diagnosis/experiments.hpp"

namespace gemmgate {
namespace {

constexpr int kDiagnosesPerVector = 2;

void describe_values(const CaseContext& context, const FailedLaunch& launch, Effort effort,
                     Failure& failure) {
  const Trial& trial = launch.trial;
  if (trial.variation.mirrored) {
    // The user needs the rows and values that the kernel saw.
    const MirroredLaunch launched = context.as_launched(trial);
    const Judge judge(launched.vector);
    describe_wrong_values({judge, context.kernel, context.claim, launched.output,
                           judge(launched.output, context.claim)},
                          effort, failure);
  } else {
    describe_wrong_values(
        {context.judge, context.kernel, context.claim, trial.output, *launch.wrong_values}, effort,
        failure);
  }
  if (effort == Effort::kFindCause)
    failure.cause = refine_by_experiment(context, trial, *launch.wrong_values, failure.cause);
}

Cause explain_damage(const Trial& trial, const Cause& from_values) {
  const Damage& damage = trial.report.damage.front();
  if (trial.variation.padded) return stride_ignored();
  if (damage.place == Damage::Place::kInside)
    return {CauseId::kInputWritten, "it writes to its input " + damage.buffer};
  if (from_values.id == CauseId::kMisplacedColumns) return from_values;
  const bool sized_by_user = damage.buffer == "workspace" || damage.buffer == "counters";
  return {CauseId::kWriteOutOfBounds,
          "a store to " + damage.buffer + " lacks its bounds check" +
              (sized_by_user ? ", or its size function gives too few bytes" : "")};
}

// Most checks tell the cause themselves. The others leave the one that the values showed.
Cause cause_of(const CaseContext& context, const FailedLaunch& launch, const Cause& from_values) {
  const LaunchReport& report = launch.trial.report;
  switch (launch.failed.check) {
    case Check::kSanitizer:
      return {value_named<CauseId>(report.findings[0].kind).value_or(CauseId::kNone),
              report.findings[0].message};
    case Check::kTimeout:
      return {CauseId::kHang,
              "the launch did not end, and its process was killed; if it is only slow, raise "
              "--timeout"};
    case Check::kCrash:
      return report.outcome == Outcome::kDeadlocked
                 ? Cause{CauseId::kHang, "no thread could go on"}
                 : Cause{CauseId::kCrash, "the launch ended in a fault"};
    case Check::kLauncher:
      return {CauseId::kLauncherError, std::string(context.words().launcher_error)};
    case Check::kRepeat:
      return explain_variation(context, launch.trial);
    default:
      return report.damage.empty() ? from_values : explain_damage(launch.trial, from_values);
  }
}

}  // namespace

// Vectors with repeated rows are the large ones, and are worth it only while no cause is known.
bool Diagnoser::spend_diagnosis(const VectorInfo& vector) {
  if (has_named_cause_ && vector.repeat_to > 0) return false;
  return diagnoses_on_vector_++ < kDiagnosesPerVector;
}

void Diagnoser::explain(const CaseContext& context, const FailedLaunch& launch,
                        CaseResult& result) {
  Failure& failure = result.failure;
  failure.findings = launch.trial.report.findings;
  const bool diagnose = launch.wrong_values && spend_diagnosis(context.judge.vector().info);
  if (launch.wrong_values) {
    const bool find_cause = diagnose && failure.findings.empty();
    describe_values(context, launch, find_cause ? Effort::kFindCause : Effort::kLocate, failure);
  }
  failure.cause = cause_of(context, launch, failure.cause);
  has_named_cause_ = has_named_cause_ || failure.cause.is_named();

  if (diagnose && failure.cause.id != CauseId::kRace && !std::exchange(tried_new_process_, true) &&
      needs_earlier_launches(context, launch.trial)) {
    result.note =
        "fails a case that it passes in a new process, so its launcher may keep state from earlier "
        "shapes; to repeat that, leave out --vector and --m";
  }
}

}  // namespace gemmgate
