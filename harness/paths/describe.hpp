// Puts a path into the words in which its author thinks of it.
#pragma once

#include "harness/paths/shape_map.hpp"
#include "harness/results/survey.hpp"

namespace gemmgate {

/// Sets the work, the kernels and the shapes of the map's path number `index`.
void describe_path(const ShapeMap& map, int index, DispatchPath& path);

}  // namespace gemmgate
