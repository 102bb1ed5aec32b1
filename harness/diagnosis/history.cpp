// Failures that depend on earlier launches.
#include <algorithm>

#include "base/text.hpp"
#include "harness/diagnosis/experiments.hpp"

namespace gemmgate {
namespace {

constexpr std::string_view kHowToRepeat = "; to repeat that, leave out --vector and --m";

// The operands whose bytes can change where they lie, with no change in the output. Empty if that
// is true of them all, as when the output is never written.
std::vector<std::string> find_ignored_operands(Lab& lab, const Conditions& conditions) {
  Operands operands = lab.operands();
  const auto launch = [&] { return OutputWords(lab.launch_with(operands, conditions)); };
  const OutputWords usual = launch();
  std::vector<std::string> ignored;
  bool reads_some = false;
  for (const Operand operand : kOperands) {
    const auto flip_bits = [&] {
      for (std::uint8_t& byte : operands[operand]) byte ^= 1;
    };
    // A kernel need not fold, and so need not read w_ref. A changed routing would be none.
    if (operands[operand].empty() || operand == Operand::kWRef || is_routing(operand)) continue;
    flip_bits();
    if (launch() == usual) {
      ignored.emplace_back(name_of(operand));
    } else {
      reads_some = true;
    }
    flip_bits();
  }
  return reads_some ? ignored : std::vector<std::string>{};
}

// `cure` says where the launch passes.
Cause find_cached_operand(Lab& lab, const Conditions& conditions, std::string_view cure) {
  const std::vector<std::string> ignored = find_ignored_operands(lab, conditions);
  if (ignored.empty()) return {};
  return {CauseId::kCachedOperand,
          strfmt("it passes {}, and ignores new bytes in {} at the old address, so it keeps a "
                 "copy from an earlier launch{}",
                 cure, join(ignored, " or "), kHowToRepeat)};
}

// How a launch that always fails here does in a new process.
enum class NewProcess { kFails, kPassesOnce, kPasses };

NewProcess try_new_processes(Lab& lab, const Variation& failing) {
  constexpr int kProcesses = 2;
  std::optional<Variation> fresh;
  for (int process = 0; process < kProcesses; ++process) {
    fresh = lab.in_new_process(failing);
    if (!fresh) return NewProcess::kFails;
    if (lab.passes(*fresh)) continue;
    // A spare process that could not start says nothing. The usual one is started again instead.
    const bool lost_spare =
        fresh->conditions.in_spare_process && !lab.context().subject.abilities().spare_process;
    return lost_spare ? try_new_processes(lab, failing) : NewProcess::kFails;
  }
  return lab.passes(*fresh) ? NewProcess::kPasses : NewProcess::kPassesOnce;
}

Cause find_trace_of(Lab& lab, const Variation& failing, std::int64_t other_m) {
  constexpr int kRounds = 3;
  // The output after a launch at the other M, after one with other inputs, and after itself.
  const auto observe = [&] {
    std::array<std::string, 3> hashes;
    for (const bool mirrored : {false, true}) {
      Variation before = failing;
      before.mirrored = mirrored;
      lab.launch_rows(other_m, before);
      hashes[mirrored ? 1 : 0] = lab.hash(failing);
    }
    hashes[2] = lab.hash(failing);
    return hashes;
  };
  const std::array first = observe();
  if (first[0] == first[1] && first[1] == first[2]) return {};
  for (int round = 1; round < kRounds; ++round) {
    if (observe() != first) return {};
  }
  if (first[0] != first[1]) {
    return {CauseId::kStale,
            strfmt("its output depends on the inputs of an earlier launch, at M = {}, so it uses "
                   "stale data that that one left{}",
                   other_m, kHowToRepeat)};
  }
  return {CauseId::kKeptState,
          strfmt("its output changes after a launch at M = {}, so its launcher keeps state from "
                 "one launch to the next{}",
                 other_m, kHowToRepeat)};
}

}  // namespace

// A race would not do the same after every change.
Cause find_stale_data(Lab& lab, const Variation& failing) {
  Variation variation = failing;
  variation.conditions.fresh_counters = false;  // the data may be kept among them
  std::array<std::array<std::string, 4>, 5> seen;
  const auto lags = [](const auto& hashes) { return hashes[0] != hashes[3]; };
  for (std::size_t change = 0; change < seen.size(); ++change) {
    variation.mirrored = !variation.mirrored;
    for (std::string& hash : seen[change]) {
      hash = lab.hash(variation);
      ++variation.conditions.schedule;
    }
    if (seen[change][2] != seen[change][3] || (change > 0 && !lags(seen[change]))) return {};
    // Or a fault in every second or fourth launch would keep in step with the changes.
    if (change == 2 && lab.hash(variation) != seen[change][3]) return {};
  }
  if (seen[1] != seen[3] || seen[2] != seen[4]) return {};
  return {CauseId::kStale,
          "its output depends on the inputs of the launch before, so it uses stale data from that "
          "launch"};
}

Cause find_kept_state(Lab& lab, const Variation& failing) {
  Variation moved = failing;
  moved.conditions.fresh_addresses = true;
  const bool cured_by_addresses = lab.passes(moved) && lab.passes(moved) && !lab.passes(failing);
  if (cured_by_addresses) {
    if (Cause cause = find_cached_operand(lab, failing.conditions, "at new addresses");
        cause.is_named())
      return cause;
  }
  if (Cause cause = find_leftovers(lab, failing); cause.is_named()) return cause;
  const NewProcess result = try_new_processes(lab, failing);
  if (result == NewProcess::kFails) return {};
  if (Cause cause = find_cached_operand(lab, failing.conditions, "in a new process");
      cause.is_named())
    return cause;
  if (result == NewProcess::kPassesOnce) {
    return {CauseId::kKeptState,
            "it passes in a new process, and fails when it is launched there again, so its "
            "launcher keeps state from one launch to the next"};
  }
  return {
      CauseId::kKeptState,
      strfmt("it passes in a new process{}, so its launcher keeps state from earlier launches{}",
             cured_by_addresses ? " and at new addresses" : "", kHowToRepeat)};
}

Cause find_failing_turn(Lab& lab, const Variation& failing) {
  constexpr int kProcesses = 5;
  std::uint64_t schedule = failing.conditions.schedule;
  std::array<bool, 4> first{};
  for (int process = 0; process < kProcesses; ++process) {
    std::optional<Variation> fresh = lab.in_new_process(failing);
    if (!fresh) return {};
    std::array<bool, 4> passed{};
    for (bool& each : passed) {
      fresh->conditions.schedule = ++schedule;
      each = lab.passes(*fresh);
    }
    if (process == 0) first = passed;
    if (passed != first || std::ranges::count(passed, passed[0]) == std::ssize(passed)) return {};
  }
  return {CauseId::kKeptState,
          strfmt("in each new process it is launch {} that fails, so its launcher keeps state from "
                 "one launch to the next",
                 std::ranges::find(first, false) - first.begin() + 1)};
}

Cause find_leftovers(Lab& lab, const Variation& failing) {
  const CaseContext& context = lab.context();
  const auto& rows = context.kernel.m;
  // Honest sums in another order would differ too.
  if (!context.kernel.repeatable && !context.judge.has_one_answer(context.claim)) return {};
  for (const std::int64_t other_m : {rows.at_least(context.m + 1), rows.at_least(1)}) {
    if (other_m == 0 || other_m == context.m) continue;
    if (Cause cause = find_trace_of(lab, failing, other_m); cause.is_named()) return cause;
  }
  return {};
}

}  // namespace gemmgate
