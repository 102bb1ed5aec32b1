#include "harness/replay/replay.hpp"

#include "base/interrupt.hpp"
#include "base/text.hpp"
#include "harness/diagnosis/diagnosis.hpp"
#include "harness/verdict/hazards.hpp"

namespace gemmgate {
namespace {

constexpr int kMostExcusedCrashes = 2;

Replayed skipped(CaseResult result, Skip skip, std::string reason) {
  result.verdict = Verdict::kSkip;
  result.skip = skip;
  result.reason = std::move(reason);
  return {std::move(result)};
}

void record_output(CaseResult& result, const Judgement& judgement) {
  judgement.record_in(result);
  result.output_hash = judgement.hash();
}

// Makes a hazard of a failure on a vector that lies beyond the kernel's promises.
void excuse(const CaseContext& context, const FailedLaunch& failure, HazardId hazard,
            CaseResult& result) {
  std::string text = failure.failed.reason;
  if (failure.wrong_values) {
    const Cause cause = find_cause({context.judge, context.kernel, context.claim,
                                    failure.trial.output, *failure.wrong_values, context.words()});
    if (cause.is_named()) text += "; " + cause.text;
    result.values_excused = true;
    result.metrics = {};
    if (failure.wrong_values->unwritten == failure.trial.output.size())
      result.output_hash.clear();  // poison alone is no output
  }
  result.hazards.push_back(make_hazard(hazard, text, context.words()));
}

}  // namespace

void Replay::use(const Judge& judge) {
  judge_ = &judge;
  const Operands& operands = judge.vector().operands;
  subject_.use_weights(operands);
  whole_rows_ = operands.experts.any() ? nullptr : std::make_unique<WholeRows>(operands);
  for (auto& [name, state] : states_) {
    state.diagnoser.start_vector();
    state.batch_check = {};
  }
}

void Replay::run(std::span<const Case> cases,
                 const std::function<void(const Case&, const CaseResult&)>& take) {
  for (auto each = cases.begin(); each != cases.end(); ++each) {
    const bool goes_on =
        each + 1 != cases.end() && each[1].kernel == each->kernel && each[1].skip_reason.empty();
    take(*each, run(*each, goes_on ? &each[1] : nullptr).result);
  }
}

Replayed Replay::run(const Case& each, const Case* next) {
  throw_if_interrupted();
  const CaseResult result{.kernel = each.kernel->name,
                          .vector = judge_->vector().info.id,
                          .m = each.m,
                          .path = each.path};
  if (!each.skip_reason.empty()) return skipped(result, Skip::kNotAccepted, each.skip_reason);
  if (const std::optional<std::string> reason = crash_limit_.reason_to_skip(result))
    return skipped(result, Skip::kAbandoned, *reason);
  return launch_and_judge(each, next, result);
}

Replayed Replay::launch_and_judge(const Case& each, const Case* next, CaseResult result) {
  const Configuration& kernel = *each.kernel;
  const auto [entry, is_new] = states_.try_emplace(kernel.name);
  KernelState& state = entry->second;
  // The run may pass in spite of a known failure, so no launch may be dropped for one.
  if (is_new) {
    state.history.expects_failures = std::ranges::any_of(
        known_, [&](const KnownFailure& known) { return matches_glob(known.kernel, kernel.name); });
  }
  const CaseContext context{
      subject_, *judge_,         kernel,           claim_of(kernel, demands_, subject_.info()),
      each.m,   demands_.strict, whole_rows_.get()};
  const HazardId hazard =
      demands_.strict ? HazardId::kNone : hazard_of_vector(judge_->vector().info.traits(), kernel);
  const bool is_promised = hazard == HazardId::kNone;
  if (!is_promised && state.excused_crashes >= kMostExcusedCrashes)
    return skipped(result, Skip::kAbandoned, "it crashes or hangs on codes beyond its promises");

  if (kernel.batch_invariant && state.batch_check.lacks_reference()) next = nullptr;
  const CaseLaunches launches =
      is_promised ? launch_case(context, each, next, state.history) : launch_case_apart(context);
  const LaunchReport& first = launches.first.report;
  if (first.outcome == Outcome::kDeclined)
    return skipped(result, Skip::kDeclined, "declined: " + first.message);

  result.verdict = Verdict::kPass;
  result.note = launches.note;
  result.hazards = launches.hazards;
  result.launched.assign(launches.launched.begin(), launches.launched.end());
  if (launches.judgement) record_output(result, *launches.judgement);

  const std::optional<FailedLaunch>& failure = launches.failure;
  // No code of an operand is an excuse for a stray write.
  if (failure && !is_promised && first.damage.empty()) {
    excuse(context, *failure, hazard, result);
    if (!launches.first.variation.conditions.in_spare_process) subject_.restart(kernel);
    state.excused_crashes += first.ended_its_process() ? 1 : 0;
  } else if (failure) {
    record_failure(result, failure->failed);
    // The figures that matter are those of the launch that went wrong, which may be a later one.
    if (failure->wrong_values) failure->wrong_values->record_in(result);
    if (diagnoses_) state.diagnoser.explain(context, *failure, result);
    crash_limit_.count(result, failure->trial.report.outcome);
    state.batch_check.note_failure(context);
  } else if (kernel.batch_invariant && is_promised) {
    state.batch_check.check(context, *launches.judgement, result);
  }
  // A case in the spare process says nothing about the counters of the usual one.
  if (is_promised) state.history.needs_fresh_counters = result.verdict == Verdict::kFail;
  if (result.verdict == Verdict::kFail) {
    state.history.expects_failures = true;
    state.history.queue.drop(subject_);
  }
  return {std::move(result), launches.first.output};
}

CaseResult judge_output(const Judge& judge, const Configuration& kernel, OutputView output,
                        const Claim& claim, const Vocabulary& words) {
  const Judgement judgement = judge(output, claim);
  CaseResult result{.kernel = kernel.name,
                    .vector = judge.vector().info.id,
                    .m = output.size() / judge.vector().operands.shape.n /
                         judge.vector().operands.experts.outputs_per_token(),
                    .verdict = Verdict::kPass};
  record_output(result, judgement);
  if (const std::optional<FailedCheck> failed = check_values(judgement)) {
    record_failure(result, *failed);
    describe_wrong_values({judge, kernel, claim, output, judgement, words}, Effort::kFindCause,
                          result.failure);
  }
  return result;
}

}  // namespace gemmgate
