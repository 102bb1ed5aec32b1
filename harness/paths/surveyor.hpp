// Asks a launcher where its paths are. This is the place to start reading this folder:
//
//   shape_map.hpp   what the launcher does at each shape that has been dry-run
//   search.hpp      which shapes to dry-run, to find all its paths and table rows
//   targets.hpp     which shapes to really run
//
// A plug-in's Surveyor lives in a worker process, and worker/dry_run_process.hpp carries the
// questions there.
#pragma once

#include "harness/paths/targets.hpp"

namespace gemmgate {

class Surveyor {
 public:
  /// Searches, and chooses the targets. Throws CannotDryRun.
  Surveyor(Configuration kernel, const DryRuns& runs, bool on_gpu, bool only_affordable);
  Surveyor(const Surveyor&) = delete;
  Surveyor& operator=(const Surveyor&) = delete;

  /// The survey has every path so far. One that only a question has shown comes last.
  PathAnswer answer(const PathQuestion& question);

 private:
  void add_new_paths();
  int number_of(int index);

  Configuration kernel_;
  CostModel cost_;
  ShapeMap map_;
  std::vector<DispatchPath> paths_;  ///< in the map's order
  std::vector<int> order_;           ///< their indices, in the survey's order
  std::set<Shape> table_columns_;
  std::vector<Target> targets_;
};

/// Stands in for a launcher that cannot be dry-run: it has a path between each two declared
/// switches.
DryRuns declared_dry_runs(const Configuration& kernel);

}  // namespace gemmgate
