#include "reports/failure_pattern.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "base/text.hpp"

namespace gemmgate {
namespace {

using Cases = std::span<const ShapeVerdict>;

constexpr std::int64_t kLargestMultiple = 512;
constexpr double kLeastShareFailing = 0.75;
constexpr double kMostChance = 0.01;
constexpr std::size_t kFewestShapesForGlue = 8;
constexpr std::int64_t kFewExplained = 3;

// A kind of case that may be where the fault lies.
struct Suspects {
  std::string description;
  std::function<bool(const ShapeVerdict&)> contain;
  // Cases that share a key stand or fall together, and so count as one observation.
  std::function<Shape(Shape)> key;
};

// With these causes, whether a case fails depends on the launches before it or on timing.
bool is_independent_of_shape(CauseId cause) {
  using enum CauseId;
  return std::set{kCounterNotReset, kStale,      kRace,        kNotRepeatable, kWrongStream,
                  kLdsRace,         kGlobalRace, kMissingWait, kKeptState,     kCachedOperand}
      .contains(cause);
}

// A crash or a stray write is what wrong glue gives, so it does not speak against that.
bool explains_values(CauseId cause) {
  return cause != CauseId::kNone && cause != CauseId::kCrash && cause != CauseId::kWriteOutOfBounds;
}

// The chance that failures which fell at random would all fall among the suspects.
double chance_of(Cases cases, const Suspects& suspects) {
  std::set<Shape> all;
  std::set<Shape> suspected;
  std::set<Shape> failing;
  for (const ShapeVerdict& each : cases) {
    all.insert(suspects.key(each.shape));
    if (suspects.contain(each)) suspected.insert(suspects.key(each.shape));
    if (each.failed) failing.insert(suspects.key(each.shape));
  }
  double chance = 1;
  for (std::size_t drawn = 0; drawn < failing.size(); ++drawn)
    chance *= static_cast<double>(suspected.size() - drawn) / (all.size() - drawn);
  return chance;
}

// The share of the suspects that fail; 0 if any other case fails, or if chance could explain it.
double share_failing(Cases cases, const Suspects& suspects) {
  const auto fails_unsuspected = [&](const ShapeVerdict& each) {
    return each.failed && !suspects.contain(each);
  };
  if (std::ranges::any_of(cases, fails_unsuspected) || chance_of(cases, suspects) > kMostChance)
    return 0;
  return static_cast<double>(std::ranges::count_if(cases, &ShapeVerdict::failed)) /
         std::ranges::count_if(cases, suspects.contain);
}

// Sizes that some step does not divide, and sizes above those that all pass.
void add_suspects(Cases cases, std::int64_t Shape::* axis, char letter,
                  std::vector<Suspects>& list) {
  // Every vector runs at many M, and has one N and one K.
  const auto key = [axis](Shape shape) {
    return axis == &Shape::m ? Shape{shape.m, 0, 0} : Shape{0, shape.n, shape.k};
  };
  for (std::int64_t step = 2; step <= kLargestMultiple; step *= 2) {
    list.push_back({strfmt("{} is not a multiple of {}, so look at how it handles the remainder",
                           letter, step),
                    [=](const ShapeVerdict& each) { return each.shape.*axis % step != 0; }, key});
  }
  std::int64_t least_failing = INT64_MAX;
  for (const ShapeVerdict& each : cases) {
    if (each.failed) least_failing = std::min(least_failing, each.shape.*axis);
  }
  std::int64_t passing = 0;
  for (const ShapeVerdict& each : cases) {
    if (each.shape.*axis < least_failing) passing = std::max(passing, each.shape.*axis);
  }
  list.push_back({strfmt("{} is above {}, so look at what changes there", letter, passing),
                  [=](const ShapeVerdict& each) { return each.shape.*axis > passing; }, key});
}

// The kind of shape that has all the failures, and the fewest passes with them.
std::string describe_failing_shapes(Cases cases) {
  const Suspects largest{.contain = &ShapeVerdict::large, .key = std::identity()};
  if (share_failing(cases, largest) > 0) {
    return "fails only on the largest shapes tried, so look at its grid, its fixed sizes and its "
           "indices";
  }
  std::vector<Suspects> list;
  add_suspects(cases, &Shape::k, 'K', list);
  add_suspects(cases, &Shape::n, 'N', list);
  add_suspects(cases, &Shape::m, 'M', list);
  double best = kLeastShareFailing;
  std::string text;
  for (const Suspects& suspects : list) {
    const double share = share_failing(cases, suspects);
    if (share <= best) continue;
    best = share;
    text = "fails, of the shapes tried, only where " + suspects.description;
  }
  return text;
}

bool points_at_glue(Cases cases) {
  std::set<Shape> failing;
  for (const ShapeVerdict& each : cases) {
    if (each.failed) failing.insert(each.shape);
  }
  return failing.size() >= kFewestShapesForGlue &&
         std::ranges::count_if(cases, &ShapeVerdict::failed) >= 0.9 * cases.size() &&
         std::ranges::count_if(cases, explains_values, &ShapeVerdict::cause) <= kFewExplained;
}

}  // namespace

std::string describe_failure_pattern(const Configuration& kernel, Cases cases) {
  if (std::ranges::none_of(cases, is_independent_of_shape, &ShapeVerdict::cause)) {
    if (const std::string shapes = describe_failing_shapes(cases); !shapes.empty())
      return kernel.name + " " + shapes;
  }
  if (!points_at_glue(cases)) return "";
  return strfmt(
      "{} fails nearly every case, so check its glue: the order of the arguments, its workspace "
      "and counters, and that it takes {} and writes {}",
      kernel.name, kernel.problem({}).describe_formats(), kernel.output);
}

}  // namespace gemmgate
