#include "harness/replay/launches.hpp"

#include <atomic>
#include <csignal>
#include <utility>

#include "base/hash.hpp"
#include "base/parallel.hpp"
#include "base/text.hpp"
#include "harness/replay/later_launches.hpp"
#include "harness/replay/notes.hpp"
#include "harness/replay/unwritten_reads.hpp"
#include "harness/verdict/hazards.hpp"

namespace gemmgate {
namespace {

// How many later launches are queued behind the one that is being checked. Each takes a slot, as do
// that one, the first of its case, and two of the next case.
constexpr std::size_t kLaunchesAhead = 2;
static_assert(kLaunchesAhead + 4 <= kSlots);

template <class Word>
GEMMGATE_VECTORIZED std::int64_t count_differing(const Word* left, const Word* right,
                                                 std::int64_t count, bool zeros_equal) {
  const Word telling = static_cast<Word>(-1) >> (zeros_equal ? 1 : 0);  // but for the sign, or all
  std::int64_t differing = 0;
  for (std::int64_t i = 0; i < count; ++i)
    differing += left[i] != right[i] && ((left[i] | right[i]) & telling) != 0 ? 1 : 0;
  return differing;
}

// Negating the inputs turns +0 into -0, so the two count as equal after a mirrored launch.
std::int64_t count_differing(const Trial& first, const Trial& later) {
  std::atomic<std::int64_t> total = 0;
  parallel_ranges(first.output.size(), 1, [&](std::int64_t begin, std::int64_t end) {
    total += first.output.visit([&]<class Word>(const Word* words) {
      return count_differing(words + begin, later.output.data<Word>() + begin, end - begin,
                             later.variation.mirrored);
    });
  });
  return total;
}

// A launcher that waits or allocates cannot be captured. That is no fault, but the error that it
// gets may then make it exit or abort. The same in the replay is a fault, so the capture is tried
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

// A GPU's driver refuses a two-dimensional copy or memset of rows with unmapped pages between them.
bool may_have_met_unmapped_pages(const CaseContext& context, const Trial& trial) {
  return trial.variation.placement == Placement::Kind::kFarRows &&
         !trial.variation.conditions.maps_between_rows && context.subject.info().on_gpu() &&
         trial.report.outcome == Outcome::kThrew;
}

Conditions first_conditions(const CaseContext& context, Depth depth, bool fresh_counters) {
  return {.brief = depth != Depth::kExhaustive,
          .fresh_counters = fresh_counters,
          .schedule = hash_text(strfmt("{} {}", context.judge.vector().info.id, context.m))};
}

// The few exhaustive cases change processes and weights between launches, so there each one waits.
bool can_run_ahead(Depth depth) { return depth == Depth::kTwice || depth == Depth::kFull; }

class CaseLauncher {
 public:
  CaseLauncher(const CaseContext& context, LaunchHistory& history, int path = 0,
               const Case* next = nullptr)
      : context_(context), history_(history), queue_(history.queue), path_(path), next_(next) {}

  CaseLaunches run(const Conditions& conditions, Depth depth) {
    runs_ahead_ = context_.subject.abilities().queues_launches && !history_.expects_failures &&
                  can_run_ahead(depth);
    if (queue_.empty()) begin(context_, conditions, depth);
    result_.first = take(/*keep_outputs=*/false);
    const Trial& first = result_.first;
    if (first.ran()) {
      if (depth == Depth::kExhaustive) note_untried_promises(context_, result_.note);
      std::vector<LaterLaunch> later = later_launches(context_, depth, first);
      runs_ahead_ ? check_while_running_ahead(std::move(later)) : check_in_turn(later);
    } else if (first.report.outcome != Outcome::kDeclined) {
      result_.failure = check({}, first, nullptr);
    }
    if (result_.failure || !first.ran()) drop_queued();
    if (const std::optional<Finding>& read = unwritten_reads_.first_harmless()) {
      result_.hazards.push_back(make_hazard(
          HazardId::kUnwrittenRead, read->message + "; its value reaches no output", words()));
    }
    return std::move(result_);
  }

 private:
  const Vocabulary& words() const { return context_.words(); }

  CaptureRefusals::Route route() const {
    return {.path = path_,
            .launched = result_.first.report.launched,
            .shape = with_size(context_.judge.vector().operands.shape, &Shape::m, context_.m)};
  }

  std::optional<std::string> earlier_refusal(const LaterLaunch& later) const {
    if (!later.variation.conditions.through_graph) return std::nullopt;
    return history_.capture_refusals.reason_against(route());
  }

  void begin(const CaseContext& context, const Conditions& conditions, Depth depth) {
    const bool is_repeated = runs_ahead_ && depth == Depth::kFull;
    queue_.add_first(context, {conditions}, is_repeated ? OutputRole::kFirst : OutputRole::kAlone);
    if (!runs_ahead_) return;
    const LaterLaunch second = later_launches(context, Depth::kTwice, {{conditions}}).front();
    queue_.add_later(context, second.variation, OutputRole::kAlone);
  }

  // Keeps the device busy while the last launches of this case are checked.
  void begin_next_case() {
    const Case* next = std::exchange(next_, nullptr);
    if (next == nullptr || !can_run_ahead(next->depth)) return;
    CaseContext context = context_;
    context.m = next->m;
    begin(context, first_conditions(context, next->depth, /*fresh_counters=*/false), next->depth);
  }

  void queue(const LaterLaunch& later) {
    const bool is_alike = runs_ahead_ && later.variation.keeps_output_order();
    queue_.add_later(context_, later.variation,
                     is_alike ? OutputRole::kLikeFirst : OutputRole::kAlone);
  }

  Trial take(bool keep_outputs = true) {
    Trial trial = queue_.take(context_);
    result_.launched.insert(trial.report.launched.begin(), trial.report.launched.end());
    unwritten_reads_.drop_harmless(context_, trial, keep_outputs);
    return trial;
  }

  // A launch that follows a failed one says nothing.
  void drop_queued() { queue_.drop(context_.subject); }

  void check_first() {
    result_.judgement = context_.judged(result_.first);
    result_.failure = check({}, result_.first, &*result_.judgement);
  }

  void check_in_turn(const std::vector<LaterLaunch>& later) {
    check_first();
    for (auto each = later.begin(); each != later.end() && !result_.failure; ++each) {
      if (const std::optional<std::string> reason = earlier_refusal(*each)) {
        add_note(result_.note, *reason);
      } else if (!history_.hazards.contains(each->hazard)) {
        queue(*each);
        conclude(*each, take());
      }
    }
  }

  // The first of `later` is queued already. None is a hazard, and only the last may be a graph.
  void check_while_running_ahead(std::vector<LaterLaunch> later) {
    const std::optional<std::string> refusal = earlier_refusal(later.back());
    if (refusal) later.pop_back();
    std::size_t queued = 1;
    const auto queue_until = [&](std::size_t end) {
      for (; queued < std::min(end, later.size()); ++queued) queue(later[queued]);
      if (queued == later.size()) begin_next_case();
    };
    queue_until(kLaunchesAhead);
    check_first();
    for (std::size_t i = 0; i < later.size() && !result_.failure; ++i) {
      queue_until(i + 1 + kLaunchesAhead);
      conclude(later[i], take());
    }
    if (refusal && !result_.failure) add_note(result_.note, *refusal);
  }

  // Makes a note, a hazard or a failure of a later launch, or nothing if it has passed.
  void conclude(const LaterLaunch& later, const Trial& trial) {
    if (may_have_met_unmapped_pages(context_, trial)) {
      LaterLaunch again = later;
      again.variation.conditions.maps_between_rows = true;
      queue(again);
      return conclude(again, take());
    }
    if (was_not_made(later, trial)) return;
    std::optional<FailedLaunch> failure = check_later(later, trial);
    if (!failure && !trial.second_output.empty()) failure = check_later(later, trial.second_call());
    if (!failure) return;

    drop_queued();
    if (later.hazard != HazardId::kNone) {
      result_.hazards.push_back(
          make_hazard(later.hazard, failure->failed.reason + "; " + later.cause.text, words()));
      history_.hazards.insert(later.hazard);
      if (!trial.variation.conditions.in_spare_process) {
        context_.subject.restart(context_.kernel);
      } else if (trial.ran()) {
        context_.subject.restart_spare(context_.kernel);
      }
      return;
    }
    // Bits that vary from launch to launch would do so under any condition.
    if (failure->failed.check != Check::kRepeat)
      failure->cause = confirmed_cause(context_, later, failure->trial);
    // Two calls that disturb each other may leave the launcher's own state broken for good.
    if (trial.variation.conditions.second_call != SecondCall::kNone)
      context_.subject.restart(context_.kernel);
    result_.failure = std::move(failure);
  }

  // Whether the subject or the launcher has turned the condition down. The case's note says so.
  bool was_not_made(const LaterLaunch& later, const Trial& trial) {
    const LaunchReport& report = trial.report;
    const bool lost_graph = trial.variation.conditions.through_graph && !trial.ran();
    if (lost_graph) drop_queued();
    if (lost_graph && refuses_capture(context_, trial)) {
      const std::string reason = "cannot be captured in a graph: " + report.message;
      history_.capture_refusals.add(route(), reason);
      add_note(result_.note, reason);
      context_.subject.restart(context_.kernel);  // its launcher believes that the work has run
    } else if (report.outcome == Outcome::kNotPossible) {
      add_note(result_.note, strfmt("was not tried with {}: {}", later.condition, report.message));
    } else if (report.outcome == Outcome::kDeclined && later.may_be_declined) {
      add_note(result_.note, strfmt("declined {}: {}", later.condition, report.message));
    } else {
      return false;
    }
    return true;
  }

  std::optional<FailedLaunch> check(const LaunchKind& kind, const Trial& trial,
                                    const Judgement* judgement) const {
    const std::optional<FailedCheck> failed = check_launch(
        kind, trial.report, judgement,
        {context_.judge.vector().operands.shape.n, context_.claim.output->bytes()}, words());
    if (!failed) return std::nullopt;
    FailedLaunch failure{*failed, trial};
    if (judgement != nullptr && !judgement->passed()) failure.wrong_values = *judgement;
    return failure;
  }

  // An output that equals the first, which has passed, needs no judging.
  std::optional<FailedLaunch> check_later(const LaterLaunch& later, const Trial& trial) const {
    const LaunchKind kind = later.kind();
    const std::int64_t differing = trial.output.empty() ? 0 : count_differing(result_.first, trial);
    if (differing == 0) return check(kind, trial, nullptr);
    const Judgement judgement = context_.judged(trial);
    if (std::optional<FailedLaunch> failure = check(kind, trial, &judgement)) return failure;
    if (!later.repeats_first || trial.variation.mirrored || !context_.kernel.repeatable)
      return std::nullopt;
    return FailedLaunch{failed_repeat(kind, differing, trial.output.size()), trial};
  }

  const CaseContext& context_;
  LaunchHistory& history_;
  LaunchQueue& queue_;
  int path_;
  const Case* next_;
  UnwrittenReads unwritten_reads_;
  CaseLaunches result_;
  bool runs_ahead_ = false;  // the device runs the next launch while the host checks the last
};

}  // namespace

CaseLaunches launch_case(const CaseContext& context, const Case& each, const Case* next,
                         LaunchHistory& history) {
  return CaseLauncher(context, history, each.path, next)
      .run(first_conditions(context, each.depth, history.needs_fresh_counters), each.depth);
}

CaseLaunches launch_case_apart(const CaseContext& context) {
  LaunchHistory none;
  Conditions conditions = first_conditions(context, Depth::kOnce, /*fresh_counters=*/true);
  conditions.in_spare_process = context.subject.abilities().spare_process;
  CaseLaunches launches = CaseLauncher(context, none).run(conditions, Depth::kOnce);
  if (launches.first.report.outcome != Outcome::kNotPossible) return launches;
  conditions.in_spare_process = false;
  return CaseLauncher(context, none).run(conditions, Depth::kOnce);
}

}  // namespace gemmgate
