// What a launcher does at each shape that has been tried. Each shape is dry-run once.
#pragma once

#include <map>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "harness/paths/first_calls.hpp"
#include "harness/paths/sizes.hpp"

namespace gemmgate {

/// Something that a case can cover on one path.
struct Feature {
  enum class Kind {
    kBranch,  ///< a block of host code
    /// How often a loop went round, the outcome of a comparison, a count of splits or of waves, or
    /// a cell between the declared switches.
    kDetail,
    /// The outcomes of all the comparisons in one block. Compilers turn `a && b ? x : y` into
    /// straight code, in which no branch shows that both held.
    kCombination,
    /// The power of two at or below M, N or K. A table that it indexes needs no comparison.
    kMagnitude,
  };
  std::uint64_t hash = 0;
  Kind kind = Kind::kDetail;

  bool is_branch() const { return kind == Kind::kBranch; }
  auto operator<=>(const Feature&) const = default;
};

/// From coarse to fine: shapes of the same `course` have the same `route`, and so the same `path`.
struct Visit {
  int path = -1;  ///< an index into ShapeMap::paths(); -1 for a shape that may not be tried
  std::uint64_t route = 0;   ///< the blocks of host code that ran, and the grid's depth
  std::uint64_t course = 0;  ///< how often each ran, too, which tells the rows of a table apart
  const std::vector<Feature>* features = nullptr;  ///< sorted
  std::array<double, 3> blocks{};                  ///< in the grids of its first kernels
};

using Region = std::function<bool(Shape)>;

class ShapeMap {
 public:
  /// With `only_affordable`, shapes that no case could run are not tried.
  ShapeMap(const Configuration& configuration, DryRuns runs, const CostModel& costs,
           bool only_affordable);

  /// Calls the launcher twice at each shape, so that its first use is over, and to see whether it
  /// remembers shapes.
  void warm_up(const std::vector<Shape>& shapes);
  bool remembers_shapes() const { return remembers_shapes_; }

  bool may_try(Shape shape) const;
  const Visit& visit(Shape shape);
  /// The route at a shape, which is then forgotten, so that a guess leaves no mark on the plan.
  std::uint64_t glance(Shape shape);
  /// The same for the course.
  std::uint64_t course_at(Shape shape);
  /// Whether two shapes are on one path. They are forgotten too.
  bool share_path(Shape one, Shape other);
  /// The blocks of host code that run at a shape, sorted. It is forgotten too.
  std::vector<std::uint64_t> blocks_at(Shape shape);
  std::vector<TracedComparison> comparisons_at(Shape shape);

  /// Moves a shape as near to `wanted` as it can get, one size at a time, without leaving `region`.
  Shape approach(Shape from, Shape wanted, const Region& region);
  /// Visits the shapes that differ from `through` along one axis, up to `largest`, and bisects
  /// wherever the route changes. Returns the sizes, in rising order.
  std::vector<std::int64_t> scan(Shape through, Axis axis, std::int64_t largest = kLargestExtent);
  /// A size at which something changes. `approach` tries these beside the ladder's.
  void add_landmark(Axis axis, std::int64_t size) { sizes_[index_of(axis)].insert(size); }

  /// The trace of the first shape of each path, without its host code. A block whose size
  /// varies along the path has the size 0.
  const std::vector<Trace>& paths() const { return paths_; }
  const std::map<Shape, Visit>& visits() const { return visits_; }
  /// The shapes on a path, the cheapest first.
  std::vector<Shape> shapes_on(int path) const;
  /// The shapes that have shown a new path or branch since the last call. Paths come first.
  std::vector<Shape> take_discoveries();
  /// Grows with the time that dry runs have taken, by about one for each.
  double effort() const { return effort_; }

  /// The last shape of a route along an axis. There is one for each pair of routes that meet.
  struct Border {
    Axis axis;
    Shape shape;
  };
  std::vector<Border> borders() const;

  /// Visited shapes, each with one size replaced by a number that the launcher compared it with.
  std::vector<Shape> compared_shapes() const;

  const Configuration& kernel;
  const CostModel& cost;

 private:
  void call(Shape shape);
  const Trace& run(Shape shape);
  void note_compared_sizes(Shape shape);
  std::vector<Feature> features_of(const Trace& trace, std::uint64_t path, Shape shape) const;
  void bisect(Shape low, Shape high, Axis axis, std::set<std::int64_t>& sizes);

  DryRuns runs_;
  bool only_affordable_;
  bool remembers_shapes_ = false;
  FirstCalls first_calls_;
  Shape last_traced_;  ///< the last shape at which the launcher did not need the device
  int calls_before_any_trace_ = 0;
  double effort_ = 0;
  Trace trace_;
  std::array<std::vector<std::int64_t>, 3> ladders_;
  std::array<std::set<std::int64_t>, 3> sizes_;  ///< the ladders and the landmarks
  std::map<Shape, Visit> visits_;
  std::vector<Trace> paths_;
  std::unordered_map<std::uint64_t, int> path_indices_;
  std::set<std::vector<Feature>> feature_sets_;
  std::unordered_set<std::uint64_t> branches_;
  std::map<std::pair<std::uint64_t, int>, std::map<std::int64_t, Shape>>
      compared_;  ///< by place and axis
  std::vector<Shape> new_paths_, new_branches_;
  std::map<std::tuple<int, std::uint64_t, std::uint64_t>, Shape> borders_;  ///< by axis and routes
};

}  // namespace gemmgate
