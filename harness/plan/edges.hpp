// The kinds of size at which device code is likely to change course. The same list gives each path
// its shapes, and tells what a run has not reached.
#pragma once

#include <functional>

#include "harness/configuration.hpp"

namespace gemmgate {

struct Edge {
  Axis axis;
  std::string name;  ///< such as "K a little below one tile"
  std::function<bool(std::int64_t)> reached_by;
  std::int64_t example;  ///< a size that the configuration accepts, and that reaches it
  /// A major edge is crossed with the edges of M, and a report names it if no case reached it.
  /// The others get one case each.
  bool is_major = true;
};

/// Leaves out the edges that the configuration's own limits rule out.
std::vector<Edge> edges_of(const Configuration& kernel);

/// The sizes on both sides of each tile edge and switch, as near as the extent accepts them.
std::vector<std::int64_t> edge_sizes(const Extent& extent);

/// A number for the part of the shapes that the declared switches enclose.
std::uint64_t declared_cell(const Configuration& kernel, Shape shape);

/// The configuration with a path's tile in M and N, where that is not 0.
Configuration with_tile(Configuration kernel, Shape tile);

}  // namespace gemmgate
