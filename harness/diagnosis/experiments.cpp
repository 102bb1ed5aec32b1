#include "harness/diagnosis/experiments.hpp"

#include "base/text.hpp"

namespace gemmgate {
namespace {

// Whether a launch that fails passes once one of its hostile conditions is switched off.
bool is_cured_without(Lab& lab, const Variation& failing, bool Conditions::* condition) {
  Variation lifted = failing;
  lifted.conditions.*condition = false;
  return lab.makes_the_difference(lifted, failing);
}

// With zeros in all guards the launch passes. An input is to blame if the launch fails again when
// that input alone gets its NaN back.
Cause find_overread_inputs(Lab& lab, const Variation& failing) {
  Variation lifted = failing;
  lifted.conditions.zeroed_guards.set();
  if (!lab.makes_the_difference(lifted, failing)) return {};
  std::vector<std::string> names;
  for (const Operand operand : kOperands) {
    lifted.conditions.zeroed_guards.set().reset(static_cast<std::size_t>(operand));
    if (!lab.passes(lifted)) names.emplace_back(name_of(operand));
  }
  return {CauseId::kReadPastEnd,
          strfmt("it passes with zeros around {0}, so it reads past the end of {0}, or before the "
                 "start",
                 names.empty() ? "its inputs" : join(names, " and "))};
}

// Zeros are no cure where the workspace should have held something else, but the NaN still goes.
bool nan_comes_from_workspace(Lab& lab, Variation failing) {
  constexpr int kPairs = 4;
  const auto has_nan = [&](bool poisoned) -> std::optional<bool> {
    failing.conditions.poisoned_workspace = poisoned;
    const std::optional<Judgement> judgement = lab.judge(failing);
    if (!judgement) return std::nullopt;
    return judgement->not_numbers > judgement->unwritten;
  };
  for (int pair = 0; pair < kPairs; ++pair) {
    if (has_nan(false) != false || has_nan(true) != true) return false;
  }
  return true;
}

// Whether the output has the same bits whenever the counters are fresh, and never otherwise.
bool varies_with_counters(Lab& lab, Variation variation) {
  constexpr int kPairs = 6;
  const auto hash_with = [&](bool fresh_counters) {
    variation.conditions.fresh_counters = fresh_counters;
    ++variation.conditions.schedule;
    return lab.hash(variation);
  };
  const std::string first = hash_with(true);
  for (int pair = 0; pair < kPairs; ++pair) {
    if (hash_with(false) == first || hash_with(true) != first) return false;
  }
  return true;
}

Cause counters_left_set() {
  return {CauseId::kCounterNotReset,
          "it passes only on freshly zeroed counters, and leaves them set"};
}

}  // namespace

Repeats repeat_launch(Lab& lab, Variation failing) {
  constexpr int kOrders = 6;
  const CaseContext& context = lab.context();
  // Honest sums in another order may differ in their last bits, but not in the size of their error.
  const bool same_bits_due =
      context.kernel.repeatable || context.judge.has_one_answer(context.claim);
  const auto differ = [&](const Judgement& one, const Judgement& other) {
    const double error = one.metrics.relative_error;
    return same_bits_due ? one.hash() != other.hash()
                         : std::abs(other.metrics.relative_error - error) > error / 50;
  };
  Repeats repeats;
  std::optional<Judgement> first;
  for (; repeats.launches < kOrders; ++repeats.launches, ++failing.conditions.schedule) {
    const std::optional<Judgement> judgement = lab.judge(failing);
    if (!first) first = judgement;
    repeats.failures += judgement && judgement->passed() ? 0 : 1;
    repeats.vary = repeats.vary || !judgement || differ(*first, *judgement);
  }
  return repeats;
}

bool fails_in_some_order(Lab& lab, Variation failing) {
  constexpr int kOrders = 32;
  for (int order = 0; order < kOrders; ++order) {
    failing.conditions.schedule += kOrders;
    if (!lab.passes(failing)) return true;
  }
  return false;
}

Cause find_counters_left_set(Lab& lab, Variation failing) {
  Variation fresh = failing;
  fresh.conditions.fresh_counters = true;
  failing.conditions.fresh_counters = false;
  return lab.makes_the_difference(fresh, failing) ? counters_left_set() : Cause{};
}

Cause find_wrong_stream(Lab& lab, const Variation& failing) {
  const Vocabulary& words = lab.context().words();
  if (is_cured_without(lab, failing, &Conditions::late_inputs)) {
    return {CauseId::kWrongStream,
            strfmt("it passes when its inputs are ready early, so its work is not ordered on {}{}",
                   words.stream, words.remedy_for_no_stream)};
  }
  if (is_cured_without(lab, failing, &Conditions::own_stream)) {
    return {CauseId::kWrongStream,
            strfmt("it passes when {} is the null stream, so a part of its work goes there",
                   words.stream)};
  }
  return {};
}

Cause find_poison_source(Lab& lab, const Variation& failing, const Judgement& judgement) {
  if (is_cured_without(lab, failing, &Conditions::poisoned_workspace)) {
    return {CauseId::kUnwrittenWorkspace,
            "it passes with a zeroed workspace, so it reads workspace that this launch did not "
            "write, or clears it on another stream"};
  }
  if (Cause cause = find_overread_inputs(lab, failing); cause.is_named()) return cause;
  // An output that was never written is cured by zeros too, if it should be zero.
  if (judgement.unwritten == 0 && is_cured_without(lab, failing, &Conditions::poisoned_output)) {
    return {CauseId::kDirtyOutput,
            "it passes with a zeroed output, so it adds to what the output held before"};
  }
  if (!nan_comes_from_workspace(lab, failing)) return {};
  return {CauseId::kUnwrittenWorkspace,
          "its NaNs go with a zeroed workspace, so it reads workspace that this launch did not "
          "write"};
}

Cause explain_changing_bits(Lab& lab, const Trial& repeated) {
  if (repeated.report.counters_left_set && varies_with_counters(lab, repeated.variation))
    return counters_left_set();
  if (Cause cause = find_stale_data(lab, repeated.variation); cause.is_named()) return cause;
  return {CauseId::kNotRepeatable,
          strfmt("the result varies from run to run, within the bound; that is a race, unless it "
                 "sums with atomics on purpose, and only then declare {}",
                 lab.context().words().not_repeatable)};
}

}  // namespace gemmgate
