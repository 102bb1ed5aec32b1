#include "harness/replay/launches.hpp"

#include <atomic>
#include <csignal>
#include <future>
#include <utility>

#include "base/hash.hpp"
#include "base/parallel.hpp"
#include "base/text.hpp"

namespace gemmgate {
namespace {

constexpr std::size_t kOutputsWorthOverlapping = 1 << 20;

GEMMGATE_VECTORIZED std::int64_t count_differing(const std::uint16_t* left,
                                                 const std::uint16_t* right, std::int64_t count,
                                                 bool zeros_equal) {
  const int zero = zeros_equal ? 0 : -1;
  std::int64_t differing = 0;
  for (std::int64_t i = 0; i < count; ++i)
    differing += left[i] != right[i] && ((left[i] | right[i]) & 0x7FFF) != zero ? 1 : 0;
  return differing;
}

// Negating the inputs turns +0 into -0, so the two count as equal after a mirrored launch.
std::int64_t count_differing(const Trial& first, const Trial& later) {
  std::atomic<std::int64_t> total = 0;
  parallel_ranges(first.output.size(), 1, [&](std::int64_t begin, std::int64_t end) {
    total += count_differing(&first.output[begin], &later.output[begin], end - begin,
                             later.variation.mirrored);
  });
  return total;
}

// The launches after a case's first. On the emulator, each gets another order of blocks and waves.
std::vector<Variation> later_variations(const CaseContext& context, Depth depth,
                                        std::uint64_t schedule) {
  std::vector<Variation> variations;
  const auto add = [&]() -> Variation& {
    return variations.emplace_back(Variation{{.schedule = ++schedule}});
  };
  if (depth >= Depth::kTwice) add().mirrored = true;
  if (depth < Depth::kFull) return variations;
  add();  // a plain repeat
  if (context.kernel.stride_multiple > 0) add().padded = true;
  // The null stream cannot be captured.
  if (context.subject.abilities().graphs && !context.kernel.default_stream)
    add().conditions.through_graph = true;
  return variations;
}

// A launcher that waits or allocates cannot be captured. That is no fault, but its own error check
// may then end the process. The same ending in the replay is a fault, so the capture is tried
// alone.
bool refuses_capture(const CaseContext& context, const Trial& trial) {
  const auto gave_up = [](const LaunchReport& report) {
    return report.outcome == Outcome::kCrashed && (report.exited || report.signal == SIGABRT);
  };
  if (!gave_up(trial.report)) return trial.report.outcome == Outcome::kNoGraph;
  Variation capture_alone = trial.variation;
  capture_alone.conditions.replays_graph = false;
  return gave_up(context.run(capture_alone).report);
}

std::optional<FailedLaunch> check_trial(const CaseContext& context, const Trial& trial,
                                        const Judgement* judgement) {
  const std::optional<FailedCheck> failed =
      check_launch(trial.variation.kind(), trial.report, judgement,
                   context.judge.vector().operands.shape.n, context.words());
  if (!failed) return std::nullopt;
  FailedLaunch failure{*failed, trial};
  if (judgement != nullptr && !judgement->passed()) failure.wrong_values = *judgement;
  return failure;
}

// An output that equals the first, which has passed, needs no judging.
std::optional<FailedLaunch> check_later_trial(const CaseContext& context, const Trial& first,
                                              const Trial& trial) {
  const std::int64_t differing = trial.ran() ? count_differing(first, trial) : 0;
  if (differing == 0) return check_trial(context, trial, nullptr);
  const Judgement judgement = context.judged(trial);
  if (std::optional<FailedLaunch> failure = check_trial(context, trial, &judgement)) return failure;

  const Variation& variation = trial.variation;
  const bool same_inputs = !variation.mirrored && !variation.padded;
  if (!same_inputs || !context.kernel.repeatable) return std::nullopt;
  return FailedLaunch{failed_repeat(variation.kind(), differing, first.output.size()), trial};
}

// `ahead` is the trial of the first variation, if that has run already.
void run_later_launches(const CaseContext& context, const std::vector<Variation>& variations,
                        std::optional<Trial> ahead, LaunchHistory& history,
                        CaseLaunches& launches) {
  for (const Variation& variation : variations) {
    const bool through_graph = variation.conditions.through_graph;
    if (through_graph && !history.graph_objection.empty()) {
      launches.note = history.graph_objection;
      continue;
    }
    const Trial trial = ahead ? *std::exchange(ahead, std::nullopt) : context.run(variation);
    if (through_graph && refuses_capture(context, trial)) {
      history.graph_objection = "cannot be captured in a graph: " + trial.report.message;
      launches.note = history.graph_objection;
    } else if (variation.padded && trial.report.outcome == Outcome::kDeclined) {
      launches.note = "declined padded rows: " + trial.report.message;
    } else {
      launches.failure = check_later_trial(context, launches.first, trial);
      if (launches.failure) return;
    }
  }
}

}  // namespace

CaseLaunches launch_case(const CaseContext& context, Depth depth, LaunchHistory& history) {
  const Conditions conditions{
      .fresh_counters = history.needs_fresh_counters,
      .schedule = hash_text(strfmt("{} {}", context.judge.vector().info.id, context.m))};
  CaseLaunches launches{context.run({conditions}, kFirstOutput)};
  const Trial& first = launches.first;
  if (first.report.outcome == Outcome::kDeclined) return launches;
  if (!first.ran()) {
    launches.failure = check_trial(context, first, nullptr);
    return launches;
  }

  const std::vector<Variation> variations = later_variations(context, depth, conditions.schedule);
  // A GPU runs the second launch while the host judges the first.
  std::future<Trial> running;
  if (context.subject.abilities().runs_beside_judge && !variations.empty() &&
      first.output.size() >= kOutputsWorthOverlapping)
    running = std::async(std::launch::async, [&] { return context.run(variations.front()); });
  launches.judgement = context.judged(first);
  const std::optional<Trial> ahead = running.valid() ? std::optional(running.get()) : std::nullopt;

  launches.failure = check_trial(context, first, &*launches.judgement);
  if (!launches.failure) run_later_launches(context, variations, ahead, history, launches);
  return launches;
}

}  // namespace gemmgate
