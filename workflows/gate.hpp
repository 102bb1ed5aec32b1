// The gate: every selected configuration on every vector that it accepts.
#pragma once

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
  /// The same subject on more GPUs of its model. Each takes a share of the vectors.
  std::vector<Subject*> other_devices;
};

/// An error or an interrupt after the first case does not throw: it ends up in Run::stopped.
Run run_gate(Subject& subject, const GateOptions& options);
Run run_gate(Subject& subject, const GatePlan& plan, const GateOptions& options);

}  // namespace gemmgate
