#include "workflows/gate.hpp"

#include <algorithm>
#include <mutex>
#include <set>
#include <thread>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/parallel.hpp"
#include "harness/verdict/known_failures.hpp"
#include "reports/progress.hpp"
#include "workflows/run_recorder.hpp"
#include "workflows/vector_feed.hpp"

namespace gemmgate {
namespace {

void require_common_format(const std::vector<Configuration>& kernels, const VectorSource& source) {
  const auto formats = [](const Problem& problem) {
    return strfmt("{} x {}{}{}", problem.activations->name, problem.weights->name,
                  problem.bias != nullptr ? strfmt(" + {} bias", problem.bias->name) : "",
                  problem.experts.any() ? " for " + problem.experts.describe_form() : "");
  };
  std::set<std::string> held;
  std::set<std::string> taken;
  for (const VectorInfo& vector : source.vectors) held.insert(formats(vector.problem));
  for (const Configuration& kernel : kernels) taken.insert(formats(kernel.problem({})));
  if (std::ranges::find_first_of(held, taken) != held.end()) return;
  fail("no case ran: the vectors are {} (activations x weights), and the configurations take {}",
       join({held.begin(), held.end()}), join({taken.begin(), taken.end()}));
}

// A failure without a cause may turn out to have that of a known failure.
bool is_surely_new_failure(const CaseResult& result, const std::vector<KnownFailure>& known) {
  const Failure& failure = result.failure;
  return result.verdict == Verdict::kFail && std::ranges::none_of(known, [&](KnownFailure entry) {
           if (!failure.cause.is_named()) entry.causes.clear();
           return covers_case(entry, result) &&
                  covers_failure(entry, failure.check, failure.cause.id);
         });
}

// By cost. A failure with only a few columns or k seldom shows its cause, so those wait a little.
double place_under_fail_fast(const VectorPlan& each) {
  constexpr std::int64_t kFewest = 16;
  constexpr double kCheapProducts = 1e6;
  const Shape shape = with_size(each.vector->problem.shape, &Shape::m, each.vector->rows());
  return std::max(shape.products(), std::min(shape.n, shape.k) < kFewest ? kCheapProducts : 0);
}

// As one GPU would have listed them.
void sort_by_vector(Run& run, const std::vector<VectorPlan>& plan) {
  std::map<std::string, std::size_t> places;
  for (const VectorPlan& each : plan) places.emplace(each.vector->id, places.size());
  std::ranges::stable_sort(run.results, {},
                           [&](const CaseResult& each) { return places[each.vector]; });
  std::ranges::sort(run.vectors, {}, [&](const VectorRecord& each) { return places[each.id]; });
}

// Replays a plan's vectors, with a thread for each device.
class PlanRunner {
 public:
  PlanRunner(const VectorSource& source, const std::vector<VectorPlan>& plan,
             const GateOptions& options, RunRecorder& recorder)
      : source_(source),
        plan_(plan),
        options_(options),
        recorder_(recorder),
        known_(entries_in_force(recorder.run())),
        progress_("gate", total_work(plan)) {}

  void run(Subject& first) {
    const auto shares = deal_vectors(plan_, 1 + options_.other_devices.size());
    const int threads = thread_count() / static_cast<int>(shares.size());
    const auto run_share = [&](Subject* subject, std::size_t index) {
      try {
        const ThreadLimit limit(threads);
        replay_vectors(*subject, shares[index]);
      } catch (...) {
        const std::scoped_lock lock(mutex_);
        if (!first_error_) first_error_ = std::current_exception();
      }
    };
    std::vector<std::jthread> others;
    for (std::size_t index = 1; index < shares.size(); ++index)
      others.emplace_back(run_share, options_.other_devices[index - 1], index);
    run_share(&first, 0);
    others.clear();
    if (shares.size() > 1) sort_by_vector(recorder_.run(), plan_);
    if (first_error_) std::rethrow_exception(first_error_);
  }

 private:
  static double total_work(const std::vector<VectorPlan>& plan) {
    double work = 0;
    for (const VectorPlan& each : plan) {
      for (const Case& planned : each.cases) work += work_of(planned, *each.vector);
    }
    return work;
  }

  void replay_vectors(Subject& subject, const std::vector<const VectorPlan*>& share) {
    std::vector<const VectorInfo*> vectors(share.size());
    std::ranges::transform(share, vectors.begin(), &VectorPlan::vector);
    Replay replay(subject, options_.selection.demands, known_);
    for_each_vector(subject.info(), source_, vectors, [&](std::size_t index, const Judge& judge) {
      if (share[index]->cases.empty()) return;
      {
        const std::scoped_lock lock(mutex_);
        recorder_.run().vectors.push_back(record_of(judge.vector()));
      }
      replay.use(judge);
      replay.run(share[index]->cases, [&](const Case& each, const CaseResult& result) {
        record(result, work_of(each, *vectors[index]));
      });
    });
  }

  // Throws if the run is to stop.
  void record(const CaseResult& result, double work) {
    const std::scoped_lock lock(mutex_);
    recorder_.add(result);
    if (first_error_) std::rethrow_exception(first_error_);
    if (options_.fail_fast && is_surely_new_failure(result, known_)) {
      recorder_.run().failed_fast = true;
      fail("it stopped at its first failure");
    }
    if (options_.show_progress) progress_.advance(work, result.kernel);
  }

  const VectorSource& source_;
  const std::vector<VectorPlan>& plan_;
  const GateOptions& options_;
  RunRecorder& recorder_;
  std::vector<KnownFailure> known_;
  Progress progress_;
  std::mutex mutex_;
  std::exception_ptr first_error_;
};

}  // namespace

Run run_gate(Subject& subject, const GatePlan& whole, const GateOptions& options) {
  const VectorSource& source = whole.source;
  RunRecorder recorder("gate", subject.info(), whole.kernels, source, options);
  recorder.run().surveys = whole.surveys();
  std::vector<VectorPlan> plan = whole.by_vector();
  // A launcher may choose other paths on another device, and shards would then not add up.
  recorder.run().id = as_hex(hash_text(strfmt("{} {}", recorder.run().id, count_cases(plan))));
  keep_shard(plan, options.shard);
  recorder.run().planned = count_cases(plan);
  // A file's other vectors are read too, because a damaged file must never pass.
  if (source.file.empty())
    std::erase_if(plan, [](const VectorPlan& each) { return each.cases.empty(); });

  // A broken kernel then fails at once. Any other run lists its cases in the order of the vectors.
  if (options.fail_fast) std::ranges::stable_sort(plan, {}, place_under_fail_fast);

  Run run = recorder.finish([&] { PlanRunner(source, plan, options, recorder).run(subject); });
  // What an unfinished run has not reached says nothing.
  if (subject.info().has_probes && run.stopped.empty()) run.coverage = subject.probed_code();
  return run;
}

Run run_gate(Subject& subject, const GateOptions& options) {
  const auto start = std::chrono::steady_clock::now();
  const GatePlan plan =
      plan_gate(&subject, select_configurations(subject.info(), options.selection.filters),
                options.selection);
  require_common_format(plan.kernels, plan.source);
  const std::chrono::duration<double> planning = std::chrono::steady_clock::now() - start;
  Run run = run_gate(subject, plan, options);
  run.seconds += planning.count();
  return run;
}

}  // namespace gemmgate
