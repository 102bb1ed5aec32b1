#include "harness/diagnosis/diagnoser.hpp"

#include "base/text.hpp"
#include "harness/diagnosis/experiments.hpp"

namespace gemmgate {
namespace {

constexpr std::int64_t kLargestExperiment = std::int64_t{1} << 28;  // outputs
constexpr int kMostFruitlessSearches = 2;

bool can_be_launched_again(const CaseContext& context) {
  return context.m * context.judge.vector().operands.shape.n <= kLargestExperiment;
}

// A wrong output as the kernel made it. The rows of a mirrored launch are put back as it saw them,
// but with experts they keep the order of the vector.
class FailedOutput {
 public:
  // With `keep`, the output is copied, and so outlives the next launch.
  FailedOutput(const CaseContext& context, const FailedLaunch& launch, bool keep) {
    OutputView words = launch.trial.output;
    if (launch.trial.variation.mirrored && !context.judge.vector().operands.experts.any()) {
      launched_ = context.as_launched(launch.trial);
      judgement_ = judge_.emplace(launched_.vector)(launched_.output, context.claim);
    } else if (keep) {
      launched_.output = OutputWords(words);
    }
    if (!launched_.output.view().empty()) words = launched_.output;
    output_.emplace(WrongOutput{judge_ ? *judge_ : context.judge, context.kernel, context.claim,
                                words, judge_ ? judgement_ : *launch.wrong_values,
                                context.words()});
  }
  FailedOutput(const FailedOutput&) = delete;
  FailedOutput& operator=(const FailedOutput&) = delete;

  const WrongOutput& get() const { return *output_; }

 private:
  MirroredLaunch launched_;
  std::optional<Judge> judge_;
  Judgement judgement_;
  std::optional<WrongOutput> output_;
};

// What the one thing that a later launch changed points to.
Cause suspect_of(const FailedLaunch& launch) {
  if (launch.failed.check == Check::kSanitizer || launch.failed.check == Check::kRepeat) return {};
  if (launch.cause.is_named()) return launch.cause;
  if (!launch.wrong_values && launch.trial.report.damage.empty()) return {};
  if (!launch.trial.variation.padded) return {};
  return {CauseId::kStrideIgnored,
          "it passes with dense rows, so a row stride is accepted and not used"};
}

Cause explain_damage(const Damage& damage) {
  if (damage.place == Damage::Place::kInside)
    return {CauseId::kInputWritten, "it writes to its input " + damage.buffer};
  const bool sized_by_user = damage.buffer == "workspace" || damage.buffer == "counters";
  return {CauseId::kWriteOutOfBounds,
          "a store to " + damage.buffer + " lacks its bounds check" +
              (sized_by_user ? ", or its size function gives too few bytes" : "")};
}

// Most checks tell the cause themselves.
Cause cause_of_check(const CaseContext& context, const FailedLaunch& launch) {
  const LaunchReport& report = launch.trial.report;
  if (launch.failed.check == Check::kSanitizer) {
    return {value_named<CauseId>(report.findings[0].kind).value_or(CauseId::kNone),
            report.findings[0].message};
  }
  switch (report.outcome) {
    case Outcome::kRan:
      return report.damage.empty() ? Cause{} : explain_damage(report.damage.front());
    case Outcome::kHung:
      return {CauseId::kHang,
              "the launch did not end, and its process was killed; if it is only slow, raise "
              "--timeout"};
    case Outcome::kDeadlocked:
      return {CauseId::kHang, "no thread could go on"};
    case Outcome::kCrashed:
      return {CauseId::kCrash, "the launch ended in a fault"};
    default:
      return {CauseId::kLauncherError, std::string(context.words().launcher_error)};
  }
}

// For outputs that change with the order of blocks and waves.
Cause blame_order(const CaseContext& context, const Cause& from_values) {
  if (context.kernel.repeatable) {
    return {CauseId::kRace,
            strfmt("a race: the same launch gives other outputs in another order of blocks and "
                   "waves{}{}",
                   context.words().remedy_for_race,
                   from_values.is_named() ? ". This time, " + from_values.text : "")};
  }
  // Its outputs may change by design, so that they do says nothing about why they are wrong.
  if (!from_values.is_named() || from_values.id == CauseId::kZeroOutput)
    return {.text = "the errors change with the order of blocks and waves, and show no cause"};
  return {from_values.id, from_values.text + "; the errors change with the order of blocks"};
}

}  // namespace

void Diagnoser::explain(const CaseContext& context, const FailedLaunch& launch,
                        CaseResult& result) {
  Failure& failure = result.failure;
  failure.findings = launch.trial.report.findings;
  failure.cause = cause_of_check(context, launch);
  const Cause suspect = suspect_of(launch);
  const bool may_launch = can_be_launched_again(context);
  const bool diagnose = launch.wrong_values && failure.findings.empty() && !suspect.is_named() &&
                        budget_.admits(context, result.path, launch.wrong_values->metrics.wrong);
  std::optional<FailedOutput> output;
  if (launch.wrong_values) {
    output.emplace(context, launch, diagnose && may_launch);
    describe_wrong_values(output->get(), diagnose ? Effort::kMapFinely : Effort::kLocate, failure);
  }

  Lab lab(context);
  if (suspect.is_named()) {
    failure.cause = may_launch ? explain_condition(lab, launch, suspect) : suspect;
  } else if (launch.failed.check == Check::kRepeat) {
    if (!changing_bits_.is_named()) changing_bits_ = explain_changing_bits(lab, launch.trial);
    failure.cause = changing_bits_;
  } else if (diagnose && failure.cause.is_named()) {
    // Of all wrong values, only columns that spill over say more than the stray write does.
    if (Cause cause = find_cause(output->get()); cause.id == CauseId::kMisplacedColumns)
      failure.cause = std::move(cause);
  } else if (diagnose) {
    failure.cause = may_launch ? explain_values(lab, launch.trial, output->get(), result.path)
                               : find_cause(output->get());
  }
  if (!diagnose) return;
  failure.cause = unless_symptom(failure.cause, result.path);
  budget_.charge(lab, result.path, failure.cause.is_named());
}

// A kernel that fails now and then may do so under any condition, so the plain launch must hold up.
Cause Diagnoser::explain_condition(Lab& lab, const FailedLaunch& launch, const Cause& suspect) {
  if (confirmed_conditions_.contains(suspect.id) || !launch.wrong_values) return suspect;
  if (depends_on_order_) return {};
  const Variation plain{
      {.fresh_counters = true, .schedule = launch.trial.variation.conditions.schedule}};
  const Repeats repeats = repeat_launch(lab, plain);
  if (repeats.failures > 0 && (repeats.vary || !repeats.always_fail()))
    return explain_unsteady(lab, plain, repeats, {});
  if (repeats.always_fail()) {
    // The condition may have broken the launcher's state for good.
    const std::optional<Variation> fresh = lab.in_new_process(plain);
    if (fresh && repeat_launch(lab, *fresh).failures > 0) return find_kept_state(lab, plain);
  }
  confirmed_conditions_.insert(suspect.id);
  return suspect;
}

Cause Diagnoser::explain_values(Lab& lab, const Trial& failed, WrongOutput output, int path) {
  Variation failing = failed.variation;
  if (failed.report.counters_left_set) {
    if (Cause cause = find_counters_left_set(lab, failing); cause.is_named()) return cause;
  }
  failing.conditions.fresh_counters = true;
  const Repeats repeats = repeat_launch(lab, failing);
  const bool is_steady = repeats.always_fail() && !repeats.vary;
  if (repeats.always_fail()) {
    if (Cause cause = find_wrong_stream(lab, failing); cause.is_named()) return cause;
  }
  if (is_steady) {
    output.launch_probe = [&](const Operands& operands) {
      return lab.launch_with(operands, failing.conditions);
    };
  }
  Cause from_values = find_cause(output);
  // These make the output depend on the order of blocks, and are the cause of that.
  if (from_values.id == CauseId::kMisplacedColumns || from_values.id == CauseId::kNarrowPartials)
    return from_values;

  // Poison that reaches the output is NaN, so numbers that have a cause already did not meet any.
  if (repeats.always_fail() && (!from_values.is_named() || output.judgement.not_numbers > 0)) {
    if (Cause cause = find_poison_source(lab, failing, output.judgement); cause.is_named())
      return cause;
  }
  if (!is_steady) return explain_unsteady(lab, failing, repeats, from_values);

  // What an earlier launch left can look like any other fault, so it is ruled out.
  int& searches = fruitless_searches_[{path, from_values.id}];
  if (searches < kMostFruitlessSearches) {
    if (Cause cause = find_kept_state(lab, failing); cause.is_named()) return cause;
    ++searches;
  }
  return from_values;
}

Cause Diagnoser::explain_unsteady(Lab& lab, const Variation& failing, const Repeats& repeats,
                                  const Cause& from_values) {
  if (!depends_on_order_) {
    for (const auto find : {find_stale_data, find_leftovers, find_failing_turn}) {
      if (Cause cause = find(lab, failing); cause.is_named()) return cause;
    }
    if (repeats.failures == 0 && !fails_in_some_order(lab, failing)) {
      return {.text =
                  "it passes whenever it is launched again, so it depends on timing or on an "
                  "earlier launch"};
    }
  }
  depends_on_order_ = true;
  return blame_order(lab.context(), from_values);
}

// A cause that is already known may well give zeros, or skip a NaN, on some vector.
Cause Diagnoser::unless_symptom(Cause cause, int path) {
  if (cause.id != CauseId::kZeroOutput && cause.id != CauseId::kNanLost) {
    if (cause.is_named()) paths_with_cause_.insert(path);
  } else if (paths_with_cause_.contains(path)) {
    cause.id = CauseId::kNone;
  }
  return cause;
}

}  // namespace gemmgate
