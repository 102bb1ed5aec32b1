// The gate: every selected configuration on every vector that it accepts.
#pragma once

#include <chrono>
#include <unordered_map>

#include "harness/replay/replay.hpp"
#include "harness/results/run.hpp"
#include "workflows/planning.hpp"

namespace gemmgate {

struct GateOptions {
  Selection selection;
  Shard shard;
  std::string run_label;  ///< goes into the run's id, so that shards of two nights do not mix
  std::vector<KnownFailure> known_failures;
  /// The words after `gemmgate gate` that choose this subject. Null: it has no command line.
  std::optional<std::string> subject_arguments;
  /// Gets the unfinished run now and then, so that even a kill loses little.
  std::function<void(const Run&)> checkpoint;
  bool show_progress = true;
  bool fail_fast = false;          ///< stop at the first failure
  std::vector<std::string> notes;  ///< for the reports
};

/// An error or an interrupt after the first case does not throw: it ends up in Run::stopped.
Run run_gate(Subject& subject, const GateOptions& options);
Run run_gate(Subject& subject, const GatePlan& plan, const GateOptions& options);

// The parts of a gate, for the workflows that are built on it.

/// The options with which a run changed its demands, each after a space.
std::string demand_arguments(const Run& run);

/// Starts a run's clock, and fills in what is known before any case.
class RunRecorder {
 public:
  RunRecorder(std::string command, const SubjectInfo& subject,
              const std::vector<Configuration>& kernels, const VectorSource& source,
              const GateOptions& options);

  Run& run() { return run_; }
  /// Does nothing if the vector is listed already.
  void add_vector(const VectorRecord& vector);
  /// A case that runs again keeps its first result, unless only the new one is a failure.
  void add(CaseResult result);
  /// Runs `work`. Once there are results to keep, an error only marks the run as incomplete.
  Run finish(const std::function<void()>& work);

 private:
  double elapsed() const;

  const GateOptions& options_;
  Run run_;
  std::unordered_map<std::string, std::size_t> places_;  ///< in the results, by case id
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  double next_checkpoint_;
};

/// Loads the vectors in order, each while `visit` works on the one before it.
void for_each_vector(const VectorSource& source, const std::vector<const VectorInfo*>& vectors,
                     const std::function<void(std::size_t, const Judge&)>& visit);

}  // namespace gemmgate
