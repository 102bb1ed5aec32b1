// The sizes that are tried along M, N and K, and what a shape costs to run.
#pragma once

#include <algorithm>

#include "harness/configuration.hpp"

namespace gemmgate {

/// The accepted shape that is nearest in each size.
Shape nearest_shape(const Configuration& kernel, Shape shape);

/// Accepted sizes in rising order: all small ones, then the multiples and the neighbours of powers
/// of two, up to those of the largest models. Declared tiles and switches have no part in it.
std::vector<std::int64_t> size_ladder(const Configuration& kernel, Axis axis);
/// Shapes from all over the accepted range, aligned and ragged, the smallest first.
std::vector<Shape> scattered_shapes(const Configuration& kernel);

/// What a default vector gets, with one slot, where its usual count of experts would not fit.
inline constexpr std::int64_t kFewestExperts = 2;
/// Whether a problem with experts is small enough for a default vector, with its rows repeated.
bool fits_default_vector(const Configuration& kernel, const Problem& problem,
                         std::int64_t repeat_to);

/// Time, in units of one product on the emulator. Nothing is measured, so a plan is the same on a
/// fast machine and on a slow one.
class CostModel {
 public:
  /// `kernel` must outlive it.
  CostModel(const Configuration& kernel, bool on_gpu);

  /// To make a vector of this shape, and to launch and judge it once.
  double operator()(Shape shape) const;
  /// Whether one launch may be spent on it.
  bool can_afford(Shape shape) const;
  /// For all the launches on one path, and for one launch on each branch of a configuration.
  double path_budget() const { return std::max(limit_, 60 * least_); }
  double branch_budget() const { return 5 * limit_; }

 private:
  bool fits_experts(Shape shape) const;

  const Configuration& kernel_;
  double product_, limit_;
  double least_;  ///< the cost of the smallest shape that the configuration accepts
};

}  // namespace gemmgate
