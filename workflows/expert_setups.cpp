#include "workflows/expert_setups.hpp"

#include "base/hash.hpp"
#include "base/text.hpp"
#include "generators/draw_experts.hpp"

namespace gemmgate {
namespace {

struct Counts {
  std::int64_t experts, top_k;
};

// With one slot, a kernel that sums its slots shows each expert's sums as they are.
constexpr std::array<Counts, 4> kUsualCounts{{{4, 2}, {3, 1}, {7, 3}, {5, 2}}};
constexpr Counts kFewest{2, 1};
// One expert, all experts for every token, and then past a wave, a block and a byte.
constexpr std::array<Counts, 5> kUnusualCounts{{{1, 1}, {8, 8}, {33, 4}, {130, 6}, {300, 2}}};

// Above these, a vector gets the fewest experts. It is there for its size.
constexpr double kManyProducts = 5e7;
constexpr std::int64_t kManyRows = 1024;
constexpr double kMostWeights = 1 << 28;

std::vector<const Routing*> routings_for(const Configuration& kernel) {
  std::vector<const Routing*> routings;
  for (const Routing* routing : all_routings()) {
    const bool fits_tile = routing->tile == 0 || routing == &routing_for_tile(kernel.m.tile);
    if (fits_tile && (kernel.expert_parallel || !routing->has_other_ranks))
      routings.push_back(routing);
  }
  return routings;
}

void set_up(VectorRequest& request, const Configuration& kernel, Counts counts,
            const Routing& routing) {
  request.problem.experts = kernel.experts_near(counts.experts, counts.top_k);
  request.routing = &routing;
}

bool is_too_large(const VectorRequest& request) {
  const Shape wide = side_by_side(request.problem).shape;
  return std::max(wide.m, wide.n) > kLargestExtent ||
         request.problem.shape.m * request.problem.experts.slots_per_token() > kLargestExtent ||
         static_cast<double>(wide.n) * wide.k > kMostWeights;
}

}  // namespace

void choose_experts_for(const Configuration& kernel, std::vector<VectorRequest>& requests) {
  if (kernel.routing.empty()) return;
  // A vector that loses most of its slots, or most of its experts, would waste its pattern.
  std::vector<const Routing*> routings = routings_for(kernel);
  std::erase(routings, &kOtherRanks);
  for (VectorRequest& request : requests) {
    Shape shape = request.problem.shape;
    shape.m = std::max(shape.m, request.repeat_to);
    Random random(hash_text(strfmt("{} {}", request.pattern->name, to_string(shape))));
    const bool is_large = shape.products() > kManyProducts || shape.m > kManyRows;
    const Counts counts = kUsualCounts[random.between(0, kUsualCounts.size() - 1)];
    const Routing* routing = routings[random.between(0, routings.size() - 1)];
    set_up(request, kernel, is_large ? kFewest : counts,
           is_large || request.pattern != &kDense ? kEvenRouting : *routing);
  }
  std::erase_if(requests, is_too_large);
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
  for (const Routing* routing : routings_for(kernel)) {
    for (const Counts counts : {Counts{6, 1}, Counts{11, 2}}) {
      set_up(request, kernel, counts, *routing);
      if (!is_too_large(request)) requests.push_back(request);
    }
  }
  for (const Counts counts : kUnusualCounts) {
    set_up(request, kernel, counts, kEvenRouting);
    // Each is a single case: with one token, and with all.
    for (const std::int64_t m : {kernel.m.nearest(1), shape.m}) {
      VectorRequest single = request;
      single.problem.shape.m = single.repeat_to = m;
      if (!is_too_large(single)) requests.push_back(single);
    }
  }
  return requests;
}

}  // namespace gemmgate
