// The search starts from scattered shapes. Whenever a shape shows a new path or branch, it scans
// along M, N and K through that shape and through the cheapest one like it, and follows the
// launcher's comparisons from there. Guesses at a table's rows come next, and the declared switches
// last, so that declaring one cannot change what was found before.
#include "harness/paths/search.hpp"

#include <algorithm>
#include <numeric>

#include "base/random.hpp"
#include "harness/paths/model_layers.hpp"
#include "harness/paths/ties.hpp"
#include "harness/plan/edges.hpp"

namespace gemmgate {
namespace {

// For each stage of the search. A dispatcher with dozens of kernels needs a part of it.
constexpr double kMostEffort = 100'000;
// Far from a size, and aligned at least as well.
constexpr std::int64_t kFarFactor = 13, kFarOffset = 3 << 12;
constexpr int kFarMisses = 48;
// A launcher that takes less of the scattered shapes has limits that it should declare.
constexpr std::size_t kLeastShareTaken = 8;

class Search {
 public:
  explicit Search(ShapeMap& map) : map_(map), kernel_(map.kernel) {}

  void start(const std::vector<Shape>& scattered) {
    std::size_t tried = 0;
    std::size_t taken = 0;
    for (const Shape shape : scattered) {
      const int path = map_.visit(shape).path;
      tried += path >= 0 ? 1 : 0;
      taken += path >= 0 && map_.paths()[path].ending == Trace::Ending::kReturned ? 1 : 0;
    }
    if (taken == 0 || taken * kLeastShareTaken < tried)
      throw CannotDryRun{"it declines, or fails at, nearly every shape that it declares"};
    follow_discoveries();
  }

  // A guess without M is tried at decode's and at prefill's.
  void try_guesses(const std::vector<Shape>& guesses) {
    for (const Shape guess : guesses) {
      for (const std::int64_t m :
           guess.m > 0 ? std::vector{guess.m} : std::vector<std::int64_t>{1, 16, 128, 2048}) {
        const Shape shape = with_size(guess, &Shape::m, kernel_.m.nearest(m));
        if (map_.may_try(shape)) note_if_table_row(shape);
      }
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

  std::vector<TableRow> rows() const {
    std::vector<TableRow> rows;
    rows.reserve(rows_.size());
    for (const auto& [key, example] : rows_) rows.push_back({key.first, example});
    return rows;
  }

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
        note_if_table_row(shape);
        follow_ties(shape, now_pinned, until_effort);
      }
    }
  }

  // A threshold leaves a neighbour on the same route, and a test of alignment leaves a size that is
  // aligned as well. Far sizes are tried first, because near ones may be other rows of a table.
  bool is_pinned(Shape shape, std::uint64_t route, Axis axis) {
    const std::int64_t size = shape.*axis;
    const std::int64_t step = extent_of(kernel_, axis).multiple;
    const std::int64_t period = 2 * (size & -size);
    int tried = 0;
    const auto leave_route = [&](std::initializer_list<std::int64_t> others) {
      const int most = tried + 2;
      return std::ranges::all_of(others, [&](std::int64_t other) {
        const Shape moved = with_size(shape, axis, other);
        if (tried == most || other > kLargestExtent || !map_.may_try(moved)) return true;
        ++tried;
        return map_.glance(moved) != route;
      });
    };
    return leave_route({size + kFarOffset, size * kFarFactor, size - kFarOffset, size + 3 * period,
                        size - 3 * period, size + period, size - period}) &&
           leave_route({size - step, size + step}) && tried >= 2;
  }

  // A miss in a hash table takes a route that depends on its bucket, and so seems pinned too. A hit
  // runs code that misses do not: neither those next to it, nor those too large for any table.
  bool runs_own_code(Shape shape, Shape pinned) {
    constexpr int kEnough = 2;
    std::map<std::uint64_t, int> misses;  // how many run each block
    const auto add_miss = [&](const auto& distance) {
      Shape other = shape;
      for (const Axis axis : kAxes)
        other.*axis += pinned.*axis != 0 ? distance(extent_of(kernel_, axis).multiple) : 0;
      for (const std::uint64_t block : map_.blocks_at(other)) ++misses[block];
    };
    for (const std::int64_t side : {-1, 1})
      add_miss([=](std::int64_t step) { return side * step; });
    const std::vector<std::uint64_t> blocks = map_.blocks_at(shape);
    const auto has_own_block = [&] {
      return std::ranges::any_of(blocks,
                                 [&](std::uint64_t each) { return misses[each] < kEnough; });
    };
    Random random(0);
    for (int i = 0; i < kFarMisses && has_own_block(); ++i) {
      add_miss([&](std::int64_t step) {
        return std::lcm<std::int64_t>(256, step) * random.between(512, 2048);
      });
    }
    return has_own_block();
  }

  // Without hooks, or where it takes another path, a row has no code of its own to show.
  bool is_table_row(Shape shape, Shape pinned) {
    const auto keeps_path = [&](Axis axis) {
      const std::int64_t next = shape.*axis + extent_of(kernel_, axis).multiple;
      return pinned.*axis == 0 ||
             map_.visit(with_size(shape, axis, next)).path == map_.visit(shape).path;
    };
    return !std::ranges::all_of(kAxes, keeps_path) || map_.blocks_at(shape).empty() ||
           runs_own_code(shape, pinned);
  }

  // Returns whether it is a row that was not known.
  bool add_table_row(Shape shape) {
    const std::uint64_t route = map_.glance(shape);
    Shape pinned;
    for (const Axis axis : {&Shape::n, &Shape::k})
      pinned.*axis = is_pinned(shape, route, axis) ? shape.*axis : 0;
    // The route may be that of a first call, such as one that enlarges a buffer.
    if (pinned == Shape{} || map_.visit(shape).route != route || !is_table_row(shape, pinned))
      return false;
    pinned.m = is_pinned(shape, route, &Shape::m) ? shape.m : 0;
    return rows_.try_emplace({pinned, map_.visit(shape).course}, shape).second;
  }

  // The same N and K may have other rows for other M.
  void note_if_table_row(Shape shape) {
    if (!add_table_row(shape) || !scanned_columns_.insert(with_size(shape, &Shape::m, 0)).second)
      return;
    std::uint64_t course = 0;
    for (const std::int64_t m : map_.scan(shape, &Shape::m)) {
      const Shape other = with_size(shape, &Shape::m, m);
      if (map_.visit(other).course != course) add_table_row(other);
      course = map_.visit(other).course;
    }
  }

  ShapeMap& map_;
  const Configuration& kernel_;
  std::set<std::pair<Shape, std::uint64_t>> followed_;     ///< pinned sizes, and the course there
  std::map<std::pair<Shape, std::uint64_t>, Shape> rows_;  ///< an example, by the same
  std::set<Shape> scanned_columns_;
};

}  // namespace

std::vector<TableRow> search_for_paths(
    ShapeMap& map, const std::function<std::vector<Shape>()>& shapes_in_memory) {
  std::vector<Shape> scattered = scattered_shapes(map.kernel);
  map.warm_up(scattered);
  // Before the search fills the memory with shapes of its own.
  std::vector<Shape> guesses = shapes_in_memory ? shapes_in_memory() : std::vector<Shape>{};
  std::ranges::copy(popular_layers(), std::back_inserter(guesses));

  Search search(map);
  search.start(scattered);
  search.try_guesses(guesses);
  search.try_declared_switches();
  return search.rows();
}

}  // namespace gemmgate
