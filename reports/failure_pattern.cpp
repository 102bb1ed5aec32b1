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
// There are far more pairs of kinds than kinds, so a pair must beat chance by more.
constexpr double kMostChance = 0.01, kMostChanceOfPair = 1e-4;
constexpr std::size_t kFewestShapesForGlue = 8;
constexpr std::int64_t kFewExplained = 3;

// A kind of case that may be where the fault lies.
struct Suspects {
  std::string description, advice;
  std::function<bool(const ShapeVerdict&)> contain;
  // Cases that share a key stand or fall together, and so count as one observation.
  std::function<Shape(Shape)> key;
  double most_chance = kMostChance;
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

bool has_all_failures(Cases cases, const Suspects& suspects) {
  return std::ranges::all_of(
      cases, [&](const ShapeVerdict& each) { return !each.failed || suspects.contain(each); });
}

// For suspects that have all the failures.
double share_failing(Cases cases, const Suspects& suspects) {
  return static_cast<double>(std::ranges::count_if(cases, &ShapeVerdict::failed)) /
         std::ranges::count_if(cases, suspects.contain);
}

bool beats_chance(Cases cases, const Suspects& suspects) {
  return chance_of(cases, suspects) <= suspects.most_chance;
}

Suspects both(const Suspects& first, const Suspects& second) {
  return {.description = first.description + " and " + second.description,
          .advice = "what the two have to do with each other",
          .contain =
              [=](const ShapeVerdict& each) { return first.contain(each) && second.contain(each); },
          .key =
              [=](Shape shape) {
                const Shape one = first.key(shape);
                const Shape other = second.key(shape);
                return Shape{std::max(one.m, other.m), std::max(one.n, other.n),
                             std::max(one.k, other.k)};
              },
          .most_chance = kMostChanceOfPair};
}

// Of kinds that have all the failures, the one with the fewest passes. Empty if all have many.
std::string describe_best(Cases cases, const std::vector<Suspects>& list) {
  double best = kLeastShareFailing;
  std::string text;
  for (const Suspects& suspects : list) {
    const double share = share_failing(cases, suspects);
    if (share <= best || !beats_chance(cases, suspects)) continue;
    best = share;
    text = strfmt("fails, of the shapes tried, only where {}, so look at {}", suspects.description,
                  suspects.advice);
  }
  return text;
}

// Sizes that some step does not divide, and sizes above those that all pass.
void add_suspects(Cases cases, std::int64_t Shape::* axis, char letter,
                  std::vector<Suspects>& list) {
  // Every vector runs at many M, and has one N and one K.
  const auto key = [axis](Shape shape) {
    return axis == &Shape::m ? Shape{shape.m, 0, 0} : Shape{0, shape.n, shape.k};
  };
  for (std::int64_t step = 2; step <= kLargestMultiple; step *= 2) {
    list.push_back({strfmt("{} is not a multiple of {}", letter, step),
                    "how it handles the remainder",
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
  list.push_back({strfmt("{} is above {}", letter, passing), "what changes there",
                  [=](const ShapeVerdict& each) { return each.shape.*axis > passing; }, key});
}

std::string describe_failing_shapes(Cases cases) {
  const Suspects largest{.contain = &ShapeVerdict::large, .key = std::identity()};
  if (has_all_failures(cases, largest) && beats_chance(cases, largest)) {
    return "fails only on the largest shapes tried, so look at its grid, its fixed sizes and its "
           "indices";
  }
  std::vector<Suspects> list;
  add_suspects(cases, &Shape::k, 'K', list);
  add_suspects(cases, &Shape::n, 'N', list);
  add_suspects(cases, &Shape::m, 'M', list);
  std::erase_if(list, [&](const Suspects& each) { return !has_all_failures(cases, each); });
  if (std::string text = describe_best(cases, list); !text.empty()) return text;
  // A kind that only chance has ruled out gains nothing by a second.
  std::erase_if(
      list, [&](const Suspects& each) { return share_failing(cases, each) > kLeastShareFailing; });
  std::vector<Suspects> pairs;
  for (auto first = list.begin(); first != list.end(); ++first) {
    for (auto second = first + 1; second != list.end(); ++second)
      pairs.push_back(both(*first, *second));
  }
  return describe_best(cases, pairs);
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
