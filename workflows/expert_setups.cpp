#include "workflows/expert_setups.hpp"

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/text.hpp"
#include "harness/paths/sizes.hpp"

namespace gemmgate {
namespace {

struct Counts {
  std::int64_t experts, top_k;
};

constexpr std::array<Counts, 3> kCountsForRoutings{{{6, 1}, {11, 2}, {7, 3}}};
// The other top-k up to 8, with one expert, all experts, and more than a wave, a block and a byte.
constexpr std::array<Counts, 7> kUnusualCounts{
    {{1, 1}, {8, 8}, {16, 7}, {33, 4}, {65, 5}, {130, 6}, {300, 2}}};
// The order of a sum shows from three slots on, and whether it is a tree from four on.
constexpr std::array<Counts, 3> kCountsForSlotOrder{{{5, 4}, {3, 3}, {2, 2}}};

// Above these, a vector is there for its size, and is routed evenly.
constexpr double kManyProducts = 5e7;
constexpr std::int64_t kManyRows = 1024;

std::vector<const Routing*> routings_for(const Configuration& kernel) {
  std::vector<const Routing*> routings;
  for (const Routing* routing : all_routings()) {
    const bool fits_tile = routing->tile == 0 || routing == &routing_for_tile(kernel.m.tile);
    if (fits_tile && !routing->has_tiny_weights &&
        (kernel.expert_parallel || !routing->has_other_ranks))
      routings.push_back(routing);
  }
  return routings;
}

void set_up(VectorRequest& request, const Configuration& kernel, Counts counts,
            const Routing& routing) {
  request.problem.experts = kernel.experts_near(counts.experts, counts.top_k);
  request.routing = &routing;
}

std::vector<Counts> unusual_counts_for(const Configuration& kernel) {
  std::vector<Counts> counts(kUnusualCounts.begin(), kUnusualCounts.end());
  // A declared range is tried at its end, unless that is beyond what a vector can have.
  if (kernel.experts.max <= kMostExperts) counts.push_back({kernel.experts.max, 2});
  if (kernel.top_k.max <= kLargestTopK) counts.push_back({kernel.top_k.max + 3, kernel.top_k.max});
  return counts;
}

bool is_too_large(const Configuration& kernel, const VectorRequest& request) {
  return !fits_default_vector(kernel, request.problem, request.repeat_to);
}

// With as many slots as matter and fit. It stays too large if two do not.
void set_up_for_slot_order(VectorRequest& request, const Configuration& kernel) {
  for (const Counts counts : kCountsForSlotOrder) {
    set_up(request, kernel, counts, kEvenRouting);
    if (!is_too_large(kernel, request)) return;
  }
}

}  // namespace

void route_requests(const Configuration& kernel, std::vector<VectorRequest>& requests) {
  if (kernel.routing.empty() || requests.empty()) return;
  // A vector that loses most of its slots, or most of its experts, would waste its pattern.
  std::vector<const Routing*> routings = routings_for(kernel);
  std::erase(routings, &kOtherRanks);
  for (VectorRequest& request : requests) {
    if (request.pattern == &kSlotOrder) {
      set_up_for_slot_order(request, kernel);
      continue;
    }
    Shape shape = request.problem.shape;
    shape.m = std::max(shape.m, request.repeat_to);
    Random random(hash_text(strfmt("{} {}", request.pattern->name, to_string(shape))));
    const bool is_large = shape.products() > kManyProducts || shape.m > kManyRows;
    if (!is_large && request.pattern == &kDense)
      request.routing = routings[random.between(0, routings.size() - 1)];
    if (is_too_large(kernel, request)) set_up(request, kernel, {kFewestExperts, 1}, kEvenRouting);
  }
  const Problem first = requests.front().problem;
  std::erase_if(requests,
                [&](const VectorRequest& request) { return is_too_large(kernel, request); });
  if (!requests.empty()) return;
  fail(
      "{} takes only sizes like {} of {}x{}, and a default vector holds 2^28 weights; let it take "
      "fewer experts, or give it a file from `generate`, which holds up to 2^32",
      kernel.name, counted(first.experts.count, "expert"), first.shape.n, first.shape.k);
}

std::vector<VectorRequest> requests_for_routings(const Configuration& kernel,
                                                 const VectorRequest& typical) {
  if (kernel.routing.empty()) return {};
  std::vector<VectorRequest> requests;
  VectorRequest request = typical;
  Shape& shape = request.problem.shape;
  // Two columns of tiles, and room for all the runs of a routing in tiles.
  shape = {kernel.m.nearest(std::max(shape.m, 4 * kernel.m.tile + 3)),
           kernel.n.nearest(std::min(shape.n, (kernel.n.tile > 0 ? kernel.n.tile : 64) + 8)),
           kernel.k.nearest(std::min<std::int64_t>(shape.k, 160))};
  request.repeat_to = 0;
  const auto add = [&](const VectorRequest& each) {
    if (each.pattern->allows(each.problem) && !is_too_large(kernel, each)) requests.push_back(each);
  };
  const auto add_one_case = [&](VectorRequest single, const Pattern* pattern, std::int64_t m) {
    single.pattern = pattern;
    single.problem.shape.m = single.repeat_to = m;
    add(single);
  };
  for (const Routing* routing : routings_for(kernel)) {
    for (const Counts counts : kCountsForRoutings) {
      set_up(request, kernel, counts, *routing);
      add(request);
    }
  }
  for (const Counts counts : unusual_counts_for(kernel)) {
    set_up(request, kernel, counts, kEvenRouting);
    for (const std::int64_t m : {kernel.m.nearest(1), shape.m})
      add_one_case(request, typical.pattern, m);
  }
  // A launcher may add up the slots in another way for each top-k. Few experts cancel most often.
  std::vector<Counts> all_counts = unusual_counts_for(kernel);
  all_counts.insert(all_counts.end(), kCountsForRoutings.begin(), kCountsForRoutings.end());
  for (const Counts counts : all_counts) {
    set_up(request, kernel, {counts.top_k + 1, counts.top_k}, kEvenRouting);
    add_one_case(request, &kSlotOrder, shape.m);
  }
  // Other patterns would give up their tiny weights, in order to stay exact in 16 bits.
  set_up(request, kernel, kCountsForRoutings.back(), kTinyWeights);
  request.pattern = &kDense;
  if (kernel.routing_weight) add(request);
  return requests;
}

}  // namespace gemmgate
