#include "workflows/selftest.hpp"

#include <algorithm>
#include <atomic>
#include <future>
#include <mutex>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "generators/suite.hpp"
#include "kernels/faults/catalog.hpp"
#include "reports/progress.hpp"
#include "reports/summary.hpp"
#include "reports/tables.hpp"
#include "workflows/usual_check.hpp"

namespace gemmgate {
namespace {

using faults::Planted;

constexpr int kMostExaminers = 8;
constexpr double kHangSeconds = 5;
constexpr double kSmallProducts = 2e6;

// What else is true of a fault, and may be all that one case can show. Any other name is wrong.
constexpr std::pair<std::string_view, CauseId> kAlsoTrue[] = {
    {"tails/k-slab-overrun", CauseId::kReadPastEnd},
    {"tails/columns-wrap", CauseId::kRace},  // with the stores that belong there
    {"tails/columns-wrap", CauseId::kNotRepeatable},
    {"split-k/clear-races-with-adds", CauseId::kMissingK},  // a GPU loses the same split each run
    {"order/no-barrier-before-read", CauseId::kNotRepeatable},
    {"order/no-barrier-before-write", CauseId::kNotRepeatable},
};

// The catalogue is built into the plug-in too, so it holds the names of causes.
CauseId true_cause(const Planted& planted) {
  return planted.cause.empty() ? CauseId::kNone : value_named<CauseId>(planted.cause).value();
}

// What the gate made of one configuration.
struct Examination {
  const Configuration* kernel = nullptr;
  const Planted* planted = nullptr;  ///< null for a correct kernel
  std::string obstacle;              ///< why it did not run
  Run run;
  bool caught_usually = false;
};

// Empty if the fault can show on this subject.
std::string obstacle_to(const Planted& planted, const SubjectInfo& subject, bool huge) {
  if ((planted.shows & faults::kNeedsHugeOutput) != 0 && !huge) return "not run: needs --huge";
  if ((planted.shows & (subject.is_emulator ? faults::kOnEmulator : faults::kOnGpu)) != 0)
    return "";
  return subject.is_emulator ? "not run: needs a GPU" : "not run: needs the emulator";
}

// Gates configurations one after the other, with workers of its own.
class Examiner {
 public:
  Examiner(const Installation& installation, const SelftestOptions& options,
           const VectorSource& file)
      : installation_(installation), options_(options), file_(file) {}

  void examine(Examination& each) {
    const unsigned shows = each.planted != nullptr ? each.planted->shows : 0;
    const bool huge = (shows & faults::kNeedsHugeOutput) != 0;
    VectorSource source = huge && file_.vectors.empty() ? vectors_from(load_suite("huge")) : file_;
    const bool has_vectors = !source.vectors.empty();
    std::erase_if(source.vectors, [&](const VectorInfo& vector) {
      return !each.kernel->takes_formats(vector.problem);
    });
    Subject& gated =
        subject((shows & faults::kNeedsSanitizer) != 0,
                each.planted != nullptr && true_cause(*each.planted) == CauseId::kHang);
    GatePlan plan = has_vectors ? plan_gate_on(&gated, {*each.kernel}, source, options_.selection.m)
                                : plan_gate(&gated, {*each.kernel}, options_.selection);
    const bool may_stop_early = each.planted != nullptr && !has_vectors && !options_.full;
    each.run = may_stop_early ? gate_small_vectors_first(gated, plan) : gate(gated, plan);
    if (each.planted != nullptr)
      each.caught_usually = usual_check_fails(subject(false, false), *each.kernel);
  }

 private:
  Run gate(Subject& gated, const GatePlan& plan) const {
    Run run = run_gate(gated, plan, {.selection = options_.selection, .show_progress = false});
    if (!run.stopped.empty()) throw Error(run.stopped);
    return run;
  }

  // The large vectors take most of the time, and a fault that has failed is caught either way.
  Run gate_small_vectors_first(Subject& gated, GatePlan& plan) const {
    const std::vector<VectorInfo> all = plan.source.vectors;
    std::erase_if(plan.source.vectors, [](const VectorInfo& vector) {
      return with_size(vector.problem.shape, &Shape::m, vector.rows()).products() > kSmallProducts;
    });
    if (!plan.source.vectors.empty()) {
      Run run = gate(gated, plan);
      if (std::ranges::count(run.results, Verdict::kFail, &CaseResult::verdict) > 0) return run;
    }
    plan.source.vectors = all;
    return gate(gated, plan);
  }

  // The wait for a kernel that is known to hang is cut short, which changes nothing but the time.
  Subject& subject(bool sanitize, bool impatient) {
    std::unique_ptr<PluginSubject>& kept = subjects_[{sanitize, impatient}];
    PluginChoice choice = options_.plugin;
    if (sanitize) choice = {.sanitize = true, .emulated_gpu = choice.emulated_gpu};
    if (impatient && choice.timeout_seconds == 0) choice.timeout_seconds = kHangSeconds;
    if (kept == nullptr) kept = installation_.open(choice, "faults");
    return *kept;
  }

  const Installation& installation_;
  const SelftestOptions& options_;
  const VectorSource& file_;
  std::map<std::pair<bool, bool>, std::unique_ptr<PluginSubject>> subjects_;
};

class Score {
 public:
  void add(const Examination& each, bool verbose) {
    if (!each.obstacle.empty()) {
      table_.rows.push_back({each.kernel->name, each.obstacle});
      return;
    }
    const Summary summary = summarize(each.run);
    const std::vector<const CaseResult*>& failures = summary.kernels[0].failures;
    if (each.planted == nullptr) {
      controls_ += summary.verdict.tally.ran() > 0 ? 1 : 0;
      false_alarms_ += failures.empty() ? 0 : 1;
      if (!failures.empty())
        details_ +=
            strfmt("FALSE ALARM {}: {}\n", summary.title_of(*failures[0]), failures[0]->reason);
      return;
    }
    ++faults_;
    caught_usually_ += each.caught_usually ? 1 : 0;
    const std::string usually = each.caught_usually ? "caught" : "missed";
    if (failures.empty()) {
      table_.rows.push_back({each.kernel->name,
                             summary.verdict.tally.ran() == 0
                                 ? "MISSED: no " + each.kernel->weights + " vector fits"
                                 : "MISSED",
                             "", usually});
      return;
    }
    ++caught_;
    const CaseResult& first = *summary.kernels[0].most_telling;
    table_.rows.push_back(
        {each.kernel->name,
         strfmt("{} on {}", name_of(first.failure.check), summary.vector_of(first).pattern),
         score_cause(*each.planted, summary), usually});
    if (verbose)
      details_ +=
          strfmt("{}: {}\n    {}  {}\n    {}\n", each.kernel->name, each.planted->description,
                 summary.title_of(first), first.reason, first.failure.cause.text);
  }

  SelftestResult result(const SubjectInfo& subject) const {
    if (faults_ + controls_ == 0) fail("no case ran: the selected faults cannot show here");
    std::string text = strfmt("{}\n\n{}\n{}", subject_line(subject), table_.text(), details_);
    text += strfmt(
        "caught {} of {} planted faults; a relative-L2 gate at 5e-3 on Gaussian inputs catches "
        "{}\n",
        caught_, faults_, caught_usually_);
    text += strfmt("named the cause of {} of {} rightly, and of {} wrongly\n", named_rightly_,
                   with_cause_, named_wrongly_);
    text += strfmt("{} on {}\n", counted(false_alarms_, "false alarm"),
                   counted(controls_, "correct kernel"));
    return {text, caught_ == faults_ && named_wrongly_ == 0 && false_alarms_ == 0};
  }

 private:
  // Right means that it is the cause that most failures agree on. A wrong name in any one case
  // counts as wrong.
  std::string score_cause(const Planted& planted, const Summary& summary) {
    const KernelSummary& entry = summary.kernels[0];
    const CauseId leading = entry.most_telling->failure.cause.id;
    const CauseId truth = true_cause(planted);
    if (truth == CauseId::kNone) return std::string(name_of(leading));  // the sanitizer's finding
    ++with_cause_;
    for (const CaseResult* failure : entry.failures) {
      const Cause& cause = failure->failure.cause;
      if (!cause.is_named() || cause.id == truth ||
          std::ranges::count(kAlsoTrue, std::pair(planted.name, cause.id)) > 0)
        continue;
      ++named_wrongly_;
      details_ += strfmt("WRONG CAUSE {}: {}\n", summary.title_of(*failure), cause.text);
      return strfmt("WRONG: {}", name_of(cause.id));
    }
    named_rightly_ += leading == truth ? 1 : 0;
    return std::string(leading == CauseId::kNone ? "none" : name_of(leading));
  }

  Table table_{{"planted fault", "caught by", "cause named", "L2 gate"}};
  std::string details_;
  int faults_ = 0, caught_ = 0, caught_usually_ = 0;
  int with_cause_ = 0, named_rightly_ = 0, named_wrongly_ = 0;
  int controls_ = 0, false_alarms_ = 0;
};

}  // namespace

SelftestResult run_selftest(const Installation& installation, const SelftestOptions& options) {
  const SubjectInfo subject = installation.open(options.plugin, "faults")->info();
  const std::vector<Configuration> kernels =
      select_configurations(subject, options.selection.filters);
  std::vector<Examination> examinations;
  for (const Configuration& kernel : kernels) {
    const auto* const planted = std::ranges::find(faults::kCatalog, kernel.name, &Planted::name);
    examinations.push_back(
        planted == std::end(faults::kCatalog)
            ? Examination{&kernel}
            : Examination{&kernel, planted, obstacle_to(*planted, subject, options.huge)});
  }

  const VectorSource file = options.selection.vector_file.empty()
                                ? VectorSource{}
                                : plan_gate(nullptr, {}, options.selection).source;
  std::mutex mutex;
  // One fault keeps one core busy, so several run side by side. A file is read by one thread only.
  Progress progress("selftest", examinations.size());
  std::atomic<std::size_t> next = 0;
  std::vector<std::future<void>> examiners(
      options.selection.vector_file.empty() ? std::min(thread_count(), kMostExaminers) : 1);
  for (std::future<void>& running : examiners) {
    running = std::async(std::launch::async, [&] {
      Examiner examiner(installation, options, file);
      for (std::size_t index = next++; index < examinations.size(); index = next++) {
        if (examinations[index].obstacle.empty()) examiner.examine(examinations[index]);
        const std::lock_guard lock(mutex);
        progress.advance(1, examinations[index].kernel->name);
      }
    });
  }
  for (std::future<void>& running : examiners) running.get();

  Score score;
  for (const Examination& each : examinations) score.add(each, options.verbose);
  return score.result(subject);
}

}  // namespace gemmgate
