#pragma once

#include <vector>

#include "vectors/shape.hpp"

namespace gemmgate {

/// N and K of the linear layers of popular models, at each usual degree of tensor parallelism.
/// They are the sizes that a tuning table is likely to hold. M is 0.
std::vector<Shape> popular_layers();

}  // namespace gemmgate
