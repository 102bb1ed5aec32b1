// The kinds of shape at which a configuration's code takes another path. The same list makes
// vectors for a plug-in, and tells what a run has not reached.
#pragma once

#include <functional>

#include "harness/configuration.hpp"

namespace gemmgate {

struct Edge {
  std::int64_t Shape::* axis;
  std::string name;  ///< such as "K below one tile"
  std::function<bool(std::int64_t)> reached_by;
  std::int64_t example;  ///< a size that the configuration accepts, and that reaches it
};

/// Leaves out the edges that the configuration's own limits rule out.
std::vector<Edge> edges_of(const Configuration& kernel);

}  // namespace gemmgate
