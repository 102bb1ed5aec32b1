// Finds a launcher's paths, their borders and the rows of its tuning tables, by dry runs alone.
#pragma once

#include "harness/paths/table_rows.hpp"

namespace gemmgate {

/// Fills the map. Throws CannotDryRun.
std::vector<TableRow> search_for_paths(ShapeMap& map,
                                       const std::function<std::vector<Shape>()>& shapes_in_memory);

}  // namespace gemmgate
