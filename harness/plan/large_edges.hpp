// The kinds of shape that are costly to launch, and so are launched once.
#pragma once

#include <functional>

#include "harness/configuration.hpp"

namespace gemmgate {

struct LargeEdge {
  std::string name;
  std::function<bool(Shape)> reached_by;
  Shape example;  ///< a shape that the configuration accepts, and that reaches it
};

/// Leaves out those that the configuration's own limits rule out.
std::vector<LargeEdge> large_edges_of(const Configuration& kernel);

}  // namespace gemmgate
