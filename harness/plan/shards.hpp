// The cases of a whole run in the order in which they run, and their division into shards.
#pragma once

#include "harness/plan/plan.hpp"

namespace gemmgate {

/// The cases of one vector, configuration by configuration.
struct VectorPlan {
  const VectorInfo* vector = nullptr;
  std::vector<Case> cases;
};

struct Shard {
  int index = 1, count = 1;  ///< the index counts from 1
};

/// Reads "I/N".
Shard parse_shard(std::string_view text);

/// Keeps one shard's cases. Shards get equal counts of cases, and near equal work.
void keep_shard(std::vector<VectorPlan>& plan, Shard shard);

/// Divides whole vectors into parts of near equal work. Each part keeps their order.
std::vector<std::vector<const VectorPlan*>> deal_vectors(const std::vector<VectorPlan>& plan,
                                                         std::size_t parts);

std::int64_t count_cases(const std::vector<VectorPlan>& plan);
/// A case's share of a run's time, in arbitrary units.
double work_of(const Case& each, const VectorInfo& vector);

}  // namespace gemmgate
