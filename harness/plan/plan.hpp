// Which cases a run has. A configuration's cases follow from its declarations, its dry runs and the
// attributes of the vectors, and never from the other configurations.
#pragma once

#include <map>
#include <vector>

#include "harness/plan/edges.hpp"
#include "harness/subject.hpp"
#include "vectors/vector.hpp"

namespace gemmgate {

/// How many launches a case gets.
enum class Depth {
  kOnce,
  kTwice,  ///< and again with other inputs
  kFull,   ///< and a repeat, padded rows and a graph, where those apply
  /// And every other condition that a caller may vary. A few small cases of each path get this.
  kExhaustive,
};

struct Case {
  const Configuration* kernel = nullptr;
  std::int64_t m = 0;
  Depth depth = Depth::kFull;
  std::string skip_reason;  ///< set when the configuration does not take this shape
  int path = 0;             ///< its number in the configuration's survey; 0: not known
};

/// Why the configuration does not run on the first m rows of the vector; empty if it does.
std::string reason_to_skip(const Configuration& kernel, const VectorInfo& vector, std::int64_t m);

struct KernelPlan {
  Survey survey;
  std::map<std::string, std::vector<Case>> cases;  ///< by vector, in the order in which they run
};

/// Gives the shapes that a configuration's paths call for.
using FindTargets = std::function<std::vector<Target>()>;
/// Gives a configuration's vectors, which it may make from those shapes.
using ChooseVectors = std::function<std::vector<VectorInfo>(const FindTargets&)>;

/// Dry-runs the launcher, and plans its cases. Without a subject, or if the launcher cannot be
/// dry-run, the declarations stand in. With `chosen_m`, only those values of M run.
KernelPlan plan_configuration(Subject* subject, const Configuration& kernel,
                              const ChooseVectors& choose,
                              const std::vector<std::int64_t>& chosen_m);

}  // namespace gemmgate
