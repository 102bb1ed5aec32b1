#include "harness/paths/shape_map.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "base/hash.hpp"
#include "harness/plan/edges.hpp"

namespace gemmgate {
namespace {

constexpr std::uint64_t kMostSplits = 64;       // a deeper grid counts tiles
constexpr std::uint64_t kMostExactRounds = 16;  // of a loop; above, only their magnitude counts
constexpr std::size_t kMostCombined = 6;
constexpr std::size_t kMostComparedSizes = 512;  // at one place
constexpr int kMostCallsBeforeAnyTrace = 64;
constexpr double kEventsPerEffort = 500;

template <class... Words>
std::uint64_t hash_words(Words... words) {
  const std::array<std::uint64_t, sizeof...(Words)> all{static_cast<std::uint64_t>(words)...};
  return hash_bytes(all.data(), sizeof all);
}

// Work that is queued again, as by a loop over chunks of rows, counts once. The order does not
// count, because a graph has none. Nor does the size of a block, which may follow N or K closely.
std::uint64_t path_of(const Trace& trace) {
  if (trace.ending != Trace::Ending::kReturned) return hash_words(trace.ending);
  std::set<std::uint64_t> distinct;
  for (const QueuedWork& work : trace.work) {
    distinct.insert(hash_words(work.kind, hash_text(work.kernel), work.grid[2] > 1));
  }
  std::uint64_t hash = hash_words(trace.has_workspace, trace.has_counters);
  for (const std::uint64_t each : distinct) hash = hash_words(hash, each);
  return hash;
}

std::uint64_t splits_of(const Trace& trace) {
  std::uint64_t depth = 1;
  for (const QueuedWork& work : trace.work) depth = std::max<std::uint64_t>(depth, work.grid[2]);
  return std::min(depth, kMostSplits + 1);
}

std::uint64_t course_of(const Trace& trace, std::uint64_t path) {
  std::uint64_t course = hash_words(path, splits_of(trace));
  for (const std::uint64_t place : trace.branches) course += hash_words(place);
  return course;
}

std::vector<std::uint64_t> blocks_of(const Trace& trace) {
  std::vector<std::uint64_t> places = trace.branches;
  std::ranges::sort(places);
  places.erase(std::ranges::unique(places).begin(), places.end());
  return places;
}

// Unsigned, because `33 <= m && m <= 40` is compiled as `m - 33 < 8` without a sign.
void add_combinations(const Trace& trace, std::uint64_t path, std::vector<Feature>& features) {
  const std::vector<TracedComparison>& all = trace.comparisons;
  for (std::size_t first = 0, end = 0; first < all.size(); first = end) {
    std::uint64_t hash = path;
    int matches = 0;
    for (; end < all.size() && all[end].block == all[first].block && end < first + kMostCombined;
         ++end) {
      const std::uint64_t left = all[end].left;
      const std::uint64_t right = all[end].right;
      hash = hash_words(hash, all[end].place, left < right, left == right);
      matches += static_cast<int>(left == right && left > 1);
    }
    // Two sizes that match are a tuned shape, whether or not the compiler has left it a branch.
    if (end > first + 1)
      features.push_back(
          {hash, matches > 1 ? Feature::Kind::kDetail : Feature::Kind::kCombination});
  }
}

std::uint64_t route_of(const Trace& trace, std::uint64_t path) {
  const std::vector<std::uint64_t> places = blocks_of(trace);
  return hash_words(path, splits_of(trace),
                    hash_bytes(places.data(), places.size() * sizeof(std::uint64_t)));
}

}  // namespace

ShapeMap::ShapeMap(const Configuration& configuration, DryRuns runs, const CostModel& costs,
                   bool only_affordable)
    : kernel(configuration),
      cost(costs),
      runs_(std::move(runs)),
      only_affordable_(only_affordable) {
  for (const Axis axis : kAxes) {
    const auto& ladder = ladders_[index_of(axis)] = size_ladder(kernel, axis);
    sizes_[index_of(axis)] = {ladder.begin(), ladder.end()};
  }
}

// Shapes at which the launcher needs the device are one more path. On a GPU such a call may spoil
// all later ones, so a shape that worked is tried again.
void ShapeMap::call(Shape shape) {
  const auto trace_at = [&](Shape at, Trace& trace) {
    trace.ending = Trace::Ending::kReturned;
    trace.work.clear();
    trace.branches.clear();
    trace.comparisons.clear();
    runs_.run(at, trace);
    effort_ += std::max(1.0, trace.work.size() / 2.0) +
               (trace.branches.size() + trace.comparisons.size()) / kEventsPerEffort;
    return trace.ending != Trace::Ending::kNeedsDevice;
  };
  if (trace_at(shape, trace_)) {
    last_traced_ = shape;
    return;
  }
  Trace again;
  if (last_traced_ == Shape{} ? ++calls_before_any_trace_ > kMostCallsBeforeAnyTrace
                              : !trace_at(last_traced_, again))
    throw CannotDryRun{trace_.message, last_traced_ == Shape{} ? Shape{} : shape};
}

const Trace& ShapeMap::run(Shape shape) {
  if (remembers_shapes_ && !first_calls_.has(shape)) {
    call(shape);
    first_calls_.keep(shape, trace_);
  }
  call(shape);
  if (remembers_shapes_) first_calls_.restore(shape, trace_);
  return trace_;
}

void ShapeMap::warm_up(const std::vector<Shape>& shapes) {
  std::size_t changed = 0;
  for (const Shape shape : shapes) {
    if (!may_try(shape)) continue;
    const std::uint64_t first = glance(shape);
    first_calls_.keep(shape, trace_);
    changed += glance(shape) != first ? 1 : 0;
  }
  // A few changes come from what each path sets up once.
  remembers_shapes_ = changed > shapes.size() / 16;
  if (!remembers_shapes_) {
    first_calls_ = {};
    return;
  }
  std::vector<Shape> alike = alike_shapes(kernel, only_affordable_);
  std::erase_if(alike, [&](Shape shape) { return !may_try(shape) || first_calls_.has(shape); });
  for (const Shape shape : alike) run(shape);
  first_calls_.learn_noise(alike);
}

bool ShapeMap::may_try(Shape shape) const {
  return kernel.accepts(shape) && std::max({shape.m, shape.n, shape.k}) <= kMostRepeatedElements &&
         (!only_affordable_ || cost.can_afford(shape));
}

std::uint64_t ShapeMap::glance(Shape shape) {
  if (!may_try(shape)) return 0;
  const Trace& trace = run(shape);
  return route_of(trace, path_of(trace));
}

std::uint64_t ShapeMap::course_at(Shape shape) {
  const Trace& trace = run(shape);
  return course_of(trace, path_of(trace));
}

bool ShapeMap::share_path(Shape one, Shape other) {
  const std::uint64_t path = path_of(run(one));
  return path_of(run(other)) == path;
}

std::vector<std::uint64_t> ShapeMap::blocks_at(Shape shape) {
  return may_try(shape) ? blocks_of(run(shape)) : std::vector<std::uint64_t>{};
}

std::vector<TracedComparison> ShapeMap::comparisons_at(Shape shape) {
  return may_try(shape) ? run(shape).comparisons : std::vector<TracedComparison>{};
}

std::vector<Feature> ShapeMap::features_of(const Trace& trace, std::uint64_t path,
                                           Shape shape) const {
  enum Kind { kBranch, kRounds, kComparison, kSplits, kCell, kWaves, kMagnitude };
  std::vector<Feature> features{{hash_words(path, kSplits, splits_of(trace))},
                                {hash_words(path, kCell, declared_cell(kernel, shape))}};
  for (const Axis axis : kAxes) {
    const int bits = std::bit_width(static_cast<std::uint64_t>(shape.*axis));
    features.push_back(
        {hash_words(path, kMagnitude, index_of(axis), bits), Feature::Kind::kMagnitude});
  }
  for (const QueuedWork& work : trace.work)
    features.push_back({hash_words(path, kWaves, work.threads() / 32, work.threads() % 32 == 0)});
  std::vector<std::uint64_t> places = trace.branches;
  std::ranges::sort(places);
  for (auto first = places.begin(); first != places.end();) {
    const auto end = std::upper_bound(first, places.end(), *first);
    const std::uint64_t rounds = end - first;
    features.push_back({hash_words(path, kBranch, *first), Feature::Kind::kBranch});
    if (rounds > 1) {
      features.push_back({hash_words(path, kRounds, *first,
                                     rounds <= kMostExactRounds ? rounds : std::bit_ceil(rounds))});
    }
    first = end;
  }
  for (const auto& [place, left, right, block] : trace.comparisons)
    features.push_back({hash_words(path, kComparison, place, left < right, left == right)});
  add_combinations(trace, path, features);
  std::ranges::sort(features);
  features.erase(std::ranges::unique(features).begin(), features.end());
  return features;
}

const Visit& ShapeMap::visit(Shape shape) {
  static const Visit kNotTried;
  if (const auto known = visits_.find(shape); known != visits_.end()) return known->second;
  if (!may_try(shape)) return kNotTried;
  std::uint64_t path = path_of(run(shape));
  std::vector<Feature> features = features_of(trace_, path, shape);
  if (!feature_sets_.contains(features)) {  // What is new may happen only on a first call.
    path = path_of(run(shape));
    features = features_of(trace_, path, shape);
  }

  note_compared_sizes(shape);
  const auto [index, is_new_path] = path_indices_.try_emplace(path, paths_.size());
  if (is_new_path) {
    paths_.push_back(
        {trace_.ending, trace_.message, trace_.has_workspace, trace_.has_counters, trace_.work});
    new_paths_.push_back(shape);
  }
  std::vector<QueuedWork>& usual = paths_[index->second].work;
  for (std::size_t i = 0; i < std::min(usual.size(), trace_.work.size()); ++i) {
    if (usual[i].kernel == trace_.work[i].kernel && usual[i].block != trace_.work[i].block)
      usual[i].block = {};
  }
  const auto [stored, is_new_set] = feature_sets_.insert(std::move(features));
  const std::size_t branches_before = branches_.size();
  for (const Feature& feature : *stored) {
    if (is_new_set && feature.is_branch()) branches_.insert(feature.hash);
  }
  if (!is_new_path && branches_.size() > branches_before) new_branches_.push_back(shape);

  Visit visit{.path = index->second,
              .route = route_of(trace_, path),
              .course = course_of(trace_, path),
              .features = &*stored};
  std::size_t kernels = 0;
  for (const QueuedWork& work : trace_.work) {
    if (work.kind == QueuedWork::Kind::kKernel && kernels < visit.blocks.size())
      visit.blocks[kernels++] = 1.0 * work.grid[0] * work.grid[1] * work.grid[2];
  }
  return visits_[shape] = visit;
}

// A hash table compares a size only with the keys of its bucket, so it takes many shapes to see
// all.
void ShapeMap::note_compared_sizes(Shape shape) {
  for (const auto& [place, left, right, block] : trace_.comparisons) {
    for (const Axis axis : kAxes) {
      if ((left == shape.*axis) == (right == shape.*axis)) continue;
      const std::int64_t size = left == shape.*axis ? right : left;
      if (size == shape.m || size == shape.n || size == shape.k || size > kLargestExtent ||
          !extent_of(kernel, axis).accepts(size))
        continue;
      std::map<std::int64_t, Shape>& sizes = compared_[{place, index_of(axis)}];
      if (sizes.size() < kMostComparedSizes) sizes.try_emplace(size, with_size(shape, axis, size));
    }
  }
}

std::vector<Shape> ShapeMap::compared_shapes() const {
  std::vector<Shape> shapes;
  for (const auto& [where, sizes] : compared_) {
    for (const auto& [size, shape] : sizes) shapes.push_back(shape);
  }
  return shapes;
}

Shape ShapeMap::approach(Shape from, Shape wanted, const Region& region) {
  wanted = nearest_shape(kernel, wanted);
  if (may_try(wanted) && region(wanted)) return wanted;
  // A second round, because one size may have made room for another.
  for (int round = 0; round < 2; ++round) {
    for (const Axis axis : kAxes) {
      const std::set<std::int64_t>& known = sizes_[index_of(axis)];
      const auto [low, high] = std::minmax(from.*axis, wanted.*axis);
      std::vector<std::int64_t> sizes{low};
      sizes.insert(sizes.end(), known.upper_bound(low), known.upper_bound(high));
      sizes.push_back(high);
      if (wanted.*axis > from.*axis) std::ranges::reverse(sizes);
      const auto inside = std::ranges::find_if(sizes, [&](std::int64_t size) {
        return may_try(with_size(from, axis, size)) && region(with_size(from, axis, size));
      });
      if (inside != sizes.end()) from.*axis = *inside;
    }
  }
  return from;
}

void ShapeMap::bisect(Shape low, Shape high, Axis axis, std::set<std::int64_t>& sizes) {
  const std::int64_t step = extent_of(kernel, axis).multiple;
  // After a border, the search goes on to the next. Routes that alternate would never let it end.
  for (int borders = 0; borders < 3 && visit(low).route != visit(high).route; ++borders) {
    Shape above = high;
    while (above.*axis - low.*axis > step) {
      const Shape middle = with_size(low, axis, (low.*axis + above.*axis) / 2 / step * step);
      (visit(middle).route == visit(low).route ? low : above) = middle;
    }
    for (const auto& [inside, outside] : {std::pair(low, above), std::pair(above, low)}) {
      if (visit(inside).path < 0 || visit(outside).path < 0) continue;
      sizes.insert(inside.*axis);
      const auto [border, is_new] =
          borders_.try_emplace({index_of(axis), visit(inside).route, visit(outside).route}, inside);
      if (!is_new && cost(inside) >= cost(border->second)) continue;
      border->second = inside;
      add_landmark(axis, inside.*axis);
    }
    low = above;
  }
}

std::vector<std::int64_t> ShapeMap::scan(Shape through, Axis axis, std::int64_t largest) {
  std::set<std::int64_t> rungs{through.*axis};
  for (const std::int64_t size : ladders_[index_of(axis)]) {
    if (size <= largest) rungs.insert(size);
  }
  std::set<std::int64_t> sizes = rungs;
  std::int64_t below = *rungs.begin();
  for (const std::int64_t size : rungs) {
    bisect(with_size(through, axis, std::exchange(below, size)), with_size(through, axis, size),
           axis, sizes);
  }
  return {sizes.begin(), sizes.end()};
}

std::vector<Shape> ShapeMap::shapes_on(int path) const {
  std::vector<std::pair<double, Shape>> costed;
  for (const auto& [shape, visit] : visits_) {
    if (visit.path == path) costed.emplace_back(cost(shape), shape);
  }
  std::ranges::sort(costed);
  std::vector<Shape> shapes(costed.size());
  std::ranges::transform(costed, shapes.begin(), &std::pair<double, Shape>::second);
  return shapes;
}

std::vector<Shape> ShapeMap::take_discoveries() {
  return std::exchange(new_paths_.empty() ? new_branches_ : new_paths_, {});
}

std::vector<ShapeMap::Border> ShapeMap::borders() const {
  std::vector<Border> all;
  all.reserve(borders_.size());
  for (const auto& [key, shape] : borders_) all.push_back({kAxes[std::get<0>(key)], shape});
  return all;
}

}  // namespace gemmgate
