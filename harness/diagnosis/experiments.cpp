// Causes that lie in a launch's surroundings, not in its arithmetic.
#include <algorithm>
#include <optional>

#include "base/text.hpp"
#include "harness/diagnosis/diagnosis.hpp"

namespace gemmgate {
namespace {

constexpr std::int64_t kLargestExperiment = std::int64_t{1} << 28;
constexpr int kOrdersTried = 6;
constexpr int kAlternations = 7;

const Cause kStrideIgnored{"stride-ignored",
                           "it passes with dense rows, so a row stride is accepted and not used"};

struct Experiment {
  void (*lift)(Conditions&);
  Cause cause;
};

// Poison that reaches the output is NaN, or stays the poison word.
const std::array kPoisonExperiments{
    Experiment{
        [](Conditions& conditions) { conditions.late_inputs = false; },
        {"wrong-stream",
         "it passes when its inputs are ready early, so its work is not ordered on call.stream"
         "; a launcher that takes no stream needs default_stream()"}},
    Experiment{[](Conditions& conditions) { conditions.own_stream = false; },
               {"wrong-stream",
                "it passes when call.stream is the null stream, so a part of its work goes there"}},
    Experiment{[](Conditions& conditions) { conditions.poisoned_workspace = false; },
               {"unwritten-workspace",
                "it passes with a zeroed workspace, so it reads workspace that this launch did not "
                "write, or clears it on another stream"}},
    Experiment{[](Conditions& conditions) { conditions.zeroed_guards.set(); },
               {"read-past-end",
                "it passes with zeros around the inputs, so it reads past the end of one"}},
    Experiment{[](Conditions& conditions) { conditions.poisoned_output = false; },
               {"dirty-output",
                "it passes with a zeroed output, so it adds to what the output held before"}},
};

const Cause kStale{"stale",
                   "its output depends on the inputs of the launch before, so it uses stale data "
                   "from that launch"};

// A race that fails half of its launches gets through one pair with a chance of a quarter.
bool makes_the_difference(const Rig& rig, const Variation& passing, const Variation& failing) {
  for (int pair = 0; pair < kAlternations; ++pair) {
    if (!rig.passes(passing) || rig.passes(failing)) return false;
  }
  return true;
}

// Launches, and moves on to another order of blocks and waves.
std::string next_hash(const Rig& rig, Variation& variation) {
  const Trial trial = rig.run(variation, 1);
  ++variation.conditions.schedule;
  return trial.ran() ? rig.judged(trial).hash() : "";
}

// Whether the output changes for a few launches after each change of inputs, in the same way every
// time, and then settles. A race would not do that.
bool lags_behind_inputs(const Rig& rig, Variation variation) {
  std::array<std::array<std::string, 4>, 5> seen;
  for (auto& hashes : seen) {
    variation.mirrored = !variation.mirrored;
    std::ranges::generate(hashes, [&] { return next_hash(rig, variation); });
    if (hashes[2] != hashes[3]) return false;
  }
  const auto lags = [](const auto& hashes) { return hashes[0] != hashes[3]; };
  return seen[1] == seen[3] && seen[2] == seen[4] && lags(seen[1]) && lags(seen[2]);
}

// Honest sums in another order may differ in their last bits, but not in the size of their error.
bool depends_on_order(const Rig& rig, Variation variation) {
  const bool same_bits_due = rig.kernel.repeatable || rig.judge.demands_exact(rig.claim);
  std::optional<Judgement> first;
  for (int order = 0; order < kOrdersTried; ++order, ++variation.conditions.schedule) {
    const Trial trial = rig.run(variation, 1);
    if (!trial.ran()) return true;
    const Judgement judgement = rig.judged(trial);
    if (!first) first = judgement;
    const double error = first->metrics.relative_error;
    if (same_bits_due ? judgement.hash() != first->hash()
                      : std::abs(judgement.metrics.relative_error - error) > error / 50)
      return true;
  }
  return false;
}

}  // namespace

Cause refine_by_experiment(const Rig& rig, const Trial& failed, const Judgement& judgement,
                           const Cause& from_values) {
  if (failed.variation.padded) return kStrideIgnored;
  if (judgement.metrics.outputs > kLargestExperiment) return from_values;
  Variation same = failed.variation;
  same.conditions.fresh_counters = false;
  Variation fresh = same;
  fresh.conditions.fresh_counters = true;
  if (failed.report.counters_left_set && makes_the_difference(rig, fresh, same)) {
    return {"counter-not-reset", "it passes only on freshly zeroed counters, and leaves them set"};
  }
  const bool reproducible = !rig.passes(fresh);
  if (reproducible && same.conditions.through_graph) {
    return {"wrong-stream",
            "it passes outside a graph, so some of its work is not on call.stream and was not "
            "captured"};
  }
  if (reproducible && (judgement.not_numbers > 0 || from_values.id.empty())) {
    for (const auto& [lift, cause] : kPoisonExperiments) {
      const bool never_written = from_values.id == "never-written" && cause.id != "wrong-stream";
      Variation lifted = fresh;
      lift(lifted.conditions);
      if (!never_written && makes_the_difference(rig, lifted, fresh)) return cause;
    }
  }
  if (!reproducible && lags_behind_inputs(rig, same)) return kStale;
  // Spilled columns race with the stores that belong there, but the spill is the cause.
  if (from_values.id == "misplaced-columns" || (reproducible && !depends_on_order(rig, fresh)))
    return from_values;
  return {"race",
          "a race: the same launch gives other outputs in another order of blocks and waves; "
          "--sanitize finds the line" +
              (from_values.id.empty() ? "" : ". This time, " + from_values.text)};
}

bool needs_earlier_launches(const Rig& rig, const Trial& failed) {
  Variation fresh = failed.variation;
  fresh.conditions.fresh_counters = true;
  const auto passes = [&](int times) {
    int passed = 0;
    for (int i = 0; i < times; ++i) passed += rig.passes(fresh) ? 1 : 0;
    return passed;
  };
  return std::ssize(failed.output) <= kLargestExperiment && passes(3) == 0 &&
         rig.subject.restart(rig.kernel) && passes(3) == 3;
}

Cause explain_variation(const Rig& rig, const Variation& variation) {
  if (lags_behind_inputs(rig, variation)) return kStale;
  return {"not-repeatable",
          "the result varies from run to run, within the bound; if that is intended, declare "
          "repeatable(false)"};
}

std::string describe_damage(const Damage& damage, std::int64_t columns) {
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
  const std::uint64_t word = damage.offset / 2;
  return strfmt("wrote past the end of c, first at row M + {}, column {}", word / columns,
                word % columns);
}

Cause explain_damage(const Trial& failed, const Cause& from_values) {
  const Damage& damage = failed.report.damage.front();
  if (failed.variation.padded) return kStrideIgnored;
  if (damage.place == Damage::Place::kInside)
    return {"input-written", "it writes to its input " + damage.buffer};
  if (from_values.id == "misplaced-columns") return from_values;
  return {"write-out-of-bounds",
          "a store to " + damage.buffer +
              " lacks its bounds check, or the buffer is declared too small"};
}

}  // namespace gemmgate
