// Puts a path into the words in which its author thinks of it.
#pragma once

#include "harness/paths/shape_map.hpp"
#include "harness/results/survey.hpp"

namespace gemmgate {

/// Sets the work, the kernels and the shapes of the map's path number `index`. The shapes of table
/// rows, which pin both N and K, do not stretch the bounds of a path that has others.
void describe_path(const ShapeMap& map, const std::set<Shape>& table_columns, int index,
                   DispatchPath& path);

}  // namespace gemmgate
