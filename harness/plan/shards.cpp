#include "harness/plan/shards.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"

namespace gemmgate {
namespace {

// Dealt back and forth, so that no part always gets the heaviest of a round.
std::size_t receiver_of(std::size_t rank, std::size_t parts) {
  return rank / parts % 2 == 0 ? rank % parts : parts - 1 - rank % parts;
}

}  // namespace

Shard parse_shard(std::string_view text) {
  const std::vector<std::string> parts = split(text, '/');
  const std::int64_t index = parse_integer(parts.front()).value_or(0);
  const std::int64_t count = parse_integer(parts.back()).value_or(0);
  if (parts.size() != 2 || index < 1 || index > count || count > INT32_MAX)
    fail("shard '{}' is not I/N with I from 1 to N", text);
  return {static_cast<int>(index), static_cast<int>(count)};
}

double work_of(const Case& each, const VectorInfo& vector) {
  if (!each.skip_reason.empty()) return 0;
  constexpr double kOverhead = 2e7;
  const Shape shape{std::max<std::int64_t>(each.m, 16), vector.problem.shape.n,
                    vector.problem.shape.k};
  return (1 + static_cast<int>(each.depth)) * (kOverhead + shape.products());
}

void keep_shard(std::vector<VectorPlan>& plan, Shard shard) {
  std::vector<std::pair<double, Case*>> by_work;
  for (VectorPlan& vector : plan) {
    for (Case& each : vector.cases) by_work.emplace_back(work_of(each, *vector.vector), &each);
  }
  std::ranges::stable_sort(by_work, std::greater<>(),
                           [](const auto& entry) { return entry.first; });
  for (std::size_t rank = 0; rank < by_work.size(); ++rank) {
    if (std::cmp_not_equal(receiver_of(rank, shard.count) + 1, shard.index))
      by_work[rank].second->kernel = nullptr;
  }
  for (VectorPlan& vector : plan)
    std::erase_if(vector.cases, [](const Case& each) { return each.kernel == nullptr; });
}

std::vector<std::vector<const VectorPlan*>> deal_vectors(const std::vector<VectorPlan>& plan,
                                                         std::size_t parts) {
  std::vector<const VectorPlan*> heaviest_first;
  heaviest_first.reserve(plan.size());
  for (const VectorPlan& vector : plan) heaviest_first.push_back(&vector);
  // On a GPU, the time goes with the count of cases more than with their sizes.
  std::ranges::stable_sort(heaviest_first, std::greater<>(),
                           [](const VectorPlan* vector) { return vector->cases.size(); });
  std::vector<std::vector<const VectorPlan*>> dealt(parts);
  for (std::size_t rank = 0; rank < heaviest_first.size(); ++rank)
    dealt[receiver_of(rank, parts)].push_back(heaviest_first[rank]);
  for (auto& part : dealt) std::ranges::sort(part);
  return dealt;
}

std::int64_t count_cases(const std::vector<VectorPlan>& plan) {
  std::int64_t count = 0;
  for (const VectorPlan& vector : plan) count += vector.cases.size();
  return count;
}

}  // namespace gemmgate
