#include "harness/plan/plan.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/random.hpp"

namespace gemmgate {
namespace {

constexpr std::array kUsualTiles{16, 32, 64, 128, 256};  // for a kernel that declares none
constexpr std::int64_t kLongestSweep = 513;
constexpr double kCheapSweepProducts = 1e7;

Shape at_rows(const VectorInfo& vector, std::int64_t m) {
  return {m, vector.problem.shape.n, vector.problem.shape.k};
}

bool takes(const Configuration& kernel, const VectorInfo& vector) {
  return reason_to_skip(kernel, vector, kernel.m.at_most(vector.rows())).empty();
}

// Every M up to this one is tried, on some of the vectors.
std::int64_t sweep_end(const Extent& rows) {
  std::int64_t end = rows.tile > 0 ? rows.tile : 64;
  for (const std::int64_t at : rows.switches) end = at < 256 ? std::max(end, at) : end;
  return std::min({rows.at_least(1) + end, rows.max, kLongestSweep});
}

// The cheapest of the vectors that can show the most, with N in full tiles or as ragged as can be.
const VectorInfo* sweep_vector(const Configuration& kernel, const std::vector<VectorInfo>& vectors,
                               bool ragged) {
  const std::int64_t width = kernel.n.tile > 0 ? kernel.n.tile : 64;
  const auto merit = [&](const VectorInfo* vector) {
    const auto [m, n, k] = vector->problem.shape;
    const int fit =
        ragged ? (n > width && n % width != 0 ? 1 + n % 2 : 0) : (n % width == 0 ? 1 : 0);
    return std::tuple(std::min(m, sweep_end(kernel.m)), vector->traits().tests_every_product,
                      vector->exact_bits > 0, fit, std::min<std::int64_t>(n, 16),
                      std::min<std::int64_t>(k, 32), -n * k);
  };
  const VectorInfo* best = nullptr;
  for (const VectorInfo& vector : vectors) {
    if (takes(kernel, vector) && vector.repeat_to == 0 &&
        (best == nullptr || merit(&vector) > merit(best)))
      best = &vector;
  }
  return best;
}

bool is_cheap_to_sweep(const Configuration& kernel, const VectorInfo& vector) {
  const std::int64_t end = sweep_end(kernel.m);
  return vector.traits().tests_every_product &&
         end * at_rows(vector, end).products() <= kCheapSweepProducts;
}

void add_derived_cases(const Configuration& kernel, bool sweep, VectorPlan& plan) {
  const VectorInfo& vector = *plan.vector;
  const std::int64_t top = kernel.m.at_most(vector.rows());
  std::map<std::int64_t, Depth, std::greater<>> depths;
  if (vector.repeat_to == 0) {
    for (std::int64_t m = 1; sweep && m <= std::min(top, sweep_end(kernel.m)); ++m) {
      if (kernel.m.accepts(m)) depths[m] = Depth::kOnce;
    }
    // One more M, another on each vector, so that a run meets many pairs of M and shape.
    Random random(hash_text(vector.id));
    depths[kernel.m.at_least(random.between(1, std::min(top, 2 * sweep_end(kernel.m))))] =
        Depth::kOnce;
    // A dispatcher may be repeatable at one M and not at another. A sum whose order varies shows
    // only on a vector that is sensitive to order, so that one gets all checks at every edge.
    const bool everywhere = sweep || vector.traits().sensitive_to_order;
    for (const std::int64_t m : edge_sizes(kernel.m)) {
      if (m < top) depths[m] = everywhere ? Depth::kFull : Depth::kTwice;
    }
  }
  depths[top] = vector.repeat_to == 0 ? Depth::kFull : Depth::kOnce;
  if (sweep) depths[top] = Depth::kExhaustive;
  for (const auto& [m, depth] : depths) plan.cases.push_back({&kernel, m, depth});
}

void add_chosen_cases(const Configuration& kernel, const std::vector<std::int64_t>& chosen_m,
                      VectorPlan& plan) {
  const VectorInfo& vector = *plan.vector;
  for (const std::int64_t m :
       std::set<std::int64_t, std::greater<>>(chosen_m.begin(), chosen_m.end())) {
    plan.cases.push_back({&kernel, m,
                          m > vector.problem.shape.m ? Depth::kOnce : Depth::kExhaustive,
                          reason_to_skip(kernel, vector, m)});
  }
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

std::string reason_to_skip(const Configuration& kernel, const VectorInfo& vector, std::int64_t m) {
  if (!kernel.takes_formats(vector.problem)) return "it takes other formats";
  if (!kernel.accepts(at_rows(vector, m))) return kernel.objection(at_rows(vector, m));
  if (m > vector.rows()) return strfmt("the vector has only {}", counted(vector.rows(), "row"));
  // Such a kernel may saturate on purpose. `extremes` is for those that must not.
  if (vector.traits().needs_range_of_bf16 && kernel.output == kF16.name)
    return strfmt("`{}` is not for f16 outputs", vector.pattern);
  return "";
}

std::vector<std::int64_t> edge_sizes(const Extent& extent) {
  std::vector<std::int64_t> edges = extent.switches;
  if (extent.tile > 0) {
    edges.push_back(extent.tile);
  } else {
    edges.insert(edges.end(), kUsualTiles.begin(), kUsualTiles.end());
  }
  std::set<std::int64_t> sizes{extent.at_least(1)};
  for (const std::int64_t edge : edges) {
    sizes.insert({extent.at_most(edge - 1), extent.at_most(edge), extent.at_least(edge + 1)});
  }
  if (extent.tile > 0)
    sizes.insert({extent.at_most(2 * extent.tile - 1), extent.at_most(2 * extent.tile),
                  extent.at_least(2 * extent.tile + 1)});
  if (extent.max <= kLargestExtent) sizes.insert(extent.at_most(extent.max));
  sizes.erase(0);
  return {sizes.begin(), sizes.end()};
}

std::vector<VectorPlan> plan_cases(const std::vector<Configuration>& kernels,
                                   const std::vector<VectorInfo>& vectors,
                                   const std::vector<std::int64_t>& chosen_m) {
  std::vector<VectorPlan> plans;
  plans.reserve(vectors.size());
  for (const VectorInfo& vector : vectors) plans.push_back({&vector});
  for (const Configuration& kernel : kernels) {
    const std::array swept{sweep_vector(kernel, vectors, false),
                           sweep_vector(kernel, vectors, true)};
    for (VectorPlan& plan : plans) {
      const VectorInfo& vector = *plan.vector;
      if (!kernel.takes_formats(vector.problem)) continue;
      if (!chosen_m.empty()) {
        add_chosen_cases(kernel, chosen_m, plan);
      } else if (takes(kernel, vector)) {
        add_derived_cases(
            kernel, &vector == swept[0] || &vector == swept[1] || is_cheap_to_sweep(kernel, vector),
            plan);
      } else {
        plan.cases.push_back(
            {&kernel, vector.rows(), Depth::kOnce, reason_to_skip(kernel, vector, vector.rows())});
      }
    }
  }
  return plans;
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
  // Dealt back and forth, so that no shard always gets the heaviest case of a round.
  for (std::size_t rank = 0; rank < by_work.size(); ++rank) {
    const int turn = rank % shard.count;
    const int shard_index = rank / shard.count % 2 == 0 ? turn + 1 : shard.count - turn;
    if (shard_index != shard.index) by_work[rank].second->kernel = nullptr;
  }
  for (VectorPlan& vector : plan)
    std::erase_if(vector.cases, [](const Case& each) { return each.kernel == nullptr; });
}

std::int64_t count_cases(const std::vector<VectorPlan>& plan) {
  std::int64_t count = 0;
  for (const VectorPlan& vector : plan) count += vector.cases.size();
  return count;
}

}  // namespace gemmgate
