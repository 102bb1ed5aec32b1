// Tells the rows of a tuning table from other shapes.
#pragma once

#include "harness/paths/shape_map.hpp"

namespace gemmgate {

/// Exact sizes at which a launcher takes a branch of its own.
struct TableRow {
  /// In the order in which rows get their part of the budget.
  enum class Rank {
    kInMemory,  ///< its M, N and K lie side by side in the launcher's memory
    kPrimary,
    /// Another M of an N and K that already has a row, and one that the table does not name.
    kOtherM,
    /// It runs some of the code of rows whose sizes the table holds, but its own sizes were not
    /// seen there. Most likely its hash only collides with theirs. A cache of shapes gives such
    /// rows too.
    kDoubtful,
  };
  Shape pinned;  ///< 0 for a size that need not match
  Shape example;
  Rank rank = Rank::kPrimary;
};

class TableRows {
 public:
  TableRows(ShapeMap& map, const std::vector<Shape>& in_memory)
      : map_(map), in_memory_(in_memory.begin(), in_memory.end()) {}

  /// Keeps the shape if it is a row, and then looks for rows of the same N and K at other M.
  void try_shape(Shape shape);
  std::vector<TableRow> all() const;

 private:
  struct Found {
    Shape example;
    std::vector<std::uint64_t> own_blocks;  ///< of host code, which misses do not run
    /// The launcher found its N and K equal to something, or has them side by side in memory.
    bool is_confirmed = false;
  };

  /// Returns whether it is a row that was not known.
  bool add(Shape shape);

  ShapeMap& map_;
  std::set<Shape> in_memory_;                              ///< each also with an M of 0
  std::map<std::pair<Shape, std::uint64_t>, Found> rows_;  ///< by pinned sizes and course
  std::set<Shape> scanned_columns_;
};

}  // namespace gemmgate
