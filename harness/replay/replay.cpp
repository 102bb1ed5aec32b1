#include "harness/replay/replay.hpp"

#include <algorithm>
#include <atomic>
#include <csignal>
#include <future>
#include <optional>
#include <utility>

#include "base/hash.hpp"
#include "base/interrupt.hpp"
#include "base/parallel.hpp"
#include "harness/diagnosis/diagnosis.hpp"

namespace gemmgate {
namespace {

// After this many, a configuration's other cases are skipped: it has failed, and each costs time.
constexpr int kMostHangs = 2;
constexpr int kMostCrashes = 20;

constexpr std::size_t kWorthOverlapping = 1 << 20;  // outputs

// Counts outputs that differ. Negation turns +0 into -0, so a mirrored launch gets leave for that.
GEMMGATE_VECTORIZED std::int64_t count_differing(const std::uint16_t* left,
                                                 const std::uint16_t* right, std::int64_t count,
                                                 bool zeros_equal) {
  const int zero = zeros_equal ? 0 : -1;
  std::int64_t differing = 0;
  for (std::int64_t i = 0; i < count; ++i)
    differing += left[i] != right[i] && ((left[i] | right[i]) & 0x7FFF) != zero ? 1 : 0;
  return differing;
}

std::int64_t count_differing(const Trial& left, const Trial& right) {
  std::atomic<std::int64_t> total = 0;
  parallel_ranges(left.output.size(), 1, [&](std::int64_t begin, std::int64_t end) {
    total += count_differing(&left.output[begin], &right.output[begin], end - begin,
                             right.variation.mirrored);
  });
  return total;
}

// The launches after a case's first. Each gets another order of blocks and waves.
std::vector<Variation> variations_of(const Rig& rig, Depth depth, std::uint64_t schedule) {
  std::vector<Variation> variations;
  const auto add = [&]() -> Variation& {
    return variations.emplace_back(Variation{{.schedule = ++schedule}});
  };
  if (depth >= Depth::kTwice) add().mirrored = true;
  if (depth < Depth::kFull) return variations;
  add();
  if (rig.kernel.stride_multiple > 0) add().padded = true;
  // The null stream cannot be captured.
  if (rig.subject.has_graphs() && !rig.kernel.default_stream) add().conditions.through_graph = true;
  return variations;
}

// The hash of each row at the largest M that the launcher does not decline; empty if it fails
// there. That case may be in another shard, or not chosen, so it is launched here.
std::vector<std::uint64_t> rows_of_largest_batch(const Rig& rig, const Judgement& own) {
  const std::int64_t largest = rig.kernel.m.at_most(rig.judge.vector().operands.shape.m);
  std::vector<std::int64_t> sizes = edge_sizes(rig.kernel.m);
  std::erase_if(sizes, [&](std::int64_t m) { return m >= largest; });
  for (sizes.push_back(largest); !sizes.empty() && sizes.back() > rig.m; sizes.pop_back()) {
    const Rig larger{rig.subject, rig.judge, rig.kernel, rig.claim, sizes.back()};
    const Trial trial = larger.run({}, 1);
    if (trial.report.outcome == Outcome::kDeclined) continue;
    const Judgement judgement = trial.ran() ? larger.judged(trial) : Judgement{};
    return judgement.passed() ? judgement.row_hashes : std::vector<std::uint64_t>{};
  }
  return own.row_hashes;
}

// A launcher that waits or allocates is not wrong, and its own error check may end the process
// while it is captured. The same ending in the replay is a fault, so the capture is tried alone.
bool refuses_capture(const Rig& rig, const Trial& trial) {
  const auto gave_up = [](const LaunchReport& report) {
    return report.outcome == Outcome::kCrashed && (report.exited || report.signal == SIGABRT);
  };
  if (!gave_up(trial.report)) return trial.report.outcome == Outcome::kNoGraph;
  Variation capture_alone = trial.variation;
  capture_alone.conditions.replays_graph = false;
  return gave_up(rig.run(capture_alone, 1).report);
}

}  // namespace

void Replay::use(const Judge& judge) {
  judge_ = &judge;
  subject_.use_weights(judge.vector().operands);
  for (auto& [name, history] : histories_) {
    history.diagnoses = 0;
    history.rows_at_largest_m.clear();
    history.largest_m_fails = false;
  }
}

Replayed Replay::run(const Case& each) {
  throw_if_interrupted();
  const Configuration& kernel = *each.kernel;
  History& history = histories_[kernel.name];
  CaseResult result{kernel.name, judge_->vector().info.id, each.m, Verdict::kSkip,
                    each.skip_reason};
  const Mishaps& mishaps = mishaps_of(result);
  if (mishaps.hangs >= kMostHangs)
    result.reason = strfmt("the configuration has hung {} times", kMostHangs);
  if (mishaps.crashes >= kMostCrashes)
    result.reason = strfmt("the configuration has crashed {} times", kMostCrashes);
  std::span<const std::uint16_t> output;
  if (result.reason.empty()) {
    Claim claim = claim_of(kernel, options_.exact_bits);
    if (claim.tolerance == 0) claim.tolerance = options_.tolerance;
    run_launches({subject_, *judge_, kernel, claim, each.m}, each, result, output);
    // Only after a failure, so that each failure stands on its own.
    if (result.verdict != Verdict::kSkip)
      history.needs_fresh_counters = result.verdict == Verdict::kFail;
    if (each.m == kernel.m.at_most(judge_->vector().operands.shape.m))
      history.largest_m_fails = result.verdict == Verdict::kFail;
  }
  return {std::move(result), output};
}

Replay::Mishaps& Replay::mishaps_of(const CaseResult& result) {
  History& history = histories_[result.kernel];
  return options_.is_known && options_.is_known(result) ? history.known : history.unknown;
}

void Replay::run_launches(const Rig& rig, const Case& each, CaseResult& result,
                          std::span<const std::uint16_t>& output) {
  History& history = histories_[rig.kernel.name];
  Variation plain;
  plain.conditions.schedule = hash_text(strfmt("{} {}", result.vector, each.m));
  plain.conditions.fresh_counters = history.needs_fresh_counters;
  const Trial first = rig.run(plain, 0);
  if (first.report.outcome == Outcome::kDeclined) {
    result.reason = "declined: " + first.report.message;
    return;
  }
  result.verdict = Verdict::kPass;
  result.launched = first.report.launched;
  std::ranges::sort(result.launched);
  result.launched.erase(std::ranges::unique(result.launched).begin(), result.launched.end());
  if (!first.ran()) {
    check_trial(rig, first, nullptr, result);
    return;
  }
  output = first.output;
  const std::vector<Variation> variations =
      variations_of(rig, each.depth, plain.conditions.schedule);
  // A GPU runs the second launch while the host judges the first.
  std::future<Trial> ahead;
  if (subject_.has_graphs() && !variations.empty() && output.size() >= kWorthOverlapping) {
    ahead = std::async(std::launch::async, [&] { return rig.run(variations.front(), 1); });
  }
  const Judgement judgement = rig.judged(first);
  std::optional<Trial> second = ahead.valid() ? std::optional(ahead.get()) : std::nullopt;
  record_judgement(result, judgement);
  result.output_hash = judgement.hash();
  if (!check_trial(rig, first, &judgement, result)) return;

  for (const Variation& variation : variations) {
    if (variation.conditions.through_graph && !history.graph_objection.empty()) {
      result.note = history.graph_objection;
      continue;
    }
    const Trial trial = second ? *std::exchange(second, std::nullopt) : rig.run(variation, 1);
    if (!check_follow_up(rig, trial, first, result)) return;
  }
  if (rig.kernel.batch_invariant) check_batch_invariance(rig, judgement, result);
}

bool Replay::check_follow_up(const Rig& rig, const Trial& trial, const Trial& first,
                             CaseResult& result) {
  const Variation& variation = trial.variation;
  const std::string& message = trial.report.message;
  if (variation.conditions.through_graph && refuses_capture(rig, trial)) {
    result.note = histories_[rig.kernel.name].graph_objection =
        "cannot be captured in a graph: " + message;
    return true;
  }
  if (variation.padded && trial.report.outcome == Outcome::kDeclined) {
    result.note = "declined padded rows: " + message;
    return true;
  }
  const std::int64_t differing = trial.ran() ? count_differing(first, trial) : 0;
  if (differing == 0) return check_trial(rig, trial, nullptr, result);

  const Judgement judgement = rig.judged(trial);
  if (!check_trial(rig, trial, &judgement, result)) return false;
  if (!rig.kernel.repeatable || variation.mirrored || variation.padded) return true;
  set_failure(
      result, "repeat",
      occasion_of(variation).prefix + strfmt("{} of {} changed when the launch was repeated",
                                             differing, counted(first.output.size(), "output")),
      explain_variation(rig, variation));
  return false;
}

// `judgement` is null when there is no output, or when it equals one that has passed.
bool Replay::check_trial(const Rig& rig, const Trial& trial, const Judgement* judgement,
                         CaseResult& result) {
  History& history = histories_[rig.kernel.name];
  const LaunchReport& report = trial.report;
  const bool wrong_values = judgement != nullptr && !judgement->passed();
  if (trial.ran() && !wrong_values && report.damage.empty() && report.findings.empty()) return true;
  // A diagnosis launches many times, and vectors with repeated rows are the large ones.
  const bool worth_it = !history.has_cause || rig.judge.vector().info.repeat_to == 0;
  const bool diagnose = wrong_values && worth_it && history.diagnoses++ < options_.diagnoses;
  record_failure(result, rig, trial, wrong_values ? judgement : nullptr, diagnose);
  const std::string& cause = result.failure.cause.id;
  history.has_cause = history.has_cause || !cause.empty();
  if (diagnose && cause != "race" && !std::exchange(history.tried_new_process, true) &&
      needs_earlier_launches(rig, trial)) {
    result.note =
        "fails a case that it passes in a new process, so its launcher may keep state from earlier "
        "shapes; to repeat that, leave out --vector and --m";
  }
  mishaps_of(result).hangs += report.outcome == Outcome::kHung ? 1 : 0;
  mishaps_of(result).crashes +=
      report.outcome == Outcome::kCrashed || report.outcome == Outcome::kDeadlocked ? 1 : 0;
  return false;
}

void Replay::check_batch_invariance(const Rig& rig, const Judgement& judgement,
                                    CaseResult& result) {
  History& history = histories_[rig.kernel.name];
  std::vector<std::uint64_t>& reference = history.rows_at_largest_m;
  if (reference.empty() && !history.largest_m_fails) {
    reference = rows_of_largest_batch(rig, judgement);
    history.largest_m_fails = reference.empty();
    if (reference.empty())
      result.note = "has rows that could not be compared across M, as it fails at the largest";
  }
  std::vector<std::int64_t> changed;
  for (std::size_t row = 0; row < std::min(reference.size(), judgement.row_hashes.size()); ++row) {
    if (reference[row] != judgement.row_hashes[row]) changed.push_back(row);
  }
  if (changed.empty()) return;
  result.failure.where = "rows " + as_ranges(changed);
  set_failure(
      result, "batch",
      strfmt("{} of {} other bits than at M = {}", changed.size(),
             counted(rig.m, "row") + (changed.size() == 1 ? " has" : " have"), reference.size()),
      {"batch-variant",
       "a row's bits depend on its batch, although batch_invariant() is declared"});
}

}  // namespace gemmgate
