#include "harness/plan/edges.hpp"

#include <algorithm>
#include <set>

#include "base/parallel.hpp"
#include "base/text.hpp"

namespace gemmgate {
namespace {

constexpr std::int64_t kAssumedTile = 128;
constexpr std::array kUsualTiles{16, 32, 64, 128, 256};  // for a kernel that declares none
constexpr std::int64_t kLargestLimit = 65536;
constexpr std::int64_t kProductionAlignment = 256;
// The coarsest alignment that code may test each size for.
constexpr Shape kCoarsestAlignment{.m = 256, .n = 1024, .k = 4096};
// A pipelined main loop has a prologue and an epilogue of up to this many steps.
constexpr std::int64_t kMostStages = 8;

class EdgeList {
 public:
  EdgeList(std::vector<Edge>& edges, const Configuration& kernel, Axis axis)
      : edges_(edges), axis_(axis), extent_(extent_of(kernel, axis)) {}

  std::int64_t tile() const { return extent_.tile > 0 ? extent_.tile : kAssumedTile; }

  /// The example is the accepted size nearest to `near` that reaches the edge.
  void add(const std::string& what, std::int64_t near,
           const std::function<bool(std::int64_t)>& reached_by, bool is_major = true) {
    for (std::int64_t step = 0; step <= 64; ++step) {
      const std::int64_t distance = step * extent_.multiple;
      for (const std::int64_t size :
           {extent_.at_least(near + distance), extent_.at_most(near - distance)}) {
        if (size < 1 || size > kLargestExtent || !reached_by(size)) continue;
        edges_.push_back(
            {axis_, strfmt("{} {}", letter_of(axis_), what), reached_by, size, is_major});
        return;
      }
    }
  }

  void add_size(std::int64_t size, std::string_view why, bool is_major = true) {
    if (!extent_.accepts(size)) return;
    add(
        strfmt("= {} ({})", size, why), size, [=](std::int64_t other) { return other == size; },
        is_major);
  }

  void add_common() {
    const std::int64_t step = tile();
    add("ragged after a full tile", step + 1,
        [=](std::int64_t size) { return size > step && size % step != 0; });
    add("with most of a tile left over", 2 * step - 1,
        [=](std::int64_t size) { return size > step && 2 * (size % step) > step; });
    add("a little below one tile", step - 1,
        [=](std::int64_t size) { return size < step && 2 * size >= step; });
    add("in full tiles", 2 * step, [=](std::int64_t size) { return size % step == 0; });
    for (const std::int64_t at : extent_.switches) {
      add_size(extent_.at_most(at - 1), "below a switch");
      add_size(at, "at a switch");
      add_size(extent_.at_least(at + 1), "above a switch");
    }
    add_size(extent_.at_least(1), "the smallest");
    if (extent_.max <= kLargestLimit) add_size(extent_.at_most(extent_.max), "the largest");
    add_alignments();
  }

  /// For the sizes that share a scale. Two blocks cannot tell the next block from the last.
  void add_blocks(std::int64_t block) {
    if (block <= 1) return;
    add(strfmt("in three or more whole blocks of {}", block), 3 * block,
        [=](std::int64_t size) { return size >= 3 * block && size % block == 0; });
    add(strfmt("in two or more blocks of {} and a part", block), 2 * block + 1,
        [=](std::int64_t size) { return size > 2 * block && size % block != 0; });
    add(
        strfmt("below one block of {}", block), block - 1,
        [=](std::int64_t size) { return size < block; }, /*is_major=*/false);
  }

 private:
  // Vector widths, slabs and fast paths all test a size against a power of two.
  void add_alignments() {
    const std::int64_t step = tile();
    for (std::int64_t power = 1; power <= kCoarsestAlignment.*axis_; power *= 2) {
      add(
          strfmt("an odd multiple of {}", power), ((step / power + 1) | 1) * power,
          [=](std::int64_t size) { return size > step && size % (2 * power) == power; },
          /*is_major=*/false);
    }
    if (axis_ == &Shape::m) return;
    add(strfmt("a multiple of {}", kProductionAlignment), kProductionAlignment,
        [](std::int64_t size) { return size % kProductionAlignment == 0; });
  }

  std::vector<Edge>& edges_;
  Axis axis_;
  const Extent& extent_;
};

}  // namespace

std::vector<Edge> edges_of(const Configuration& kernel) {
  std::vector<Edge> edges;
  for (const Axis axis : kAxes) EdgeList(edges, kernel, axis).add_common();

  EdgeList depths(edges, kernel, &Shape::k);
  const Problem formats = kernel.problem({});
  EdgeList(edges, kernel, &Shape::m).add_blocks(formats.activations->block.rows);
  EdgeList(edges, kernel, &Shape::n).add_blocks(formats.weights->block.rows);
  for (const std::int64_t group : std::set{formats.activations->block.k, formats.weights->block.k})
    depths.add_blocks(group);
  const std::int64_t slab = depths.tile();
  for (std::int64_t count = 1; count <= kMostStages; ++count) {
    depths.add_size(count * slab, counted(count, "tile"), /*is_major=*/false);
    depths.add(
        strfmt("with {} and a part", counted(count, "tile")), count * slab + 1,
        [=](std::int64_t k) { return k / slab == count && k % slab != 0; }, /*is_major=*/false);
    // The true tile may be smaller: it may be undeclared, or that of another path.
    if (const std::int64_t k = kernel.k.at_least(count * 32); k < slab)
      depths.add_size(k, "a part of a tile", /*is_major=*/false);
  }
  const std::int64_t splits = kernel.splits;
  if (splits > 1) {
    const auto slabs = [=](std::int64_t k) { return ceil_div(k, slab); };
    depths.add("with fewer tiles than splits", (splits - 1) * slab,
               [=](std::int64_t k) { return slabs(k) < splits; });
    depths.add("with tiles that the splits do not divide", (splits + 1) * slab,
               [=](std::int64_t k) { return slabs(k) > splits && slabs(k) % splits != 0; });
    depths.add("with tiles that the splits divide", splits * slab,
               [=](std::int64_t k) { return slabs(k) % splits == 0; });
  }
  return edges;
}

std::vector<std::int64_t> edge_sizes(const Extent& extent) {
  std::vector<std::int64_t> edges = extent.switches;
  if (extent.tile > 0) {
    edges.push_back(extent.tile);
  } else {
    edges.insert(edges.end(), kUsualTiles.begin(), kUsualTiles.end());
  }
  std::set<std::int64_t> sizes{extent.at_least(1)};
  for (const std::int64_t edge : edges) {
    sizes.insert({extent.at_most(edge - 1), extent.at_most(edge), extent.at_least(edge + 1)});
  }
  if (extent.tile > 0)
    sizes.insert({extent.at_most(2 * extent.tile - 1), extent.at_most(2 * extent.tile),
                  extent.at_least(2 * extent.tile + 1)});
  if (extent.max <= kLargestExtent) sizes.insert(extent.at_most(extent.max));
  sizes.erase(0);
  return {sizes.begin(), sizes.end()};
}

std::uint64_t declared_cell(const Configuration& kernel, Shape shape) {
  std::uint64_t cell = 0;
  for (const Axis axis : kAxes) {
    const std::vector<std::int64_t>& switches = extent_of(kernel, axis).switches;
    cell = cell * (switches.size() + 1) +
           std::ranges::count_if(switches, [&](std::int64_t at) { return shape.*axis > at; });
  }
  return cell;
}

Configuration with_tile(Configuration kernel, Shape tile) {
  if (tile.m > 0) kernel.m.tile = tile.m;
  if (tile.n > 0) kernel.n.tile = tile.n;
  return kernel;
}

}  // namespace gemmgate
