// Chooses the shapes to run: for each path its own edges, at the cheapest shapes that stay on it,
// and then a shape for each table row and each branch that those leave out.
#pragma once

#include "harness/paths/questions.hpp"
#include "harness/paths/search.hpp"

namespace gemmgate {

/// `paths` has an entry for each of the map's. It gets their tiles, and what was too costly.
std::vector<Target> choose_targets(ShapeMap& map, const std::vector<TableRow>& rows,
                                   std::vector<DispatchPath>& paths);

/// The runs of M up to `column.m`, in rising order. Of routes that alternate, as for odd and even
/// M, only the first runs and the last are given.
std::vector<RowRange> row_ranges(ShapeMap& map, Shape column);

}  // namespace gemmgate
