#include "harness/paths/table_rows.hpp"

#include <algorithm>
#include <numeric>

#include "base/random.hpp"

namespace gemmgate {
namespace {

// Far from a size, and aligned at least as well.
constexpr std::int64_t kFarFactor = 13, kFarOffset = 3 << 12;
constexpr int kFarMisses = 48;
constexpr std::int64_t kUsualSize = 640;

// A threshold leaves a neighbour on the same route, and a test of alignment leaves a size that is
// aligned as well. Far sizes are tried first, because near ones may be other rows of a table.
bool is_pinned(ShapeMap& map, Shape shape, std::uint64_t route, Axis axis) {
  const std::int64_t size = shape.*axis;
  const std::int64_t step = extent_of(map.kernel, axis).multiple;
  // The smallest size has no neighbour below it that would show a threshold.
  if (axis != &Shape::m && !extent_of(map.kernel, axis).accepts(size - step)) return false;
  const std::int64_t period = 2 * (size & -size);
  int tried = 0;
  const auto leave_route = [&](std::initializer_list<std::int64_t> others) {
    const int most = tried + 2;
    return std::ranges::all_of(others, [&](std::int64_t other) {
      const Shape moved = with_size(shape, axis, other);
      if (tried == most || other > kLargestExtent || !map.may_try(moved)) return true;
      ++tried;
      return map.glance(moved) != route;
    });
  };
  return leave_route({size + kFarOffset, size * kFarFactor, size - kFarOffset, size + 3 * period,
                      size - 3 * period, size + period, size - period}) &&
         leave_route({size - step, size + step}) && tried >= 2;
}

// A miss in a hash table takes a route that depends on its bucket, and so seems pinned too. A hit
// runs blocks that misses do not: neither those next to it, nor those too large for any table.
std::vector<std::uint64_t> own_blocks_of(ShapeMap& map, Shape shape, Shape pinned) {
  std::vector<std::uint64_t> own = map.blocks_at(shape);
  std::set<std::uint64_t> seen_once;  // One miss is not enough, because it may be another row.
  const auto add_miss = [&](const auto& distance) {
    Shape other = shape;
    for (const Axis axis : kAxes)
      other.*axis += pinned.*axis != 0 ? distance(extent_of(map.kernel, axis).multiple) : 0;
    for (const std::uint64_t block : map.blocks_at(other)) {
      if (!seen_once.insert(block).second) std::erase(own, block);
    }
  };
  for (const std::int64_t side : {-1, 1}) add_miss([=](std::int64_t step) { return side * step; });
  Random random(0);
  for (int i = 0; i < kFarMisses && !own.empty(); ++i) {
    add_miss([&](std::int64_t step) {
      return std::lcm<std::int64_t>(256, step) * random.between(512, 2048);
    });
  }
  return own;
}

bool has_path_of_its_own(ShapeMap& map, Shape shape, Shape pinned) {
  return std::ranges::any_of(kAxes, [&](Axis axis) {
    const Shape next = with_size(shape, axis, shape.*axis + extent_of(map.kernel, axis).multiple);
    return pinned.*axis != 0 && map.may_try(next) && !map.share_path(shape, next);
  });
}

bool finds_equal(ShapeMap& map, Shape shape, std::initializer_list<std::int64_t> sizes) {
  const std::vector<TracedComparison> comparisons = map.comparisons_at(shape);
  return std::ranges::all_of(sizes, [&](std::int64_t size) {
    return size == 0 || std::ranges::any_of(comparisons, [=](const TracedComparison& each) {
             return each.left == size && each.right == size;
           });
  });
}

}  // namespace

bool TableRows::add(Shape shape) {
  const std::uint64_t route = map_.glance(shape);
  Shape pinned;
  for (const Axis axis : {&Shape::n, &Shape::k})
    pinned.*axis = is_pinned(map_, shape, route, axis) ? shape.*axis : 0;
  if (pinned == Shape{}) {
    if (shape.m == 1 || !is_pinned(map_, shape, route, &Shape::m)) return false;
    pinned.m = shape.m;
  }
  const Found found{
      shape, own_blocks_of(map_, shape, pinned),
      in_memory_.contains(pinned) || finds_equal(map_, shape, {pinned.m, pinned.n, pinned.k})};
  const bool has_hooks = !map_.blocks_at(shape).empty();
  if (has_hooks && found.own_blocks.empty() && !has_path_of_its_own(map_, shape, pinned))
    return false;
  pinned.m = is_pinned(map_, shape, route, &Shape::m) ? shape.m : 0;
  // A guess that only meets a known row must leave no mark on the plan.
  if (rows_.contains({pinned, map_.course_at(shape)})) return false;
  // The route may be that of a first call, such as one that enlarges a buffer.
  if (map_.visit(shape).route != route) return false;
  return rows_.try_emplace({pinned, map_.visit(shape).course}, found).second;
}

void TableRows::try_shape(Shape shape) {
  if (!add(shape) || !scanned_columns_.insert(with_size(shape, &Shape::m, 0)).second) return;
  // A row that was found at a tiny N or K may take other branches at a usual one.
  for (const Axis axis : {&Shape::n, &Shape::k}) {
    const Shape usual = with_size(shape, axis, extent_of(map_.kernel, axis).nearest(kUsualSize));
    if (shape.*axis < usual.*axis && map_.may_try(usual)) add(usual);
  }
  std::uint64_t course = 0;
  for (const std::int64_t m : map_.scan(shape, &Shape::m)) {
    const Shape other = with_size(shape, &Shape::m, m);
    if (map_.visit(other).course != course) add(other);
    course = map_.visit(other).course;
  }
}

std::vector<TableRow> TableRows::all() const {
  std::map<std::uint64_t, std::set<Shape>> confirmed_columns;  // that run each block
  for (const auto& [key, found] : rows_) {
    for (const std::uint64_t block : found.own_blocks) {
      if (found.is_confirmed) confirmed_columns[block].insert(column_of(key.first));
    }
  }
  // One column may be confirmed by chance.
  const auto is_of_known_table = [&](std::uint64_t block) {
    return confirmed_columns[block].size() > 1;
  };
  std::vector<TableRow> rows;
  std::set<Shape> columns;
  for (const auto& [key, found] : rows_) {
    TableRow& row = rows.emplace_back(TableRow{key.first, found.example});
    const bool is_first = columns.insert(column_of(row.pinned)).second;
    const bool pins_only_m = row.pinned.n == 0 && row.pinned.k == 0;
    if (!found.is_confirmed && (map_.remembers_shapes() || pins_only_m ||
                                std::ranges::any_of(found.own_blocks, is_of_known_table))) {
      row.rank = TableRow::Rank::kDoubtful;
    } else if (in_memory_.contains(row.example)) {
      row.rank = TableRow::Rank::kInMemory;
    } else if (!is_first && !finds_equal(map_, row.example, {row.example.m})) {
      row.rank = TableRow::Rank::kOtherM;
    }
  }
  return rows;
}

}  // namespace gemmgate
