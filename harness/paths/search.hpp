// Finds a launcher's paths, their borders and the rows of its tuning tables, by dry runs alone.
#pragma once

#include "harness/paths/shape_map.hpp"

namespace gemmgate {

/// Shapes that the launcher treats apart from their neighbours, because a size matches exactly.
struct TableRow {
  Shape pinned;  ///< the sizes that must match, and 0 for the others
  Shape example;
};

/// Fills the map. Throws CannotDryRun.
std::vector<TableRow> search_for_paths(ShapeMap& map,
                                       const std::function<std::vector<Shape>()>& shapes_in_memory);

}  // namespace gemmgate
