#pragma once

#include "harness/paths/shape_map.hpp"

namespace gemmgate {

/// The rows and columns of a path's tile: the steps in which its grid grows from `shape` on. A
/// size that the grid does not show is 0, and so is K.
Shape infer_tile(ShapeMap& map, Shape shape);

}  // namespace gemmgate
