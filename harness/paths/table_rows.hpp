// Tells the rows of a tuning table from other shapes.
#pragma once

#include "harness/paths/shape_map.hpp"

namespace gemmgate {

/// Exact sizes at which a launcher takes a branch of its own.
struct TableRow {
  Shape pinned;  ///< 0 for a size that need not match
  Shape example;
  /// Another M of an N and K that already has a row, and that the table does not name. These are
  /// many in a hash table, so they get what the other rows leave of the budget.
  bool is_secondary = false;
};

class TableRows {
 public:
  explicit TableRows(ShapeMap& map) : map_(map) {}

  /// Keeps the shape if it is a row, and then looks for rows of the same N and K at other M.
  void try_shape(Shape shape);
  std::vector<TableRow> all() const;

 private:
  struct Found {
    Shape example;
    std::vector<std::uint64_t> own_blocks;  ///< of host code, which misses do not run
    bool is_confirmed = false;  ///< the launcher compared its N and K, and found them equal
  };

  /// Returns whether it is a row that was not known.
  bool add(Shape shape);

  ShapeMap& map_;
  std::map<std::pair<Shape, std::uint64_t>, Found> rows_;  ///< by pinned sizes and course
  std::set<Shape> scanned_columns_;
};

}  // namespace gemmgate
