#include "harness/diagnosis/experiments.hpp"

#include <algorithm>
#include <optional>

#include "base/text.hpp"

namespace gemmgate {
namespace {

constexpr std::int64_t kLargestExperiment = std::int64_t{1} << 28;  // outputs
constexpr int kOrdersTried = 6;
constexpr int kAlternations = 7;

// A race that fails half of its launches gets through one pair with a chance of a quarter.
bool makes_the_difference(const CaseContext& context, const Variation& passing,
                          const Variation& failing) {
  for (int pair = 0; pair < kAlternations; ++pair) {
    if (!context.passes(passing) || context.passes(failing)) return false;
  }
  return true;
}

// Launches, and moves on to another order of blocks and waves.
std::string next_hash(const CaseContext& context, Variation& variation) {
  const Trial trial = context.run(variation);
  ++variation.conditions.schedule;
  return trial.ran() ? context.judged(trial).hash() : "";
}

// Whether the output changes for a few launches after each change of inputs, in the same way every
// time, and then settles. A race would not do that.
bool lags_behind_inputs(const CaseContext& context, Variation variation) {
  std::array<std::array<std::string, 4>, 5> seen;
  for (auto& hashes : seen) {
    variation.mirrored = !variation.mirrored;
    std::ranges::generate(hashes, [&] { return next_hash(context, variation); });
    if (hashes[2] != hashes[3]) return false;
  }
  const auto lags = [](const auto& hashes) { return hashes[0] != hashes[3]; };
  return seen[1] == seen[3] && seen[2] == seen[4] && lags(seen[1]) && lags(seen[2]);
}

// Honest sums in another order may differ in their last bits, but not in the size of their error.
bool depends_on_order(const CaseContext& context, Variation variation) {
  const bool same_bits_due =
      context.kernel.repeatable || context.judge.demands_exact(context.claim);
  std::optional<Judgement> first;
  for (int order = 0; order < kOrdersTried; ++order, ++variation.conditions.schedule) {
    const Trial trial = context.run(variation);
    if (!trial.ran()) return true;
    const Judgement judgement = context.judged(trial);
    if (!first) first = judgement;
    const double error = first->metrics.relative_error;
    if (same_bits_due ? judgement.hash() != first->hash()
                      : std::abs(judgement.metrics.relative_error - error) > error / 50)
      return true;
  }
  return false;
}

// Whether the output has the same bits whenever the counters are fresh, and never otherwise.
bool varies_with_counters(const CaseContext& context, Variation variation) {
  const auto hash_with = [&](bool fresh_counters) {
    variation.conditions.fresh_counters = fresh_counters;
    return next_hash(context, variation);
  };
  const std::string first = hash_with(true);
  for (int pair = 0; pair < kAlternations; ++pair) {
    if (hash_with(false) == first || hash_with(true) != first) return false;
  }
  return true;
}

Cause counters_left_set() {
  return {CauseId::kCounterNotReset,
          "it passes only on freshly zeroed counters, and leaves them set"};
}

Cause stale_data() {
  return {CauseId::kStale,
          "its output depends on the inputs of the launch before, so it uses stale data from that "
          "launch"};
}

// Whether a launch that fails passes once one of its hostile conditions is switched off.
bool is_cured_without(const CaseContext& context, const Variation& failing,
                      bool Conditions::* condition) {
  Variation lifted = failing;
  lifted.conditions.*condition = false;
  return makes_the_difference(context, lifted, failing);
}

Cause find_wrong_stream(const CaseContext& context, const Variation& failing) {
  const Vocabulary& words = context.words();
  if (is_cured_without(context, failing, &Conditions::late_inputs)) {
    return {CauseId::kWrongStream,
            strfmt("it passes when its inputs are ready early, so its work is not ordered on {}{}",
                   words.stream, words.remedy_for_no_stream)};
  }
  if (is_cured_without(context, failing, &Conditions::own_stream)) {
    return {CauseId::kWrongStream,
            strfmt("it passes when {} is the null stream, so a part of its work goes there",
                   words.stream)};
  }
  return {};
}

// With zeros in all guards the launch passes. An input is to blame if the launch fails again when
// that input alone gets its NaN back.
Cause find_overread_inputs(const CaseContext& context, const Variation& failing) {
  Variation lifted = failing;
  lifted.conditions.zeroed_guards.set();
  if (!makes_the_difference(context, lifted, failing)) return {};
  std::vector<std::string> names;
  for (const Operand operand : kOperands) {
    lifted.conditions.zeroed_guards.set().reset(static_cast<std::size_t>(operand));
    if (!context.passes(lifted)) names.emplace_back(name_of(operand));
  }
  return {CauseId::kReadPastEnd,
          strfmt("it passes with zeros around {0}, so it reads past the end of {0}, or before the "
                 "start",
                 names.empty() ? "its inputs" : join(names, " and "))};
}

// Which poison reaches the output: that of the workspace, of a guard, or of the output itself.
Cause find_poison_source(const CaseContext& context, const Variation& failing) {
  if (is_cured_without(context, failing, &Conditions::poisoned_workspace)) {
    return {CauseId::kUnwrittenWorkspace,
            "it passes with a zeroed workspace, so it reads workspace that this launch did not "
            "write, or clears it on another stream"};
  }
  if (Cause cause = find_overread_inputs(context, failing); cause.is_named()) return cause;
  if (is_cured_without(context, failing, &Conditions::poisoned_output)) {
    return {CauseId::kDirtyOutput,
            "it passes with a zeroed output, so it adds to what the output held before"};
  }
  return {};
}

// For a launch that fails every time. Returns no cause if no condition is to blame.
Cause find_hostile_condition(const CaseContext& context, const Variation& failing,
                             const Judgement& judgement, const Cause& from_values) {
  if (failing.conditions.through_graph) {
    return {
        CauseId::kWrongStream,
        strfmt("it passes outside a graph, so some of its work is not on {} and was not captured",
               context.words().stream)};
  }
  // Poison that reaches the output is NaN, so numbers that have a cause already did not meet any.
  if (judgement.not_numbers == 0 && from_values.is_named()) return {};
  if (Cause cause = find_wrong_stream(context, failing); cause.is_named()) return cause;
  return from_values.id == CauseId::kNeverWritten ? Cause{} : find_poison_source(context, failing);
}

Cause race(const CaseContext& context, const Cause& from_values) {
  return {CauseId::kRace,
          strfmt("a race: the same launch gives other outputs in another order of blocks and "
                 "waves{}{}",
                 context.words().remedy_for_race,
                 from_values.is_named() ? ". This time, " + from_values.text : "")};
}

}  // namespace

Cause stride_ignored() {
  return {CauseId::kStrideIgnored,
          "it passes with dense rows, so a row stride is accepted and not used"};
}

Cause refine_by_experiment(const CaseContext& context, const Trial& failed,
                           const Judgement& judgement, const Cause& from_values) {
  if (failed.variation.padded) return stride_ignored();
  if (judgement.metrics.outputs > kLargestExperiment) return from_values;
  Variation kept_counters = failed.variation;
  kept_counters.conditions.fresh_counters = false;
  Variation fresh = kept_counters;
  fresh.conditions.fresh_counters = true;
  if (failed.report.counters_left_set && makes_the_difference(context, fresh, kept_counters))
    return counters_left_set();

  const bool fails_again = !context.passes(fresh);
  if (fails_again) {
    Cause cause = find_hostile_condition(context, fresh, judgement, from_values);
    if (cause.is_named()) return cause;
  } else if (lags_behind_inputs(context, kept_counters)) {
    return stale_data();
  }
  // Spilled columns race with the stores that belong there, but the spill is the cause.
  if (from_values.id == CauseId::kMisplacedColumns) return from_values;
  return fails_again && !depends_on_order(context, fresh) ? from_values
                                                          : race(context, from_values);
}

bool needs_earlier_launches(const CaseContext& context, const Trial& failed) {
  Variation fresh = failed.variation;
  fresh.conditions.fresh_counters = true;
  const auto passes = [&](int times) {
    int passed = 0;
    for (int i = 0; i < times; ++i) passed += context.passes(fresh) ? 1 : 0;
    return passed;
  };
  return std::ssize(failed.output) <= kLargestExperiment && passes(3) == 0 &&
         context.subject.restart(context.kernel) && passes(3) == 3;
}

Cause explain_variation(const CaseContext& context, const Trial& repeated) {
  if (repeated.report.counters_left_set && varies_with_counters(context, repeated.variation))
    return counters_left_set();
  if (lags_behind_inputs(context, repeated.variation)) return stale_data();
  return {CauseId::kNotRepeatable,
          strfmt("the result varies from run to run, within the bound; that is a race, unless it "
                 "sums with atomics on purpose, and only then declare {}",
                 context.words().not_repeatable)};
}

}  // namespace gemmgate
