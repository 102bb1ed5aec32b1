#include "workflows/gate.hpp"

#include <algorithm>
#include <future>
#include <set>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/memory.hpp"
#include "harness/verdict/known_failures.hpp"
#include "reports/progress.hpp"

namespace gemmgate {
namespace {

constexpr double kCheckpointSeconds = 5;

std::string id_of_run(const Run& run, const VectorSource& source, const GateOptions& options) {
  std::string text =
      strfmt("{} {} {} {} {} {}", run.gemmgate_version, run.command, run.subject.code_hashes(),
             run.exact_bits, run.tolerance, options.run_label);
  for (const Configuration& kernel : run.subject.configurations) text += "\n" + kernel.name;
  for (const VectorInfo& vector : source.vectors) text += "\n" + vector.id + vector.hash;
  if (run.strict) text += "\nstrict";
  text += matrix_unit_of(run.subject).name;
  for (const std::int64_t m : options.selection.m) text += strfmt("\n{}", m);
  return as_hex(hash_text(text));
}

std::string repeat_command(const CaseResult& result, const Run& run,
                           const std::string& subject_arguments) {
  std::string command = "gemmgate gate";
  if (!run.vector_file.empty()) command += " " + shell_quoted(run.vector_file);
  if (!subject_arguments.empty()) command += " " + subject_arguments;
  command += strfmt(" {} {} --m {}", shell_option("--filter", result.kernel),
                    shell_option("--vector", result.vector), result.m);
  return command + demand_arguments(run);
}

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

// A configuration's cases on a vector run in a mixed order, and are listed from the largest M down.
void sort_by_m(std::vector<CaseResult>& results) {
  for (auto first = results.begin(); first != results.end();) {
    const auto end = std::find_if(first, results.end(), [&](const CaseResult& result) {
      return result.kernel != first->kernel || result.vector != first->vector;
    });
    std::ranges::sort(first, end, std::greater<>(), &CaseResult::m);
    first = end;
  }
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

}  // namespace

std::string demand_arguments(const Run& run) {
  return (run.exact_bits < 24 ? strfmt(" --exact-bits {}", run.exact_bits) : "") +
         (run.tolerance > 0 ? strfmt(" --tolerance {}", run.tolerance) : "") +
         (run.strict ? " --strict" : "");
}

RunRecorder::RunRecorder(std::string command, const SubjectInfo& subject,
                         const std::vector<Configuration>& kernels, const VectorSource& source,
                         const GateOptions& options)
    : options_(options), next_checkpoint_(0) {
  run_.command = std::move(command);
  run_.started = utc_now();
  run_.shard = options.shard.index;
  run_.shards = options.shard.count;
  run_.subject = subject;
  run_.subject.configurations = kernels;
  run_.filters = options.selection.filters;
  run_.shapes = options.selection.shapes;
  run_.vector_file = source.file.string();
  run_.exact_bits = options.selection.demands.exact_bits;
  run_.tolerance = options.selection.demands.tolerance;
  run_.strict = options.selection.demands.strict;
  run_.known_failures = options.known_failures;
  run_.warnings = options.notes;
  run_.id = id_of_run(run_, source, options);
}

double RunRecorder::elapsed() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

void RunRecorder::add_vector(const VectorRecord& vector) {
  if (std::ranges::count(run_.vectors, vector.id, &VectorRecord::id) == 0)
    run_.vectors.push_back(vector);
}

void RunRecorder::add(CaseResult result) {
  if (result.verdict == Verdict::kFail && options_.subject_arguments)
    result.failure.repeat = repeat_command(result, run_, *options_.subject_arguments);
  const auto [place, is_new] = places_.try_emplace(result.id(), run_.results.size());
  if (is_new) {
    run_.results.push_back(std::move(result));
  } else if (result.verdict == Verdict::kFail &&
             run_.results[place->second].verdict != Verdict::kFail) {
    run_.results[place->second] = std::move(result);
  }
  if (!options_.checkpoint || elapsed() < next_checkpoint_) return;
  run_.seconds = elapsed();
  run_.stopped = "the run had not ended";
  mark_known_failures(run_);
  options_.checkpoint(run_);
  run_.stopped.clear();
  next_checkpoint_ =
      elapsed() +
      std::max(kCheckpointSeconds, 50 * (elapsed() - run_.seconds));  // 2% of the time at most
}

Run RunRecorder::finish(const std::function<void()>& work) {
  try {
    work();
  } catch (const std::exception& error) {
    if (run_.results.empty()) throw;
    run_.stopped = explain_exception(error);
  }
  run_.seconds = elapsed();
  sort_by_m(run_.results);
  mark_known_failures(run_);
  return std::move(run_);
}

void for_each_vector(const VectorSource& source, const std::vector<const VectorInfo*>& vectors,
                     const std::function<void(std::size_t, const Judge&)>& visit) {
  struct Loaded {
    explicit Loaded(Vector loaded) : vector(std::move(loaded)), judge(vector) {}
    Vector vector;
    Judge judge;
  };
  // Each load ends before the next starts, so only one thread is ever inside HDF5.
  const auto start_loading = [&](std::size_t index) {
    const Problem& problem = vectors[index]->problem;
    const bool large = problem.operand_bytes() + problem.shape.m * problem.shape.n > (1 << 21);
    return std::async(
        large ? std::launch::async : std::launch::deferred,
        [&source, info = vectors[index]] { return std::make_unique<Loaded>(source.load(*info)); });
  };
  std::future<std::unique_ptr<Loaded>> next;
  for (std::size_t index = 0; index < vectors.size(); ++index) {
    if (index == 0) next = start_loading(0);
    const std::unique_ptr<Loaded> current = next.get();
    if (index + 1 < vectors.size()) next = start_loading(index + 1);
    visit(index, current->judge);
  }
}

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
  if (options.fail_fast) {
    std::ranges::stable_sort(plan, {}, [](const VectorPlan& each) {
      return with_size(each.vector->problem.shape, &Shape::m, each.vector->rows()).products();
    });
  }

  std::vector<const VectorInfo*> vectors;
  double work = 0;
  for (const VectorPlan& each : plan) {
    vectors.push_back(each.vector);
    for (const Case& planned : each.cases) work += work_of(planned, *each.vector);
  }
  Progress progress("gate", work);
  const std::vector<KnownFailure> known = entries_in_force(recorder.run());
  Replay replay(subject, options.selection.demands, known);
  Run run = recorder.finish([&] {
    for_each_vector(source, vectors, [&](std::size_t index, const Judge& judge) {
      if (plan[index].cases.empty()) return;
      recorder.run().vectors.push_back(record_of(judge.vector()));
      replay.use(judge);
      for (const Case& each : plan[index].cases) {
        const CaseResult result = replay.run(each).result;
        recorder.add(result);
        if (options.fail_fast && is_surely_new_failure(result, known)) {
          recorder.run().failed_fast = true;
          fail("it stopped at its first failure");
        }
        if (options.show_progress)
          progress.advance(work_of(each, *vectors[index]), each.kernel->name);
      }
    });
  });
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
