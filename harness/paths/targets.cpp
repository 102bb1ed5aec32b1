#include "harness/paths/targets.hpp"

#include <algorithm>
#include <numeric>

#include "harness/paths/path_targets.hpp"
#include "harness/plan/edges.hpp"

namespace gemmgate {
namespace {

using Purpose = Target::Purpose;

constexpr std::int64_t kMostCostlyBranches = 4;  // that a path lists, beside its table rows
constexpr int kFirstRangesOfRoute = 2;

bool is_runnable(const DispatchPath& path) { return !path.declined && !path.too_costly; }

// A shape for each table row, and for each feature that no case has yet.
class BranchTargets {
 public:
  BranchTargets(ShapeMap& map, std::vector<DispatchPath>& paths, Coverage& coverage)
      : map_(map), paths_(paths), coverage_(coverage) {}

  // A row gets the most rows of A that it takes, up to a typical number, as they tell the most.
  void add_table_rows(std::vector<TableRow> rows) {
    std::ranges::stable_sort(rows, {}, [&](const TableRow& row) {
      return std::pair(row.rank, map_.cost(nearest_shape(map_.kernel, row.pinned)));
    });
    for (const TableRow& row : rows) {
      const Visit& visit = map_.visit(row.example);
      const Region in_row = [&](Shape shape) {
        return matches_pinned(shape, row.pinned) && map_.visit(shape).course == visit.course;
      };
      if (paths_[visit.path].declined) continue;
      if (row.rank == TableRow::Rank::kDoubtful) {
        add_if_cheap(row.example, in_row, spent_on_doubtful_rows_);
        continue;
      }
      const Shape shape = typical_shape(map_, map_.kernel, row.example, in_row);
      const Purpose purpose =
          row.rank <= TableRow::Rank::kPrimary ? Purpose::kBranch : Purpose::kMinorEdge;
      const bool runs = coverage_.has(visit.path, purpose, in_row) || add(shape, purpose);
      // A lookup that matches a row's N and then not its K is nothing that an author would list,
      // unless it went untested.
      const auto extends_it = [&](const TableRow& other) {
        return other.pinned != row.pinned && other.pinned.n != 0 && other.pinned.k != 0 &&
               (row.pinned.n == 0 || row.pinned.k == 0) && matches_pinned(other.pinned, row.pinned);
      };
      if (runs && std::ranges::any_of(rows, extends_it)) continue;
      paths_[visit.path].branches.push_back(
          {.pinned = row.pinned, .example = shape, .too_costly = !runs});
    }
  }

  void add_features() {
    std::map<Feature, Shape> cheapest;
    for (std::size_t path = 0; path < paths_.size(); ++path) {
      if (!is_runnable(paths_[path])) continue;
      std::set<const std::vector<Feature>*> seen;
      for (const Shape shape : map_.shapes_on(path)) {
        const std::vector<Feature>* features = map_.visit(shape).features;
        if (!seen.insert(features).second) continue;
        for (const Feature& feature : *features) cheapest.try_emplace(feature, shape);
      }
    }
    std::vector<std::pair<Feature, Shape>> by_cost(cheapest.begin(), cheapest.end());
    std::ranges::stable_sort(by_cost, {}, [&](const auto& each) {
      return std::tuple(each.first.kind, map_.cost(each.second), each.second);
    });
    for (const auto& [feature, shape] : by_cost) {
      if (coverage_.has(feature)) continue;
      if (purpose_of(feature) == Purpose::kBranch) {
        add_feature(feature, shape);
      } else {
        add_if_cheap(shape, region_of(feature), spent_on_features_[feature.kind]);
      }
    }
    for (const auto& [path, route] : costly_routes_) ++paths_[path].costly_edges;
  }

 private:
  bool add(Shape shape, Purpose purpose = Purpose::kMinorEdge) {
    if (!map_.cost.can_afford(shape) || spent_ + map_.cost(shape) > map_.cost.branch_budget())
      return false;
    spent_ += map_.cost(shape);
    coverage_.add({shape, purpose});
    return true;
  }

  // For what comes in great numbers and seldom matters. Each kind gets a part of what a path does.
  void add_if_cheap(Shape inside, const Region& region, double& spent) {
    const double left = map_.cost.path_budget() / 2 - spent;
    if (map_.cost(map_.approach(inside, {1, 1, 1}, region)) > left) return;
    const Shape shape = typical_shape(map_, map_.kernel, inside, region);
    if (add(shape)) spent += map_.cost(shape);
  }

  Region region_of(Feature feature) {
    return [this, feature](Shape shape) {
      const Visit& visit = map_.visit(shape);
      return visit.path >= 0 && std::ranges::binary_search(*visit.features, feature);
    };
  }

  // A branch may pass other arguments to the kernel, such as another count of splits. So it gets a
  // second shape, with a K that few counts divide.
  void add_feature(const Feature& feature, Shape inside) {
    const Region has_feature = region_of(feature);
    const Shape shape = typical_shape(map_, map_.kernel, inside, has_feature);
    if (!add(shape, Purpose::kBranch)) return note_costly(shape, feature.is_branch());
    const Extent& depth = map_.kernel.k;
    const std::int64_t slab = depth.tile > 0 ? depth.tile : 64;
    std::int64_t slabs = shape.k / slab + 2;
    while (std::gcd<std::int64_t>(slabs, 2 * 3 * 5 * 7) != 1) ++slabs;
    const Shape uneven = with_size(shape, &Shape::k, depth.nearest((slabs - 1) * slab + 1));
    if (uneven != shape && has_feature(uneven)) add(uneven);
  }

  void note_costly(Shape shape, bool is_branch) {
    const Visit& visit = map_.visit(shape);
    std::vector<Branch>& branches = paths_[visit.path].branches;
    const auto is_the_same = [&](const Branch& other) {
      return other.too_costly && map_.visit(other.example).route == visit.route;
    };
    if (std::ranges::any_of(branches, is_the_same)) return;
    if (is_branch &&
        std::ranges::count(branches, false, &Branch::is_table_row) < kMostCostlyBranches) {
      branches.push_back({.example = shape, .too_costly = true});
    } else {
      costly_routes_.insert({visit.path, visit.route});
    }
  }

  ShapeMap& map_;
  std::vector<DispatchPath>& paths_;
  Coverage& coverage_;
  std::set<std::pair<int, std::uint64_t>> costly_routes_;  ///< which no path lists as a branch
  double spent_ = 0;
  double spent_on_doubtful_rows_ = 0;  ///< a part of that, as the next are
  std::map<Feature::Kind, double> spent_on_features_;
};

// An edge that the declarations accept and no path has is declined. It gets a case all the same,
// so that the report says so.
void add_declined_edges(ShapeMap& map, Coverage& coverage) {
  const Shape typical = typical_shape(map, map.kernel, nearest_shape(map.kernel, {1, 1, 1}),
                                      [](Shape) { return true; });
  for (const Edge& edge : edges_of(map.kernel)) {
    const Shape shape = with_size(typical, edge.axis, edge.example);
    const auto reaches = [&](Shape other) { return edge.reached_by(other.*edge.axis); };
    if (edge.is_major && !coverage.has_on_any_path(reaches) && map.cost.can_afford(shape))
      coverage.add({shape, Purpose::kMinorEdge});
  }
}

}  // namespace

std::vector<Target> choose_targets(ShapeMap& map, const std::vector<TableRow>& rows,
                                   std::vector<DispatchPath>& paths) {
  // The paths with the most rows go first, because their vectors also run at fewer.
  std::vector<int> order(paths.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater<>(),
                           [&](int index) { return paths[index].cheapest.m; });
  Coverage coverage(map);
  for (const int index : order) {
    if (is_runnable(paths[index])) add_path_targets(map, index, paths[index], coverage);
  }
  BranchTargets branches(map, paths, coverage);
  branches.add_table_rows(rows);
  branches.add_features();
  add_declined_edges(map, coverage);
  return coverage.targets();
}

std::vector<RowRange> row_ranges(ShapeMap& map, Shape column) {
  std::vector<std::pair<std::uint64_t, RowRange>> all;  // with their routes
  for (const std::int64_t m : map.scan(column, &Shape::m, column.m)) {
    const Visit& visit = map.visit(with_size(column, &Shape::m, m));
    if (visit.path < 0) continue;
    if (all.empty() || all.back().first != visit.route)
      all.push_back({visit.route, {visit.path, m}});
    all.back().second.last = m;
  }
  std::map<std::uint64_t, int> seen;
  std::map<std::uint64_t, int> total;
  for (const auto& [route, range] : all) ++total[route];
  std::vector<RowRange> ranges;
  for (const auto& [route, range] : all) {
    const int number = ++seen[route];
    if (number <= kFirstRangesOfRoute || number == total[route]) ranges.push_back(range);
  }
  return ranges;
}

}  // namespace gemmgate
