// A launcher that keeps its choice for each shape makes it only in its first call there. So the
// host code of that call is kept, and stands for the shape's later calls too.
#pragma once

#include <map>
#include <unordered_set>

#include "harness/configuration.hpp"
#include "harness/paths/dry_run.hpp"

namespace gemmgate {

class FirstCalls {
 public:
  bool has(Shape shape) const { return traces_.contains(shape); }
  /// Does nothing if the shape has a call already.
  void keep(Shape shape, const Trace& trace);
  /// Whatever differs between the calls at these shapes is the cache's own code, and is left out.
  void learn_noise(const std::vector<Shape>& alike);
  /// Gives a later call's trace the host code of the first.
  void restore(Shape shape, Trace& trace) const;

 private:
  std::map<Shape, Trace> traces_;
  std::size_t events_ = 0;
  std::unordered_set<std::uint64_t> noise_;  ///< places of blocks and of comparisons
};

/// Large shapes so near to each other, and so alike in alignment, that few launchers tell them
/// apart.
std::vector<Shape> alike_shapes(const Configuration& kernel, bool only_affordable);

}  // namespace gemmgate
