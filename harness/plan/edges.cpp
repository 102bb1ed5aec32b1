#include "harness/plan/edges.hpp"

#include "base/parallel.hpp"
#include "base/text.hpp"

namespace gemmgate {
namespace {

constexpr std::int64_t kAssumedTile = 128;
constexpr std::int64_t kLongK = 16384;  // past it, int4 has more groups than a group has elements
constexpr std::int64_t kLargestLimit = 65536;

class EdgeList {
 public:
  EdgeList(std::vector<Edge>& edges, std::int64_t Shape::* axis, char letter, const Extent& extent)
      : edges_(edges), axis_(axis), letter_(letter), extent_(extent) {}

  std::int64_t tile() const { return extent_.tile > 0 ? extent_.tile : kAssumedTile; }

  /// The example is the accepted size nearest to `near` that reaches the edge.
  void add(const std::string& what, std::int64_t near,
           const std::function<bool(std::int64_t)>& reached_by) {
    for (std::int64_t step = 0; step <= 64; ++step) {
      const std::int64_t distance = step * extent_.multiple;
      for (const std::int64_t size :
           {extent_.at_least(near + distance), extent_.at_most(near - distance)}) {
        if (size < 1 || size > kLargestExtent || !reached_by(size)) continue;
        edges_.push_back({axis_, strfmt("{} {}", letter_, what), reached_by, size});
        return;
      }
    }
  }

  void add_size(std::int64_t size, std::string_view why) {
    if (size > 0)
      add(strfmt("= {} ({})", size, why), size, [=](std::int64_t other) { return other == size; });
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
      if (extent_.accepts(at)) add_size(at, "at a switch");
      add_size(extent_.at_least(at + 1), "above a switch");
    }
    add_size(extent_.at_least(1), "the smallest");
    if (extent_.max <= kLargestLimit) add_size(extent_.at_most(extent_.max), "the largest");
  }

 private:
  std::vector<Edge>& edges_;
  std::int64_t Shape::* axis_;
  char letter_;
  const Extent& extent_;
};

}  // namespace

std::vector<Edge> edges_of(const Configuration& kernel) {
  std::vector<Edge> edges;
  EdgeList(edges, &Shape::m, 'M', kernel.m).add_common();

  EdgeList columns(edges, &Shape::n, 'N', kernel.n);
  columns.add_common();
  const std::int64_t width = columns.tile();
  columns.add("ragged but aligned to 8", width + width / 2 + 8,
              [=](std::int64_t n) { return n > width && n % width != 0 && n % 8 == 0; });

  EdgeList depths(edges, &Shape::k, 'K', kernel.k);
  depths.add_common();
  const std::int64_t slab = depths.tile();
  const std::int64_t splits = kernel.splits;
  depths.add("with half a tile left over", 2 * slab + slab / 2,
             [=](std::int64_t k) { return k > slab && 2 * (k % slab) == slab; });
  if (splits > 1) {
    const auto slabs = [=](std::int64_t k) { return ceil_div(k, slab); };
    depths.add("with fewer tiles than splits", (splits - 1) * slab,
               [=](std::int64_t k) { return slabs(k) < splits; });
    depths.add("with tiles that the splits do not divide", (splits + 1) * slab,
               [=](std::int64_t k) { return slabs(k) > splits && slabs(k) % splits != 0; });
    depths.add("with tiles that the splits divide", splits * slab,
               [=](std::int64_t k) { return slabs(k) % splits == 0; });
  }
  depths.add(strfmt("above {}", kLongK), kLongK + 128, [](std::int64_t k) { return k > kLongK; });
  return edges;
}

}  // namespace gemmgate
