// Which cases a run has. The plan follows from declarations and vector attributes alone.
#pragma once

#include <vector>

#include "harness/results/case_result.hpp"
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
};

/// The cases of one vector: configuration by configuration, each from its largest M down.
struct VectorPlan {
  const VectorInfo* vector = nullptr;
  std::vector<Case> cases;
};

struct Shard {
  int index = 1, count = 1;  ///< the index counts from 1
};

/// Reads "I/N".
Shard parse_shard(std::string_view text);

/// Why the configuration does not run on the first m rows of the vector; empty if it does.
std::string reason_to_skip(const Configuration& kernel, const VectorInfo& vector, std::int64_t m);

/// The sizes on both sides of each tile edge and switch, as near as the extent accepts them.
std::vector<std::int64_t> edge_sizes(const Extent& extent);

/// With `chosen_m`, only those values of M run. The plan points into both lists.
std::vector<VectorPlan> plan_cases(const std::vector<Configuration>& kernels,
                                   const std::vector<VectorInfo>& vectors,
                                   const std::vector<std::int64_t>& chosen_m);

/// Keeps one shard's cases. Shards get equal counts of cases, and near equal work.
void keep_shard(std::vector<VectorPlan>& plan, Shard shard);

std::int64_t count_cases(const std::vector<VectorPlan>& plan);
/// A case's share of a run's time, in arbitrary units.
double work_of(const Case& each, const VectorInfo& vector);

}  // namespace gemmgate
