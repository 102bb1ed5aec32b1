// Collects the results of a gate, or of a workflow that is built on it, in a Run.
#pragma once

#include <chrono>
#include <unordered_map>

#include "workflows/gate.hpp"

namespace gemmgate {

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

}  // namespace gemmgate
