// At which M a configuration runs on each vector, how thoroughly, and in what order.
#pragma once

#include "harness/plan/plan.hpp"

namespace gemmgate {

/// A vector that a configuration takes, and the paths that its rows lead through.
struct VectorRows {
  const VectorInfo* vector = nullptr;
  std::vector<RowRange> ranges;
  std::map<std::int64_t, Depth> depths;  ///< by M

  Shape shape_at(std::int64_t m) const { return with_size(vector->problem.shape, &Shape::m, m); }
};

/// Fills in the depths.
void choose_rows(const Configuration& kernel, std::vector<VectorRows>& vectors);

/// The order in which to run rising values of M, so that M both grows and shrinks. Whether the
/// largest or the smallest comes first depends on N and K, as a launcher may keep its first plan.
std::vector<std::int64_t> running_order(std::vector<std::int64_t> rising, Shape shape);

}  // namespace gemmgate
