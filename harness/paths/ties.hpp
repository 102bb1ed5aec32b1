// Works back from a launcher's comparisons to the sizes that it looks for.
#pragma once

#include "harness/paths/shape_map.hpp"

namespace gemmgate {

/// The sizes along `axis` at which some comparison of the host code has equal sides, when the other
/// two sizes are those of `from`.
std::set<std::int64_t> find_ties(ShapeMap& map, Shape from, Axis axis);

}  // namespace gemmgate
