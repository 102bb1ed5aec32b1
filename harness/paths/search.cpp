// The search starts from scattered shapes. Whenever a shape shows a new path or branch, it scans
// along M, N and K through that shape and through the cheapest one like it, and follows the
// launcher's comparisons from there. Guesses at a table's rows come next, and the declared switches
// last, so that declaring one cannot change what was found before.
#include "harness/paths/search.hpp"

#include <algorithm>

#include "harness/paths/model_layers.hpp"
#include "harness/paths/ties.hpp"
#include "harness/plan/edges.hpp"

namespace gemmgate {
namespace {

// For each stage of the search. A dispatcher with dozens of kernels needs a part of it.
constexpr double kMostEffort = 100'000;
// A launcher that takes less of the scattered shapes has limits that it should declare.
constexpr std::size_t kLeastShareTaken = 8;

class Search {
 public:
  Search(ShapeMap& map, const std::vector<Shape>& in_memory)
      : map_(map), kernel_(map.kernel), rows_(map, in_memory) {}

  void start(const std::vector<Shape>& scattered) {
    std::size_t tried = 0;
    std::size_t taken = 0;
    for (const Shape shape : scattered) {
      const int path = map_.visit(shape).path;
      tried += path >= 0 ? 1 : 0;
      taken += path >= 0 && map_.paths()[path].ending == Trace::Ending::kReturned ? 1 : 0;
    }
    if (taken == 0 || taken * kLeastShareTaken < tried) {
      const auto& paths = map_.paths();
      const auto waits = std::ranges::find(paths, Trace::Ending::kNeedsDevice, &Trace::ending);
      throw CannotDryRun{waits != paths.end()
                             ? waits->message
                             : "it declines, or fails at, nearly every shape that it declares"};
    }
    follow_discoveries();
  }

  // A guess without M is tried at decode's and at prefill's.
  void try_guesses(const std::vector<Shape>& guesses) {
    for (const Shape guess : guesses) {
      for (const std::int64_t m :
           guess.m > 0 ? std::vector{guess.m} : std::vector<std::int64_t>{1, 16, 128, 2048}) {
        const Shape shape = with_size(guess, &Shape::m, kernel_.m.nearest(m));
        if (map_.may_try(shape)) rows_.try_shape(shape);
      }
    }
    follow_discoveries();
  }

  void try_compared_sizes() {
    for (const Shape shape : map_.compared_shapes()) {
      if (map_.may_try(shape)) rows_.try_shape(shape);
    }
    follow_discoveries();
  }

  void try_declared_switches() {
    for (const std::int64_t m : declared_sides(kernel_.m)) {
      for (const std::int64_t n : declared_sides(kernel_.n)) {
        for (const std::int64_t k : declared_sides(kernel_.k)) map_.visit({m, n, k});
      }
    }
    for (const Axis axis : kAxes) {
      for (const std::int64_t size : declared_sides(extent_of(kernel_, axis)))
        map_.add_landmark(axis, size);
    }
    follow_discoveries();
  }

  std::vector<TableRow> rows() const { return rows_.all(); }

 private:
  static std::set<std::int64_t> declared_sides(const Extent& extent) {
    std::set<std::int64_t> sizes{extent.at_least(1)};
    for (const std::int64_t at : extent.switches)
      sizes.insert({extent.at_most(at - 1), extent.at_most(at), extent.at_least(at + 1)});
    sizes.erase(0);
    return sizes;
  }

  // Scans and comparisons each have their own effort, so that neither can starve the other.
  void follow_discoveries() {
    double scanning = 0;
    double solving = 0;
    for (std::vector<Shape> found; !(found = map_.take_discoveries()).empty();) {
      for (const Shape shape : found) {
        const std::uint64_t route = map_.visit(shape).route;
        const Region same_route = [&](Shape other) { return map_.visit(other).route == route; };
        const double start = map_.effort();
        const Shape cheapest = map_.approach(shape, {1, 1, 1}, same_route);
        for (const Axis axis : kAxes) {
          if (scanning > kMostEffort) break;
          map_.scan(shape, axis);
          map_.scan(cheapest, axis);
        }
        const double scanned = map_.effort();
        follow_ties(cheapest, {}, scanned + kMostEffort - solving);
        scanning += scanned - start;
        solving += map_.effort() - scanned;
      }
      if (std::min(scanning, solving) > kMostEffort) return;
    }
  }

  // A table compares its next size only once the one before has matched. So each tie is pinned, and
  // the other axes are solved from there.
  void follow_ties(Shape from, Shape pinned, double until_effort) {
    for (const Axis axis : kAxes) {
      if (pinned.*axis != 0 || map_.effort() > until_effort) continue;
      const std::int64_t step = extent_of(kernel_, axis).multiple;
      for (const std::int64_t size : find_ties(map_, from, axis)) {
        const Shape shape = with_size(from, axis, size);
        const Shape now_pinned = with_size(pinned, axis, size);
        if (!followed_.insert({now_pinned, map_.visit(shape).course}).second) continue;
        for (const std::int64_t near : {size - step, size, size + step}) {
          if (map_.visit(with_size(shape, axis, near)).path >= 0) map_.add_landmark(axis, near);
        }
        rows_.try_shape(shape);
        follow_ties(shape, now_pinned, until_effort);
      }
    }
  }

  ShapeMap& map_;
  const Configuration& kernel_;
  TableRows rows_;
  std::set<std::pair<Shape, std::uint64_t>> followed_;  ///< pinned sizes, and the course there
};

}  // namespace

std::vector<TableRow> search_for_paths(
    ShapeMap& map, const std::function<std::vector<Shape>()>& shapes_in_memory) {
  std::vector<Shape> scattered = scattered_shapes(map.kernel);
  map.warm_up(scattered);
  // Before the search fills the memory with shapes of its own.
  std::vector<Shape> guesses = shapes_in_memory ? shapes_in_memory() : std::vector<Shape>{};
  // The sizes in a cache are those that the launcher has been given.
  Search search(map, map.remembers_shapes() ? std::vector<Shape>{} : guesses);
  std::ranges::copy(popular_layers(), std::back_inserter(guesses));
  search.start(scattered);
  search.try_compared_sizes();
  search.try_guesses(guesses);
  search.try_declared_switches();
  return search.rows();
}

}  // namespace gemmgate
