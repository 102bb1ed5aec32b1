#include "harness/paths/path_targets.hpp"

#include <algorithm>
#include <numeric>
#include <optional>
#include <ranges>

#include "base/parallel.hpp"
#include "harness/paths/tiles.hpp"
#include "harness/plan/edges.hpp"
#include "harness/plan/large_edges.hpp"

namespace gemmgate {
namespace {

using Purpose = Target::Purpose;

// A vector of at most this many products is run at every edge of M.
constexpr double kCheapProducts = 2e7;
// The same for the vectors on which rows are compared across M, where that is promised.
constexpr double kBatchProducts = 2e9;
// Along each axis of a path. Only a lookup in a table has more, and its rows get cases of their
// own.
constexpr std::size_t kMostSwitchSides = 48;
constexpr double kBudgetsForPatterns = 3;
constexpr std::int64_t kAllCodes = 256;
constexpr Shape kAlignedShape{256, 256, 256}, kLargerAlignedShape{64, 1024, 1024};

// About how many launches a target brings.
double launches_for(const Target& target) {
  const double vectors =
      target.purpose == Purpose::kTypical ? 12 : (target.purpose == Purpose::kMinorEdge ? 1 : 2);
  return vectors * (target.at_every_edge_of_m ? 8 : 1);
}

// Shapes that are ragged in every size, from the most telling to the cheapest. The first has
// several slabs for each split, so that `order` tells split counts apart, and more than one block
// of scales along each axis.
std::vector<Shape> ragged_shapes(const Configuration& kernel) {
  const Shape block = kernel.problem({}).block_multiples();
  const std::int64_t m =
      std::max<std::int64_t>({kernel.m.tile > 0 ? kernel.m.tile : 64, 32, block.m}) + 1;
  const std::int64_t n = std::max<std::int64_t>({kernel.n.tile, 64, block.n}) + 8;
  const std::int64_t slab = kernel.k.tile > 0 ? kernel.k.tile : 64;
  const std::int64_t k =
      std::clamp<std::int64_t>(std::max((kernel.splits + 1) * slab, 3 * block.k), 640, 4096);
  return {{m, n, k},         {std::min<std::int64_t>(m, 65), n, k},
          {33, n, k},        {m, n, 2 * slab},
          {33, n, 2 * slab}, {17, 24, 2 * slab},
          {5, 24, slab}};
}

class PathTargets {
 public:
  PathTargets(ShapeMap& map, int index, DispatchPath& path, Coverage& coverage)
      : map_(map),
        index_(index),
        path_(path),
        coverage_(coverage),
        kernel_(map.kernel),
        known_(map.shapes_on(index)) {
    path.tile = infer_tile(map, typical_shape(map, kernel_, path.cheapest, on_path_));
    kernel_ = with_tile(kernel_, path.tile);
    typical_ = typical_shape(map, kernel_, path.cheapest, on_path_);
  }
  PathTargets(const PathTargets&) = delete;
  PathTargets& operator=(const PathTargets&) = delete;

  void add_all() {
    add_typical();
    add_near({kAllCodes, typical_.n, std::min<std::int64_t>(typical_.k, 256)}, Purpose::kEveryCode);
    add_near({std::lcm(kAlignedShape.m, std::max<std::int64_t>(kernel_.m.tile, 1)),
              std::lcm(kAlignedShape.n, std::max<std::int64_t>(kernel_.n.tile, 1)),
              std::lcm(kAlignedShape.k, std::max<std::int64_t>(kernel_.k.tile, 1))},
             Purpose::kAligned);
    const std::vector<Placed> edges = place_edges();
    add_edges(edges, Purpose::kMajorEdge);
    add_edges(edges, Purpose::kMinorEdge);
    add_near(kLargerAlignedShape, Purpose::kMinorEdge);
    for (const LargeEdge& edge : large_edges_of(kernel_)) add_large(edge.example);
  }

 private:
  /// An edge, and the cheapest shape that was found to reach it on this path.
  struct Placed {
    Edge edge;
    Shape shape;
  };

  // A target that the budget has no room for is cut down, and at last left out.
  bool add(Shape shape, Purpose purpose) {
    const bool compares_rows = purpose == Purpose::kTypical && kernel_.batch_invariant;
    const bool is_cheap = purpose != Purpose::kMinorEdge &&
                          shape.products() <= (compares_rows ? kBatchProducts : kCheapProducts);
    for (const Target target : {Target{shape, purpose, is_cheap}, Target{shape, purpose},
                                Target{shape, Purpose::kMinorEdge}}) {
      const double cost = launches_for(target) * map_.cost(shape);
      const bool is_first_launch = spent_ == 0 && launches_for(target) == 1;
      if (!map_.cost.can_afford(shape) ||
          (spent_ + cost > map_.cost.path_budget() && !is_first_launch))
        continue;
      spent_ += cost;
      coverage_.add(target);
      return true;
    }
    return false;
  }

  void add_typical() {
    const auto is_as_telling = [&](Shape other) {
      return other.m >= typical_.m && other.n >= typical_.n && other.k >= typical_.k;
    };
    if (coverage_.has(index_, Purpose::kTypical, is_as_telling)) return;
    // Every pattern matters more than any edge, so a costly path has a budget for them alone.
    const Target once{typical_, Purpose::kTypical};
    const double cost = launches_for(once) * map_.cost(typical_) / map_.cost.path_budget();
    if (cost > 0.5 && cost <= kBudgetsForPatterns) return coverage_.add(once);
    path_.costly_patterns = cost > kBudgetsForPatterns;
    if (!add(typical_, Purpose::kTypical)) add(path_.cheapest, Purpose::kMinorEdge);
  }

  // As near to `wanted` as the path allows, and with sizes as well aligned as it allows.
  void add_near(Shape wanted, Purpose purpose) {
    Shape shape = map_.approach(typical_, wanted, on_path_);
    for (const Axis axis : kAxes) {
      if (purpose == Purpose::kEveryCode || shape.*axis % wanted.*axis == 0) continue;
      for (std::int64_t step = wanted.*axis; step > 1; step /= 2) {
        const Shape aligned = with_size(shape, axis, round_up(shape.*axis, step));
        if (!on_path_(aligned)) continue;
        shape = aligned;
        break;
      }
    }
    const auto does_as_well = [&](Shape other) {
      return purpose == Purpose::kEveryCode ? other.m >= shape.m : other == shape;
    };
    if (coverage_.has(index_, purpose, does_as_well) ||
        (purpose == Purpose::kEveryCode && shape.m <= typical_.m))
      return;
    if (!add(shape, purpose)) ++path_.costly_edges;
  }

  void add_large(Shape wanted) {
    const double left = map_.cost.path_budget() - spent_;
    const Shape shape = map_.approach(typical_, wanted, [&](Shape other) {
      return map_.cost(other) <= std::max(left / 2, map_.cost(typical_)) && on_path_(other);
    });
    // A size that was only wanted small need not be matched.
    const auto is_as_large = [&](Shape other) {
      return std::ranges::all_of(kAxes, [&](Axis axis) {
        return other.*axis >= shape.*axis || wanted.*axis <= typical_.*axis;
      });
    };
    if (coverage_.has(index_, Purpose::kMinorEdge, is_as_large)) return;
    if (!add(shape, Purpose::kMinorEdge)) ++path_.costly_edges;
  }

  // The first sizes that reach the edge on either side of the typical shape's.
  std::vector<std::int64_t> sizes_for(const Edge& edge) const {
    std::vector<std::int64_t> sizes{edge.example};
    const Extent& extent = extent_of(kernel_, edge.axis);
    for (const std::int64_t step : {extent.multiple, -extent.multiple}) {
      int found = 0;
      std::int64_t size = typical_.*edge.axis;
      for (int i = 0; i < 8192 && found < 4 && extent.accepts(size); ++i, size += step) {
        if (!edge.reached_by(size)) continue;
        sizes.push_back(size);
        ++found;
      }
    }
    return sizes;
  }

  std::optional<Shape> place(const Edge& edge) {
    const Region region = [&](Shape shape) {
      return edge.reached_by(shape.*edge.axis) && on_path_(shape);
    };
    for (const std::int64_t size : sizes_for(edge)) {
      if (const Shape shape = with_size(typical_, edge.axis, size); region(shape)) return shape;
    }
    const auto known = std::ranges::find_if(known_, region);
    return known != known_.end() ? std::optional(*known) : std::nullopt;
  }

  // The declared edges, and this path's side of each switch that the dry runs found.
  std::vector<Placed> place_edges() {
    std::vector<Placed> placed;
    const auto keep = [&](const Edge& edge, Shape shape, const Region& within) {
      const std::int64_t size = shape.*edge.axis;
      const Region region = [&](Shape other) { return other.*edge.axis == size && within(other); };
      placed.push_back({edge, typical_shape(map_, kernel_, shape, region)});
    };
    for (const Edge& edge : edges_of(kernel_)) {
      if (const std::optional<Shape> shape = place(edge)) keep(edge, *shape, on_path_);
    }
    std::vector<ShapeMap::Border> borders = map_.borders();
    std::ranges::stable_sort(borders, {}, [&](const auto& each) { return map_.cost(each.shape); });
    std::array<std::set<std::int64_t>, 3> switches;
    for (const auto& [axis, shape] : borders) {
      const Visit& visit = map_.visit(shape);
      std::set<std::int64_t>& sizes = switches[index_of(axis)];
      if (visit.path != index_ || sizes.size() == kMostSwitchSides) continue;
      const bool is_new = sizes.insert(shape.*axis).second;
      if (!map_.cost.can_afford(shape)) {
        path_.costly_edges += is_new ? 1 : 0;
        continue;
      }
      const std::int64_t size = shape.*axis;
      keep({axis, "", [=](std::int64_t other) { return other == size; }, size, axis != &Shape::m},
           shape, [&](Shape other) { return map_.visit(other).route == visit.route; });
    }
    std::ranges::stable_sort(placed, {}, [&](const Placed& each) { return map_.cost(each.shape); });
    return placed;
  }

  // Each shape takes an edge of every axis at once, where that keeps it cheap and on the path.
  void add_edges(const std::vector<Placed>& edges, Purpose purpose) {
    const auto is_due = [&](const Placed& each) {
      const Edge& edge = each.edge;
      // The edges of M come with every vector that runs at them, so only the rest need a shape.
      const bool is_major = edge.is_major && edge.axis != &Shape::m;
      return is_major == (purpose == Purpose::kMajorEdge) &&
             !coverage_.has(index_, purpose,
                            [&](Shape shape) { return edge.reached_by(shape.*edge.axis); });
    };
    for (const Placed& first : edges) {
      if (!is_due(first)) continue;
      Shape shape = first.shape;
      const double most = std::max(kCheapProducts, shape.products());
      std::set<int> taken{index_of(first.edge.axis)};
      for (const Placed& other : edges | std::views::reverse) {
        const Axis axis = other.edge.axis;
        const Shape joined = with_size(shape, axis, other.shape.*axis);
        if (taken.contains(index_of(axis)) || joined.products() > most || !is_due(other) ||
            !on_path_(joined))
          continue;
        shape = joined;
        taken.insert(index_of(axis));
      }
      if (!add(shape, purpose)) ++path_.costly_edges;
    }
  }

  ShapeMap& map_;
  int index_;
  DispatchPath& path_;
  Coverage& coverage_;
  Configuration kernel_;      ///< with this path's tile
  std::vector<Shape> known_;  ///< on this path, the cheapest first
  Region on_path_ = [this](Shape shape) { return map_.visit(shape).path == index_; };
  Shape typical_;
  double spent_ = 0;
};

}  // namespace

Shape typical_shape(ShapeMap& map, const Configuration& kernel, Shape inside,
                    const Region& region) {
  const CostModel emulator(kernel, /*on_gpu=*/false);
  const Shape cheapest = map.approach(inside, {5, 1, 1}, region);
  for (const Shape wanted : ragged_shapes(kernel)) {
    const Shape shape = map.approach(cheapest, wanted, region);
    if (emulator(shape) <= std::max(kCheapProducts, 3 * emulator(cheapest)) &&
        map.cost.can_afford(shape))
      return shape;
  }
  return cheapest;
}

void add_path_targets(ShapeMap& map, int index, DispatchPath& path, Coverage& coverage) {
  PathTargets(map, index, path, coverage).add_all();
}

}  // namespace gemmgate
