// In the worker: guesses at the rows of a tuning table that no comparison gives away, such as a
// hash table, or one in a library that was built without the hooks.
#pragma once

#include <set>

#include "harness/configuration.hpp"

namespace gemmgate::worker {

/// Looks at the static data of the user's code, and at the blocks that it has from `new`.
class MemoryScan {
 public:
  /// Two likely sizes and their neighbours.
  using Window = std::array<std::int32_t, 4>;

  /// Sees the tables that the plug-in made when it loaded.
  MemoryScan();
  /// Call it just before the launcher's first call. What has come since then belongs to the
  /// emulator, or to the GPU's runtime.
  void ignore_new_data();
  /// Shapes whose N and K lie side by side. M is the number next to them, or 0. Most of them mean
  /// nothing, and a dry run tells which.
  std::vector<Shape> find_shapes(const Configuration& kernel) const;

 private:
  static std::set<Window> scan();

  std::set<Window> at_load_, ignored_;
};

}  // namespace gemmgate::worker
