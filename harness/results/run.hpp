// Everything that one command found: what results.json holds.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>

#include "harness/results/case_result.hpp"
#include "harness/results/code.hpp"
#include "harness/results/survey.hpp"

namespace gemmgate {

/// An entry of the file of known failures. `kernel` and `vector` are globs.
struct KnownFailure {
  std::string kernel, vector = "*";
  // An empty list stands for any.
  std::vector<std::int64_t> m;
  std::vector<Check> checks;
  std::vector<CauseId> causes;
  std::string reason;
  std::string expires;  ///< YYYY-MM-DD, the last day on which it holds
};

/// Microseconds for one launch: the median over rounds, and half the interquartile range.
struct Timing {
  double microseconds = 0, spread = 0;

  /// Whether the two differ by no more than their noise.
  bool ties_with(const Timing& other) const {
    const double noise =
        std::max(spread + other.spread, 0.01 * std::min(microseconds, other.microseconds));
    return std::abs(microseconds - other.microseconds) <= noise;
  }
};

enum class Rank {
  kBest,
  kTie,  ///< with the best
  kSlower,
  kFailed,  ///< it did not pass the gate, and so was not timed
};

std::span<const EnumName<Rank>> names_of(Rank);

struct BenchRow {
  std::string kernel, plugin;
  Shape shape;
  Rank rank = Rank::kFailed;
  Timing timing;
  double tflops = 0, gigabytes_per_second = 0;
  std::string note;
};

/// How the reference configuration's time changed from the first rounds to the last.
struct Drift {
  Shape shape;
  std::string kernel;
  double change = 0;
};

struct BenchResults {
  std::vector<BenchRow> rows;
  std::vector<Drift> drifts;
};

struct AuditTiming {
  Shape shape;
  Timing before, after;
};

enum class AuditStatus {
  kIdentical,
  kChanged,  ///< both sides are right, and differ
  kFixed,
  kAdded,
  kRemoved,
  kBroken,   ///< the new side fails a case that the old one did not
  kFailing,  ///< both sides fail
};

std::span<const EnumName<AuditStatus>> names_of(AuditStatus);

struct AuditEntry {
  std::string kernel;      ///< "old -> new" for a pair of configurations
  std::string new_kernel;  ///< its name on the new side; empty if it was removed
  AuditStatus status = AuditStatus::kChanged;
  bool allowed = false;
  std::int64_t cases = 0, changed_cases = 0;
  /// These three are known only when both sides ran.
  std::int64_t words = 0, changed_words = 0, most_ulps = 0;
  std::string detail;
  std::vector<AuditTiming> timings;

  bool accepted() const { return status == AuditStatus::kIdentical || allowed; }
};

struct AuditResults {
  SubjectInfo before;
  std::vector<AuditEntry> entries;
};

struct Run {
  std::string command;  ///< "gate", "judge", "audit", "bench" or "mutate"
  /// The same for all shards of a run: it covers the plug-in, the vectors and the options.
  std::string id;
  std::string gemmgate_version = GEMMGATE_VERSION;
  std::string started;  ///< ISO 8601, in UTC
  double seconds = 0;
  int shard = 1, shards = 1;
  std::int64_t planned = 0;  ///< cases in this shard
  std::string stopped;       ///< why the run is incomplete; empty if it is complete
  bool failed_fast = false;  ///< it was told to stop at its first failure, and did

  SubjectInfo subject;               ///< with the selected configurations only
  std::vector<std::string> filters;  ///< the globs that selected them
  std::vector<Shape> shapes;         ///< those that were asked for by name
  /// The run is one case of a list, and other cases of that list test values.
  bool values_tested_elsewhere = false;
  std::map<std::string, Survey> surveys;  ///< by configuration
  std::string vector_file;
  std::vector<VectorRecord> vectors;
  int exact_bits = 24;
  double tolerance = 0;
  bool strict = false;
  std::vector<KnownFailure> known_failures;
  std::vector<std::string> warnings;

  std::vector<CaseResult> results;
  std::optional<AuditResults> audit;
  std::optional<BenchResults> bench;
  std::optional<ProbedCode> coverage;
  std::optional<std::vector<MutantResult>> mutants;

  bool is_shard() const { return shards > 1; }
  /// Whether the run was refused, or was killed before its first case. `stopped` says which.
  bool never_started() const { return planned == 0 && results.empty() && !stopped.empty(); }
};

}  // namespace gemmgate
