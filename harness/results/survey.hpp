// What dry runs of a launcher have shown. docs/paths.md explains the terms.
#pragma once

#include <string>
#include <vector>

#include "vectors/shape.hpp"

namespace gemmgate {

/// A part of a path that only some shapes take: a row of a tuning table, or another branch.
struct Branch {
  Shape pinned;  ///< the sizes that a table's row matches exactly, and 0 for the others
  Shape example;
  bool too_costly = false;

  bool is_table_row() const { return pinned != Shape{}; }
};

/// The N and K that a row pins, or its M if it pins neither.
inline Shape column_of(Shape pinned) {
  return {pinned.n == 0 && pinned.k == 0 ? pinned.m : 0, pinned.n, pinned.k};
}

inline bool matches_pinned(Shape shape, Shape pinned) {
  return (pinned.m == 0 || shape.m == pinned.m) && (pinned.n == 0 || shape.n == pinned.n) &&
         (pinned.k == 0 || shape.k == pinned.k);
}

/// All the shapes for which a launcher queues the same work.
struct DispatchPath {
  std::string work;    ///< such as "memset, split_k<4> (64 threads)"
  std::string shapes;  ///< such as "M <= 16, K % 128 == 0"
  std::vector<std::string> kernels;
  Shape cheapest;
  Shape tile;  ///< as its grid shows it; 0 where it does not
  bool declined = false;
  /// Its dry runs fail, or need the device. So other paths may lie hidden in it.
  bool opaque = false;
  bool costly_patterns = false;   ///< it is too costly for a vector of each pattern
  bool too_costly = false;        ///< even its cheapest shape is
  std::int64_t costly_edges = 0;  ///< edges that were left out for their cost
  std::vector<Branch> branches;   ///< its table rows, and the branches that are too costly
};

struct Survey {
  std::string
      obstacle;  ///< what stopped the dry runs. Any paths are then those of affordable shapes.
  std::int64_t shapes_tried = 0;
  bool remembers_shapes = false;
  std::vector<DispatchPath> paths;  ///< path 1 comes first
  /// Shapes that were added because they reach a branch of device code which no other did.
  std::vector<Shape> steered_to;
};

}  // namespace gemmgate
