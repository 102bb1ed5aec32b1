#include "harness/paths/first_calls.hpp"

#include <algorithm>
#include <set>

#include "base/random.hpp"
#include "harness/paths/sizes.hpp"

namespace gemmgate {
namespace {

constexpr std::size_t kMostKeptEvents = 8'000'000;  // about 200 MB
constexpr int kAlikeShapes = 256;
constexpr std::int64_t kLeastSizeToVary = 512;
constexpr Shape kAffordableTop{.m = 1000, .n = 4000, .k = 4000};

// For each place, a sum that changes with how often it ran, and with a comparison's outcomes.
std::map<std::uint64_t, std::uint64_t> tally_of(const Trace& trace) {
  std::map<std::uint64_t, std::uint64_t> tally;
  for (const std::uint64_t place : trace.branches) ++tally[place];
  for (const auto& [place, left, right, block] : trace.comparisons)
    tally[place] += left == right ? 1 : std::uint64_t{1} << (left < right ? 20 : 40);
  return tally;
}

}  // namespace

void FirstCalls::keep(Shape shape, const Trace& trace) {
  if (has(shape)) return;
  events_ += trace.branches.size() + trace.comparisons.size();
  traces_[shape] = events_ > kMostKeptEvents
                       ? Trace{}
                       : Trace{.branches = trace.branches, .comparisons = trace.comparisons};
}

void FirstCalls::learn_noise(const std::vector<Shape>& alike) {
  for (std::size_t i = 1; i < alike.size(); ++i) {
    std::vector<std::pair<std::uint64_t, std::uint64_t>> differing;
    std::ranges::set_symmetric_difference(tally_of(traces_.at(alike[i - 1])),
                                          tally_of(traces_.at(alike[i])),
                                          std::back_inserter(differing));
    for (const auto& [place, sum] : differing) noise_.insert(place);
  }
}

void FirstCalls::restore(Shape shape, Trace& trace) const {
  const Trace& first = traces_.at(shape);
  trace.branches = first.branches;
  trace.comparisons = first.comparisons;
  std::erase_if(trace.branches, [&](std::uint64_t place) { return noise_.contains(place); });
  std::erase_if(trace.comparisons, [&](const auto& each) { return noise_.contains(each.place); });
}

// In a random order, so that they go into a cache at all kinds of places.
std::vector<Shape> alike_shapes(const Configuration& kernel, bool only_affordable) {
  Shape top = nearest_shape(kernel, kAffordableTop);
  for (const Axis axis : kAxes) {
    if (!only_affordable) top.*axis = size_ladder(kernel, axis).back();
  }
  Random random(0);
  std::set<Shape> seen;
  std::vector<Shape> shapes;
  for (int i = 0; i < kAlikeShapes; ++i) {
    Shape shape = top;
    for (const Axis axis : kAxes) {
      const std::int64_t step = extent_of(kernel, axis).multiple;
      if (top.*axis >= std::max(kLeastSizeToVary, 20 * step))
        shape.*axis = (((top.*axis / step - 2) | 1) - 2 * random.between(0, 7)) * step;
    }
    if (kernel.accepts(shape) && seen.insert(shape).second) shapes.push_back(shape);
  }
  return shapes;
}

}  // namespace gemmgate
