// Runs the cases of a plan in a build with mutants: once as the code was written, and then for one
// mutant after another. Several threads may do so at once, each with processes of its own.
#pragma once

#include <mutex>
#include <set>

#include "workflows/installation.hpp"
#include "workflows/planning.hpp"

namespace gemmgate {

/// A case, and what it showed without any mutant.
struct TrialCase : Case {
  CaseResult result;
  double seconds = 0;
  std::vector<bool> reached;  ///< by the probe's number
};

/// The cases of one configuration on one vector, in the order in which they run.
struct CaseGroup {
  const VectorInfo* vector = nullptr;
  std::vector<TrialCase> cases;
};

/// Some cases of a group.
struct ChosenCases {
  const VectorInfo* vector = nullptr;
  std::vector<const TrialCase*> cases;
};

/// The cheapest come first.
std::vector<CaseGroup> group_cases(const GatePlan& plan);
/// Modelled, as in CostModel, so that a score is the same on a fast machine and on a slow one.
double cost_of(const Case& each, const VectorInfo& vector);

struct TrialResult {
  std::optional<CaseResult> failure;  ///< the first, after which no case ran
  std::int64_t cases = 0;
  std::map<const Configuration*, std::int64_t> newly_declined;
  std::string new_hazard;
};

class MutantTrials {
 public:
  MutantTrials(Installation installation, const VectorSource& source, Demands demands)
      : installation_(std::move(installation)), source_(source), demands_(demands) {}

  /// Runs the groups that `next` gives, until it gives null, and fills in their cases.
  void run_unmutated(const PluginChoice& plugin, std::size_t probe_count,
                     const std::function<CaseGroup*()>& next);
  /// With a key of 0, no mutant is on.
  TrialResult run(const PluginChoice& plugin, std::uint64_t key,
                  const std::vector<ChosenCases>& chosen);
  bool usual_check_fails(const PluginChoice& plugin, std::uint64_t key,
                         const std::set<const Configuration*>& kernels) const;

  const std::map<std::string, VectorRecord>& vectors_used() const { return records_; }

 private:
  struct Loaded;
  std::shared_ptr<const Loaded> load(const VectorInfo& vector);

  Installation installation_;
  const VectorSource& source_;
  Demands demands_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<const Loaded>> kept_;  ///< by id
  double kept_bytes_ = 0;
  std::map<std::string, VectorRecord> records_;
};

}  // namespace gemmgate
