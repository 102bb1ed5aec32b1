// A probe tells how far the numbers in a condition were from giving its outcome. Of `k == 1472`
// that is |k - 1472|. So the search moves one size a little, sees how the distance changes, and
// jumps to where a straight line would reach 0. This is the branch distance of search-based
// testing.
#include "workflows/steering.hpp"

#include <algorithm>
#include <cmath>

#include "base/parallel.hpp"
#include "generators/generate.hpp"
#include "harness/paths/sizes.hpp"
#include "harness/replay/trial.hpp"

namespace gemmgate {
namespace {

// A planned shape that costs more is not launched here. The search may then find a cheaper one.
constexpr double kCostliestStart = 3e7;
constexpr double kCostOfStartingLaunch = 2e6;
// The search may cost this much of one launch at each planned shape.
constexpr double kShareOfPlan = 0.5, kLeastBudget = 2e9;
// The second step moves a count of tiles, and keeps the size's alignment.
constexpr std::int64_t kLongStep = 256;
constexpr int kMostRounds = 8;  // Each may reach one more of several nested conditions.
constexpr int kMostLostProcesses = 3;

class BranchSearch {
 public:
  BranchSearch(const Subject& subject, const Configuration& kernel, const BranchGoals& goals)
      : subject_(subject.open_again()),
        kernel_(kernel),
        goals_(goals),
        cost_(kernel, /*on_gpu=*/false) {}

  std::vector<Shape> run(std::vector<Target> targets) {
    // Of equally near shapes the first is kept, and typical ones show the most.
    std::ranges::stable_sort(targets, {}, &Target::purpose);
    double cheapest = INFINITY;
    for (const Target& target : targets) cheapest = std::min(cheapest, cost_(target.shape));
    for (const Target& target : targets) {
      if (cost_(target.shape) <= std::max(kCostliestStart, 2 * cheapest)) launch(target.shape);
    }
    double planned_cost = 0;
    for (const Target& target : targets) {
      if (planned_.insert(target.shape).second) planned_cost += cost_(target.shape);
    }
    budget_ = std::max(kLeastBudget, kShareOfPlan * planned_cost);
    spent_ = 0;
    for (int round = 0; round < kMostRounds; ++round) {
      // A copy, because launches add to it.
      for (const auto& [goal, start] : std::map(nearest_)) {
        if (nearest_[goal].distance > 0 && tried_.insert({goal, nearest_[goal].shape}).second)
          approach(goal);
      }
    }
    return found_;
  }

 private:
  using Distances = std::map<std::uint32_t, std::uint64_t>;
  struct Nearest {
    std::uint64_t distance = 0;
    Shape shape;
  };

  // Empty if the shape may not be launched.
  const Distances& launch(Shape shape) {
    const auto [known, is_new] = launched_.try_emplace(shape);
    if (!is_new || !kernel_.accepts(shape) || !cost_.can_afford(shape) ||
        spent_ + cost_(shape) > budget_ || lost_processes_ == kMostLostProcesses)
      return known->second;
    spent_ += kCostOfStartingLaunch + cost_(shape);
    const LaunchReport report = launch_once(shape);
    // A crash loses the readings, and is a fault that the gate must show.
    bool is_wanted = report.ended_its_process();
    lost_processes_ += is_wanted ? 1 : 0;
    for (const auto& [probe, distance] : report.probes) {
      if (!goals_.contains(probe)) continue;
      known->second[probe] = distance;
      const auto [nearest, is_first] = nearest_.try_emplace(probe, Nearest{distance, shape});
      if (!is_first && distance >= nearest->second.distance) continue;
      nearest->second = {distance, shape};
      is_wanted |= distance == 0;
    }
    if (is_wanted && !planned_.empty() && !planned_.contains(shape)) found_.push_back(shape);
    return known->second;
  }

  LaunchReport launch_once(Shape shape) const {
    const Vector vector = generate_vector({kernel_.problem(shape), &kDense});
    const Judge judge(vector);
    subject_->use_weights(vector.operands);
    const CaseContext context{*subject_, judge, kernel_, claim_of(kernel_, {}), shape.m};
    return context.run({{.fresh_counters = true, .resets_probes = true}}).report;
  }

  void approach(std::uint32_t goal) {
    const Nearest start = nearest_[goal];
    for (const Axis axis : kAxes) {
      const std::int64_t small = extent_of(kernel_, axis).multiple;
      for (const std::int64_t step : {small, -small, round_up(kLongStep, small)}) {
        jump(goal, start, axis, step);
        if (nearest_[goal].distance == 0) return;
      }
    }
  }

  void jump(std::uint32_t goal, const Nearest& start, Axis axis, std::int64_t step) {
    const std::int64_t size = start.shape.*axis;
    const Distances& beside = launch(with_size(start.shape, axis, size + step));
    const auto moved = beside.find(goal);
    if (moved == beside.end() || moved->second == 0 || moved->second == start.distance) return;
    const double gain = static_cast<double>(start.distance) - static_cast<double>(moved->second);
    const double target = size + step * (start.distance / gain);
    if (target < 1 || target > kLargestExtent) return;
    // Where the distance moves in steps of a tile, the line meets 0 somewhere inside one.
    const Extent& extent = extent_of(kernel_, axis);
    for (const std::int64_t other : {extent.at_least(std::llround(std::ceil(target))),
                                     extent.at_most(std::llround(std::floor(target)))}) {
      if (nearest_[goal].distance > 0) launch(with_size(start.shape, axis, other));
    }
  }

  std::unique_ptr<Subject> subject_;
  const Configuration& kernel_;
  const BranchGoals& goals_;
  CostModel cost_;
  double spent_ = 0, budget_ = INFINITY;
  int lost_processes_ = 0;
  std::map<Shape, Distances> launched_;
  std::map<std::uint32_t, Nearest> nearest_;  ///< for each goal whose condition has been evaluated
  std::set<std::pair<std::uint32_t, Shape>> tried_;
  std::set<Shape> planned_;  ///< empty until the search starts
  std::vector<Shape> found_;
};

}  // namespace

BranchGoals goals_in(const ProbedCode& code) {
  BranchGoals goals;
  std::uint32_t index = 0;
  for (const ProbedFunction& function : code.functions) {
    for (const CodeProbe& probe : function.probes) {
      if (function.on_device && !probe.outcome.empty()) goals.insert(index);
      ++index;
    }
  }
  return goals;
}

std::vector<Shape> steer_to_branches(const Subject& subject, const Configuration& kernel,
                                     const BranchGoals& goals, const std::vector<Target>& targets) {
  return BranchSearch(subject, kernel, goals).run(targets);
}

}  // namespace gemmgate
