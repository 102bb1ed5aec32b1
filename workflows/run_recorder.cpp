#include "workflows/run_recorder.hpp"

#include <algorithm>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/memory.hpp"
#include "harness/verdict/known_failures.hpp"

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

}  // namespace gemmgate
