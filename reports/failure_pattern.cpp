#include "reports/failure_pattern.hpp"

#include <algorithm>
#include <functional>
#include <set>

#include "base/text.hpp"

namespace gemmgate {
namespace {

constexpr std::int64_t kLargestMultiple = 512;
constexpr std::size_t kFewestShapes = 8;
constexpr std::int64_t kFewExplained = 3;
constexpr double kLeastShare = 0.75;

struct Axis {
  std::int64_t Shape::* size;
  char letter, setting;
};
constexpr std::array kAxes{Axis{&Shape::k, 'K', 'k'}, Axis{&Shape::n, 'N', 'n'},
                           Axis{&Shape::m, 'M', 'm'}};

// The share of the suspect cases that fail; 0 unless there are other cases, and they all pass.
double share_failing(std::span<const ShapeVerdict> cases,
                     const std::function<bool(Shape)>& suspect) {
  std::int64_t suspects = 0;
  std::int64_t failures = 0;
  for (const ShapeVerdict& each : cases) {
    if (each.failed && !suspect(each.shape)) return 0;
    suspects += suspect(each.shape) ? 1 : 0;
    failures += each.failed ? 1 : 0;
  }
  return suspects == std::ssize(cases) ? 0 : static_cast<double>(failures) / suspects;
}

// The declaration that would leave out all failures, and the fewest passes with them.
std::string describe_limit(std::span<const ShapeVerdict> cases) {
  double best = kLeastShare;
  std::string text;
  const auto consider = [&](const std::function<bool(Shape)>& suspect, const std::string& where,
                            const std::string& remedy) {
    const double share = share_failing(cases, suspect);
    if (share <= best) return;
    best = share;
    text =
        strfmt("fails, of the shapes tried, only where {}; if it is not meant for such shapes, {}",
               where, remedy);
  };
  for (const Axis& axis : kAxes) {
    for (std::int64_t step = 2; step <= kLargestMultiple; step *= 2) {
      consider([&](Shape shape) { return shape.*axis.size % step != 0; },
               strfmt("{} is not a multiple of {}", axis.letter, step),
               strfmt("declare its {}_multiple", axis.setting));
    }
    std::int64_t least = INT64_MAX;
    for (const ShapeVerdict& each : cases)
      least = each.failed ? std::min(least, each.shape.*axis.size) : least;
    std::int64_t passing = 0;
    for (const ShapeVerdict& each : cases) {
      if (each.shape.*axis.size < least) passing = std::max(passing, each.shape.*axis.size);
    }
    consider([&](Shape shape) { return shape.*axis.size > passing; },
             strfmt("{} is above {}", axis.letter, passing),
             strfmt("narrow its {}_range", axis.setting));
  }
  return text;
}

}  // namespace

std::string describe_failure_pattern(const Configuration& kernel,
                                     std::span<const ShapeVerdict> cases) {
  std::set<Shape> failing;
  for (const ShapeVerdict& each : cases) {
    if (each.failed) failing.insert(each.shape);
  }
  if (failing.empty()) return "";
  if (std::ranges::all_of(cases,
                          [](const ShapeVerdict& each) { return each.large || !each.failed; })) {
    return failing.size() < cases.size() ? kernel.name +
                                               " fails only on the largest shapes tried, so look "
                                               "at its grid, its fixed sizes and its indices"
                                         : "";
  }
  if (const std::string limit = describe_limit(cases); !limit.empty())
    return kernel.name + " " + limit;
  const auto failures = std::ranges::count_if(cases, &ShapeVerdict::failed);
  const auto explained = std::ranges::count_if(cases, &ShapeVerdict::explained);
  if (failing.size() < kFewestShapes || failures < 0.9 * cases.size() || explained > kFewExplained)
    return "";
  return strfmt(
      "{} fails nearly every case, so check its glue: the order of the arguments, its workspace "
      "and counters, and that it takes {} activations and {} weights and writes {}",
      kernel.name, kernel.activations, kernel.weights, kernel.output);
}

}  // namespace gemmgate
