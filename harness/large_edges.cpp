#include "harness/large_edges.hpp"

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
constexpr std::int64_t kWideN = 65536;
constexpr std::int64_t kSmallTile = 32;  // for a kernel that declares none, and may be a slow one
constexpr std::int64_t kAlignment = 16;  // of N, so that a dispatcher takes its fast path

constexpr double kMostProducts = 4e9;
constexpr double kMostWeights = 1 << 25;

// An extent, counted in tiles.
struct Tiled {
  explicit Tiled(const Extent& sizes) : extent(sizes) {}

  std::int64_t count(std::int64_t size) const { return ceil_div(size, tile); }
  /// An accepted size of about this many tiles, with the last one `short_by` short.
  std::int64_t size(std::int64_t tiles, std::int64_t short_by) const {
    const std::int64_t wanted = tiles * tile - (tile > short_by ? short_by : 0);
    return std::max(extent.at_least(wanted), extent.at_most(wanted));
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

}  // namespace

bool LargeEdge::is_affordable() const {
  return std::max({example.m, example.n, example.k}) <= kLargestExtent &&
         example.products() <= kMostProducts &&
         static_cast<double>(example.n) * example.k <= kMostWeights;
}

std::vector<LargeEdge> large_edges_of(const Configuration& kernel) {
  std::vector<LargeEdge> edges;
  const std::int64_t k = Tiled(kernel.k).size(1, 0);
  if (kernel.n.at_most(kLargestExtent) > kWideN) {
    const std::int64_t n = kWideN + 5 * kAlignment;
    edges.push_back({strfmt("N above {}", kWideN),
                     [](Shape shape) { return shape.n > kWideN; },
                     {kernel.m.at_most(kernel.m.at_least(1) + 1),
                      std::max(kernel.n.at_least(n), kernel.n.at_most(n)), k}});
  }
  if (const std::optional<LargeEdge> grid = many_tiles(Tiled(kernel.m), Tiled(kernel.n), k))
    edges.push_back(*grid);
  return edges;
}

}  // namespace gemmgate
