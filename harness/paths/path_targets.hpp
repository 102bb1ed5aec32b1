// The shapes of one path: a typical one for every pattern, aligned ones, its edges, and large ones.
#pragma once

#include "harness/paths/coverage.hpp"

namespace gemmgate {

/// A shape in `region` that is ragged in every size and large enough to tell much, as far as the
/// region allows that at a cost near its least. `inside` is any shape of the region.
Shape typical_shape(ShapeMap& map, const Configuration& kernel, Shape inside, const Region& region);

/// Adds what `coverage` lacks of the map's path number `index`, within the budget of a path. Fills
/// in the path's tile, and how many of its edges were too costly.
void add_path_targets(ShapeMap& map, int index, DispatchPath& path, Coverage& coverage);

}  // namespace gemmgate
