#include "harness/replay/case_result.hpp"

#include "base/text.hpp"
#include "harness/diagnosis/diagnosis.hpp"

namespace gemmgate {
namespace {

std::string value_check(const Judgement& judgement) {
  if (judgement.unwritten > 0) return "poison";
  return judgement.metrics.wrong > 0 ? judgement.rule : "floor";
}

Failure describe_trial(const Rig& rig, const Trial& trial, const Judgement& judgement,
                       bool diagnose) {
  Failure failure;
  if (trial.variation.mirrored) {
    const MirroredLaunch launched = rig.as_launched(trial);
    const Judge judge(launched.vector);
    failure = describe_failure(judge, rig.kernel, launched.output,
                               judge(launched.output, rig.claim), rig.claim, diagnose);
  } else {
    failure = describe_failure(rig.judge, rig.kernel, trial.output, judgement, rig.claim, diagnose);
  }
  if (diagnose) failure.cause = refine_by_experiment(rig, trial, judgement, failure.cause);
  return failure;
}

}  // namespace

Occasion occasion_of(const Variation& variation) {
  if (variation.mirrored) return {"on a second launch with other inputs: ", "relaunch"};
  if (variation.padded) return {"with padded rows: ", "strides"};
  if (variation.conditions.through_graph) return {"replayed from a graph: ", "graph"};
  return {};
}

void record_judgement(CaseResult& result, const Judgement& judgement) {
  result.rule = judgement.rule;
  result.metrics = judgement.metrics;
}

void set_failure(CaseResult& result, std::string check, std::string reason, Cause cause) {
  result.verdict = Verdict::kFail;
  result.reason = std::move(reason);
  result.failure.check = std::move(check);
  result.failure.cause = std::move(cause);
}

void record_failure(CaseResult& result, const Rig& rig, const Trial& trial,
                    const Judgement* judgement, bool diagnose) {
  const LaunchReport& report = trial.report;
  const auto [occasion, occasion_check] = occasion_of(trial.variation);
  const bool wrong_values = judgement != nullptr;
  if (wrong_values) {
    record_judgement(result, *judgement);
    result.failure = describe_trial(rig, trial, *judgement, diagnose && report.findings.empty());
    const Cause cause = result.failure.cause;
    set_failure(result, occasion_check.empty() ? value_check(*judgement) : occasion_check,
                occasion + judgement->summary(), cause);
  }
  if (!report.damage.empty()) {
    const Damage& damage = report.damage.front();
    const std::string what = describe_damage(damage, rig.judge.vector().operands.shape.n);
    const Cause cause = explain_damage(trial, result.failure.cause);
    const bool input = cause.id == "input-written";
    set_failure(result, trial.variation.padded ? "strides" : (input ? "inputs" : "guard"),
                wrong_values ? result.reason + "; " + what : occasion + what, cause);
  }
  if (report.outcome == Outcome::kHung) {
    set_failure(result, "timeout", occasion + "hung: " + report.message,
                {"hang",
                 "the launch did not end, and its process was killed; if it is only slow, raise "
                 "--timeout"});
  } else if (report.outcome == Outcome::kCrashed || report.outcome == Outcome::kDeadlocked) {
    const bool deadlock = report.outcome == Outcome::kDeadlocked;
    set_failure(result, "crash", occasion + (deadlock ? "hung: " : "crashed: ") + report.message,
                deadlock ? Cause{"hang", "no thread could go on"}
                         : Cause{"crash",
                                 "the launch ended in a fault, and its process was started again"});
  } else if (!trial.ran()) {
    set_failure(result, "launcher", occasion + "the launcher failed: " + report.message,
                {"launcher-error", "the launcher threw, or left an error behind"});
  }
  if (!report.findings.empty()) {
    result.failure.findings = report.findings;
    const Finding& finding = report.findings.front();
    set_failure(result, "sanitizer", occasion + "the sanitizer reports " + finding.message,
                {finding.kind, finding.message});
  }
}

CaseResult judge_output(const Judge& judge, const Configuration& kernel,
                        std::span<const std::uint16_t> output, int exact_bits) {
  const Vector& vector = judge.vector();
  const Claim claim = claim_of(kernel, exact_bits);
  const Judgement judgement = judge(output, claim);
  CaseResult result{kernel.name, vector.info.id, std::ssize(output) / vector.operands.shape.n,
                    Verdict::kPass};
  record_judgement(result, judgement);
  result.output_hash = judgement.hash();
  if (!judgement.passed()) {
    result.failure = describe_failure(judge, kernel, output, judgement, claim, true);
    set_failure(result, value_check(judgement), judgement.summary(), result.failure.cause);
  }
  return result;
}

VectorRecord record_of(const Vector& vector) {
  const VectorInfo& info = vector.info;
  const Operands& operands = vector.operands;
  VectorRecord record{info.id,
                      std::string(operands.weights->name),
                      std::string(operands.activations->name),
                      info.pattern,
                      info.hash,
                      operands.shape,
                      info.exact_bits,
                      info.seed,
                      info.repeat_to};
  std::vector<float> values(operands.shape.k);
  std::vector<bool> covered(operands.shape.k);
  std::int64_t missing = operands.shape.k;
  for (std::int64_t m = 0; m < operands.shape.m && missing > 0 && info.exact_bits > 0; ++m) {
    operands.decode_activations(m, values);
    for (std::size_t k = 0; k < values.size(); ++k) {
      if (values[k] == 0 || covered[k]) continue;
      covered[k] = true;
      --missing;
    }
    if (missing == 0) record.rows_to_cover_k = m + 1;
  }
  return record;
}

}  // namespace gemmgate
