// What a run's results add up to: its exit status, and the figures that every report shows.
#pragma once

#include <map>

#include "harness/run.hpp"

namespace gemmgate {

struct Tally {
  std::int64_t passed = 0, failed = 0, known = 0, skipped = 0;

  void add(const CaseResult& result);
  void add(const Tally& other);
  std::int64_t ran() const { return passed + failed + known; }
  /// "10 passed, 2 failed, 1 skipped".
  std::string text() const;
};

struct KernelSummary {
  const Configuration* kernel = nullptr;
  Tally tally;
  /// The case whose error is shown: the largest one on `normal` inputs, where there is one.
  const CaseResult* typical = nullptr;
  /// Summed over all cases but those on `order` vectors, which are made to differ.
  Metrics totals;
  /// Those that say the most come first: one for each cause, and then the rest.
  std::vector<const CaseResult*> failures;
  std::size_t distinct_failures = 0;
  std::string failure_pattern;                   ///< what they have in common, if anything
  std::vector<std::string> unreached;            ///< edges, and values of k, that no case tested
  std::map<std::string, std::int64_t> launched;  ///< cases for each kernel instantiation
};

struct Summary {
  int exit_status = 0;
  std::string headline;  ///< "PASS", "FAIL", "CHANGED", "INCOMPLETE" or "NOT TESTED"
  std::string problem;   ///< the cause of exit status 2
  Tally tally;
  std::vector<KernelSummary> kernels;
  std::vector<std::string> not_exercised;     ///< configurations that ran no case
  std::map<std::string, std::int64_t> skips;  ///< cases for each reason
  std::vector<std::string> notes;  ///< lowered demands and other things that a reader must know
  std::map<std::string, const VectorRecord*, std::less<>> vectors;

  /// The configurations with failures; those whose failures are all known come last.
  std::vector<const KernelSummary*> failing() const;
  Shape shape_of(const CaseResult& result) const;
  /// "int4/decode/split4  dense 5x256x1280".
  std::string title_of(const CaseResult& result) const;
};

/// Whether the run was refused, or was killed before its first case. Run::stopped says which.
inline bool never_started(const Run& run) {
  return run.planned == 0 && run.results.empty() && !run.stopped.empty();
}

/// The summary points into the run.
Summary summarize(const Run& run);

/// The unexpired entry that covers this case, or null.
const KnownFailure* find_known_failure(const Run& run, const CaseResult& result);
/// Sets Failure::known on the failures that the run's unexpired entries cover.
void mark_known_failures(Run& run);

/// The lines under a failure's title, each as a label and a text.
std::vector<std::pair<std::string, std::string>> failure_details(const CaseResult& result);

}  // namespace gemmgate
