#include "harness/plan/large_edges.hpp"

#include <algorithm>
#include <optional>

#include "base/parallel.hpp"
#include "base/text.hpp"

namespace gemmgate {
namespace {

// Swizzles regroup tiles in bands of up to 8, or deal them to 8 chiplets, and a persistent kernel
// starts a block's second tile only when there are more tiles than resident blocks.
constexpr std::int64_t kBand = 8;
constexpr std::int64_t kRowTiles = 11;
constexpr std::int64_t kManyTiles = 300;
constexpr std::int64_t kSmallTile = 32;  // for a kernel that declares none, and may be a slow one
constexpr std::int64_t kAlignment = 16;  // of N, so that a dispatcher takes its fast path

// Each size is the one to exceed, where it is not 0. First each size alone, as in production: a
// vocabulary, a chunk of prefill, and the largest models' K. Then K beside each of the others.
// many_tiles has M beside N.
constexpr std::array kSizesToExceed{Shape{0, 65536, 0}, Shape{8192, 0, 0}, Shape{0, 0, 32768},
                                    Shape{256, 0, 4096}, Shape{0, 1024, 4096}};

// An extent, counted in tiles.
struct Tiled {
  explicit Tiled(const Extent& sizes) : extent(sizes) {}

  std::int64_t count(std::int64_t size) const { return ceil_div(size, tile); }
  /// An accepted size of about this many tiles, with the last one `short_by` short.
  std::int64_t size(std::int64_t tiles, std::int64_t short_by) const {
    return extent.nearest(tiles * tile - (tile > short_by ? short_by : 0));
  }

  const Extent& extent;
  std::int64_t tile = extent.tile > 0 ? extent.tile : kSmallTile;
  std::int64_t most = count(extent.at_most(kLargestExtent));
};

// A count of tiles that no band divides, where the limits allow one.
std::optional<LargeEdge> many_tiles(const Tiled& rows, const Tiled& columns, std::int64_t k) {
  const std::int64_t fewest = std::min(kManyTiles, rows.most * columns.most / 2) + 1;
  if (fewest <= kBand * kBand / 2) return std::nullopt;
  for (const bool ragged : {true, false}) {
    const auto reached_by = [=, tile_m = rows.tile, tile_n = columns.tile, most_down = rows.most,
                             most_across = columns.most](Shape shape) {
      const std::int64_t down = ceil_div(shape.m, tile_m);
      const std::int64_t across = ceil_div(shape.n, tile_n);
      return (down > kBand || most_down <= kBand) && (across > kBand || most_across <= kBand) &&
             down * across >= fewest && (!ragged || down * across % kBand != 0);
    };
    const std::int64_t down =
        std::min(std::max(kRowTiles, ceil_div(fewest, columns.most)), rows.most);
    const std::int64_t across = std::min(std::max(kBand + 1, ceil_div(fewest, down)), columns.most);
    constexpr std::array kDetours{0, 1, 2, 3, -1, -2, -3};
    for (const int more_down : kDetours) {
      for (const int more_across : kDetours) {
        const Shape shape{rows.size(std::max<std::int64_t>(down + more_down, 1), 1),
                          columns.size(std::max<std::int64_t>(across + more_across, 1), kAlignment),
                          k};
        if (reached_by(shape))
          return LargeEdge{strfmt("a grid of {} tiles or more", fewest), reached_by, shape};
      }
    }
  }
  return std::nullopt;
}

std::optional<LargeEdge> exceeding(const Configuration& kernel, Shape limit) {
  std::vector<std::string> parts;
  const auto size = [&](const Extent& extent, char letter, std::int64_t above, std::int64_t usual) {
    if (above == 0) return extent.nearest(usual);
    parts.push_back(strfmt("{} above {}", letter, above));
    const Tiled tiled(extent);
    return tiled.size((tiled.count(above) + 1) | 1, letter == 'K' ? 0 : kAlignment);
  };
  // In a single column of tiles, every order of the tiles is the same. So a long M gets two, for
  // bands that are higher than the grid of many_tiles.
  const std::int64_t usual_n = limit.k == 0 ? Tiled(kernel.n).tile + kAlignment : 3 * kAlignment;
  const Shape shape{size(kernel.m, 'M', limit.m, 2), size(kernel.n, 'N', limit.n, usual_n),
                    size(kernel.k, 'K', limit.k, Tiled(kernel.k).tile)};
  const auto reached_by = [=](Shape other) {
    return other.m > limit.m && other.n > limit.n && other.k > limit.k;
  };
  if (!reached_by(shape)) return std::nullopt;
  return LargeEdge{join(parts, " with "), reached_by, shape};
}

}  // namespace

std::vector<LargeEdge> large_edges_of(const Configuration& kernel) {
  std::vector<LargeEdge> edges;
  const auto add = [&](const std::optional<LargeEdge>& edge) {
    if (edge) edges.push_back(*edge);
  };
  for (const Shape limit : kSizesToExceed) add(exceeding(kernel, limit));
  add(many_tiles(Tiled(kernel.m), Tiled(kernel.n), Tiled(kernel.k).size(1, 0)));
  return edges;
}

}  // namespace gemmgate
