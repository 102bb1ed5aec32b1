#include "harness/paths/coverage.hpp"

#include <algorithm>

#include "harness/plan/edges.hpp"

namespace gemmgate {
namespace {

// An edge needs only patterns that all the purposes before it have, but for kEveryCode.
bool serves(Target::Purpose given, Target::Purpose needed) {
  using enum Target::Purpose;
  if (needed == kBranch) return given == kBranch || given == kTypical;
  return given == needed || (needed >= kMajorEdge && given < needed && given != kEveryCode);
}

}  // namespace

Target::Purpose purpose_of(const Feature& feature) {
  return feature.kind < Feature::Kind::kCombination ? Target::Purpose::kBranch
                                                    : Target::Purpose::kMinorEdge;
}

void Coverage::add(const Target& target) {
  targets_.push_back(target);
  std::set<std::int64_t> rows{target.shape.m};
  if (target.at_every_edge_of_m) {
    for (const std::int64_t m : edge_sizes(map_.kernel.m)) rows.insert(std::min(m, target.shape.m));
    for (const RowRange& range : row_ranges(map_, target.shape))
      rows.insert({range.first, range.last});
  }
  for (const std::int64_t m : rows) {
    const Shape shape = with_size(target.shape, &Shape::m, m);
    const Visit& visit = map_.visit(shape);
    if (visit.path < 0) continue;
    cases_.emplace(visit.path, std::pair(shape, target.purpose));
    for (const Feature& feature : *visit.features) {
      if (serves(target.purpose, purpose_of(feature))) features_.insert(feature);
    }
  }
}

bool Coverage::has(int path, Target::Purpose purpose, const Region& wanted) const {
  const auto [first, end] = cases_.equal_range(path);
  return std::any_of(first, end, [&](const auto& each) {
    return serves(each.second.second, purpose) && wanted(each.second.first);
  });
}

bool Coverage::has_on_any_path(const Region& wanted) const {
  return std::ranges::any_of(cases_, [&](const auto& each) { return wanted(each.second.first); });
}

}  // namespace gemmgate
