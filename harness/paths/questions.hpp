// What the planner asks about a launcher's paths, and what it is told.
#pragma once

#include <functional>

#include "harness/results/survey.hpp"

namespace gemmgate {

/// A shape to make vectors of.
struct Target {
  enum class Purpose {
    kTypical,    ///< every pattern
    kEveryCode,  ///< enough rows for every code of an activation
    kAligned,    ///< whole tiles in M, N and K, where fast paths are taken
    kBranch,     ///< a table row or a branch, which may change a rounding or the order of a sum
    kMajorEdge,
    kMinorEdge,
  };
  Shape shape;
  Purpose purpose = Purpose::kMinorEdge;
  bool at_every_edge_of_m = false;  ///< or else at its own M alone
};

/// A run of M on one path, at a fixed N and K.
struct RowRange {
  int path = 0;
  std::int64_t first = 0, last = 0;
};

struct PathQuestion {
  std::vector<Shape> columns;  ///< an N and a K, and the largest M
  std::vector<Shape> shapes;
};

/// Paths are given by their number in the survey, from 1. A shape that was not tried has 0.
struct PathAnswer {
  Survey survey;
  std::vector<Target> targets;
  std::vector<std::vector<RowRange>> ranges;  ///< for each column
  std::vector<int> paths;                     ///< for each shape
};

struct CannotDryRun {
  std::string reason;  ///< such as "it needs results from the device"
  Shape shape;         ///< where that showed; all 0 if no shape is to blame
  bool out_of_memory = false;
};

/// Throws CannotDryRun.
using AskLauncher = std::function<PathAnswer(const PathQuestion&)>;

}  // namespace gemmgate
