#include "workflows/derive.hpp"

#include <algorithm>

#include "base/memory.hpp"
#include "base/parallel.hpp"
#include "workflows/expert_setups.hpp"
#include "workflows/patterns_for.hpp"

namespace gemmgate {
namespace {

// A vector with one case stores only so many rows, and repeats them. Both are primes, so that no
// misplaced tile meets equal rows. The first has room for every code of an activation.
constexpr std::int64_t kStoredRows = 257, kStoredRowsIfLarge = 37;
constexpr double kLargeProducts = 2e8;
// From here on, products of two signed bytes can add up to more than 24 bits.
constexpr std::int64_t kLongIntegerSum = 1024;

// Rows that share scales repeat only as whole blocks, so it is their count that must be an odd
// prime.
std::int64_t in_prime_blocks(std::int64_t rows, std::int64_t block) {
  constexpr std::array<std::int64_t, 9> kPrimes{3,  5,  11,  19,         kStoredRowsIfLarge,
                                                67, 97, 131, kStoredRows};
  return *std::ranges::lower_bound(kPrimes, ceil_div(rows, block)) * block;
}

std::vector<const Pattern*> patterns_at(const Configuration& kernel, const Target& target) {
  switch (target.purpose) {
    case Target::Purpose::kTypical:
      return patterns_for(kernel);
    case Target::Purpose::kEveryCode:
      return {&kReadback};
    case Target::Purpose::kAligned:
      if (kFineScales.allows(kernel.problem(target.shape)))
        return {&kDense, &kWide, &kTies, &kFineScales};
      return {&kDense, &kWide, &kTies};
    case Target::Purpose::kBranch:
      if (kSlotOrder.allows(kernel.problem(target.shape)))
        return {&kDense, &kWide, &kOrder, &kSlotOrder};
      return {&kDense, &kWide, &kOrder};
    case Target::Purpose::kMajorEdge:
      return {&kDense, &kWide};
    case Target::Purpose::kMinorEdge:
      break;
  }
  const Problem problem = kernel.problem(target.shape);
  std::vector<const Pattern*> patterns{&kDense};
  if (dense_has_equal_group_scales(problem)) patterns.push_back(&kWide);
  if (target.shape.k >= kLongIntegerSum && kFullSums.allows(problem))
    patterns.push_back(&kFullSums);
  return patterns;
}

}  // namespace

std::vector<VectorRequest> derive_requests(const Configuration& kernel,
                                           const std::vector<Target>& targets, std::uint64_t seed) {
  std::vector<VectorRequest> requests, for_routings;
  for (const Target& target : targets) {
    VectorRequest request{.problem = kernel.problem(target.shape), .seed = seed};
    if (!target.at_every_edge_of_m) {
      const bool is_large = target.shape.products() > kLargeProducts;
      request.repeat_to = target.shape.m;
      const std::int64_t stored = in_prime_blocks(is_large ? kStoredRowsIfLarge : kStoredRows,
                                                  request.problem.block_multiples().m);
      request.problem.shape.m = std::min(target.shape.m, stored);
    }
    std::vector<const Pattern*> patterns = patterns_at(kernel, target);
    if (std::ranges::count(patterns, &kDense) > 0) {
      // Of equally good vectors the first gets every M, and that should be the exact one.
      const std::vector<const Pattern*> sums = exact_sums_for(kernel);
      patterns.insert(patterns.begin(), sums.begin(), sums.end());
    }
    for (const Pattern* pattern : patterns) {
      request.pattern = pattern;
      requests.push_back(request);
    }
    if (target.purpose != Target::Purpose::kTypical) continue;
    const std::vector<const Pattern*> sums = exact_sums_for(kernel);
    request.pattern = sums.empty() ? &kDense : sums.front();
    std::ranges::copy(requests_for_routings(kernel, request), std::back_inserter(for_routings));
  }
  route_requests(kernel, requests);
  requests.insert(requests.end(), for_routings.begin(), for_routings.end());
  return complete_requests(requests);
}

void add_requests_at(const Problem& problem, const std::vector<const Pattern*>& patterns,
                     std::uint64_t seed, std::vector<VectorRequest>& requests) {
  require_memory(problem.operand_bytes() + 12.0 * problem.output_rows() * problem.shape.n,
                 "shape " + to_string(problem.shape));
  for (const Pattern* pattern : patterns.empty() ? default_patterns(problem) : patterns)
    add_with_routings({problem, pattern, seed}, {}, requests);
}

}  // namespace gemmgate
