#include "harness/paths/tiles.hpp"

#include <numeric>

namespace gemmgate {
namespace {

// A grid that grows in smaller steps counts rows or elements, and not tiles.
constexpr std::int64_t kSmallestTile = 4, kLargestTile = 1024;

// The next size at which one kernel's grid is larger; 0 if the path ends first.
std::int64_t next_growth(ShapeMap& map, Shape from, Axis axis, std::size_t kernel) {
  const Visit& start = map.visit(from);
  const auto is_unchanged = [&](std::int64_t size) {
    const Visit& visit = map.visit(with_size(from, axis, size));
    return visit.path == start.path && visit.blocks[kernel] == start.blocks[kernel];
  };
  // The longer stride stays on a path for aligned sizes.
  const std::int64_t step = extent_of(map.kernel, axis).multiple;
  for (const std::int64_t stride : {step, std::lcm<std::int64_t>(step, 16)}) {
    std::int64_t size = from.*axis + stride;
    while (size <= from.*axis + kLargestTile && is_unchanged(size)) size += stride;
    const Visit& grown = map.visit(with_size(from, axis, size));
    if (grown.path == start.path && grown.blocks[kernel] > start.blocks[kernel]) return size;
  }
  return 0;
}

}  // namespace

Shape infer_tile(ShapeMap& map, Shape shape) {
  Shape tile;
  for (const Axis axis : {&Shape::m, &Shape::n}) {
    for (std::size_t kernel = 0; kernel < Visit{}.blocks.size(); ++kernel) {
      if (map.visit(shape).blocks[kernel] == 0) break;
      const std::int64_t first = next_growth(map, shape, axis, kernel);
      const std::int64_t second =
          first == 0 ? 0 : next_growth(map, with_size(shape, axis, first), axis, kernel);
      if (second - first >= kSmallestTile) tile.*axis = std::max(tile.*axis, second - first);
    }
  }
  return tile;
}

}  // namespace gemmgate
