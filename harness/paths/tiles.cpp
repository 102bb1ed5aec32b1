#include "harness/paths/tiles.hpp"

#include <numeric>

namespace gemmgate {
namespace {

// A grid that grows in smaller steps counts rows or elements, and not tiles.
constexpr std::int64_t kSmallestTile = 4, kLargestTile = 1024;
constexpr std::int64_t kLongSide = 32768;

// The next size at which one kernel's grid is larger; 0 if the path ends first.
std::int64_t next_growth(ShapeMap& map, Shape from, Axis axis, std::size_t kernel) {
  const Visit& start = map.visit(from);
  const auto visit_at = [&](std::int64_t size) -> const Visit& {
    return map.visit(with_size(from, axis, size));
  };
  // The longer stride stays on a path for aligned sizes.
  const std::int64_t step = extent_of(map.kernel, axis).multiple;
  for (const std::int64_t stride : {step, std::lcm<std::int64_t>(step, 16)}) {
    std::int64_t size = from.*axis + stride;
    for (; size <= from.*axis + kLargestTile; size += stride) {
      // A single size that leaves the path, such as an aligned one, does not end it.
      if (visit_at(size).path != start.path) size += stride;
      if (visit_at(size).path != start.path ||
          visit_at(size).blocks[kernel] != start.blocks[kernel])
        break;
    }
    const Visit& grown = visit_at(size);
    if (grown.path == start.path && grown.blocks[kernel] > start.blocks[kernel]) return size;
  }
  return 0;
}

// 0 if the grid shows no tile.
std::int64_t step_of_grid(ShapeMap& map, Shape shape, Axis axis, std::size_t kernel) {
  const std::int64_t first = next_growth(map, shape, axis, kernel);
  const std::int64_t second =
      first == 0 ? 0 : next_growth(map, with_size(shape, axis, first), axis, kernel);
  return second - first >= kSmallestTile ? second - first : 0;
}

// A grid that is rounded up, as to the count of compute units, grows only after several tiles.
// Where the other side of the output is long, it grows with each one.
std::int64_t tile_of_kernel(ShapeMap& map, Shape shape, Axis axis, std::size_t kernel) {
  const std::int64_t step = step_of_grid(map, shape, axis, kernel);
  const Axis other = axis == &Shape::m ? &Shape::n : &Shape::m;
  const Shape wide =
      with_size(shape, other, extent_of(map.kernel, other).nearest(shape.*other + kLongSide));
  if (step == 0 || map.visit(wide).path != map.visit(shape).path) return step;
  const std::int64_t wide_step = step_of_grid(map, wide, axis, kernel);
  return wide_step > 0 && step % wide_step == 0 ? wide_step : step;
}

}  // namespace

Shape infer_tile(ShapeMap& map, Shape shape) {
  Shape tile;
  for (const Axis axis : {&Shape::m, &Shape::n}) {
    for (std::size_t kernel = 0; kernel < Visit{}.blocks.size(); ++kernel) {
      if (map.visit(shape).blocks[kernel] == 0) break;
      tile.*axis = std::max(tile.*axis, tile_of_kernel(map, shape, axis, kernel));
    }
  }
  return tile;
}

}  // namespace gemmgate
