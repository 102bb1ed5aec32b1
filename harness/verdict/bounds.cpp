#include "harness/verdict/bounds.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/parallel.hpp"

namespace gemmgate {
namespace {

// A matrix instruction aligns a block of four or more products and the running sum to the largest
// of them, and truncates the total: at most five lost last places for four products. Eight more
// cover the scales and the step into the output's rounding.
double lost_places(std::int64_t products) { return 1.25 * products + 8; }

// The k that share their scales on both sides.
std::int64_t shortest_group(const Problem& problem) {
  const std::int64_t k = problem.shape.k;
  return std::min({problem.activations->group_size(k), problem.weights->group_size(k), k});
}

// A routing weight may be rounded, and so may its product, and each addition of a slot.
int roundings_of_slots(const Problem& problem) {
  return (problem.experts.weighted ? 2 : 0) + (problem.experts.summed ? problem.experts.top_k : 0);
}

// The roundings that lost_places() has no room for. A scale that is applied for each group counts
// once, because each loss is a share of that group's own sum.
int further_roundings(const Problem& problem) {
  int count = (problem.bias != nullptr ? 1 : 0) + (problem.activations->is_grouped() ? 1 : 0);
  for (const Format* format : {problem.activations, problem.weights})
    count += (format->has_global ? 1 : 0) + (format->offset != nullptr ? 2 : 0);
  return count + roundings_of_slots(problem);
}

// Whether a product of two codes can have more than the 8 bits that one of two e4m3 values has.
bool has_long_products(const Problem& problem) {
  int bits = 0;
  for (const Format* format : {problem.activations, problem.weights})
    bits += (format->round != nullptr ? format->round : format->element)->precision();
  return bits > 8;
}

}  // namespace

const Accumulator& find_accumulator(std::string_view name) {
  return find_named(kAllAccumulators, name, "accumulator");
}

// In a run of 128 products of one sign, each loses on average half a last place of a sum that is
// on average half the run's: up to 2^-8 of the result in 14 bits. Products of fp8 values have only
// 8 bits, so that many lose nothing, and half of that is enough. Products of f16 values have 22.
double excess_allowed(const Accumulator& accumulator, const Problem& problem) {
  const bool every_product_loses = accumulator.narrow_run > 0 && has_long_products(problem);
  return f32_additions(accumulator, problem, problem.sum_length()) * 0x1p-25 +
         accumulator.typical_error * (every_product_loses ? 2 : 1);
}

// An integer sum moves into f32 only to be scaled, and has at least the four products of a dp4a.
std::int64_t f32_additions(const Accumulator& accumulator, const Problem& problem,
                           std::int64_t products) {
  if (!accumulator.sums_integers) return products;
  const std::int64_t group = shortest_group(problem);
  if (!problem.activations->is_grouped() && !problem.weights->is_grouped()) return 0;
  return std::min(products, ceil_div(problem.sum_length(), std::min<std::int64_t>(group, 4)));
}

double worst_share(const Accumulator& accumulator, const Problem& problem, std::int64_t products) {
  const double in_sum =
      worst_case_error(accumulator, f32_additions(accumulator, problem, products));
  return in_sum + (1 + in_sum) * std::expm1(further_roundings(problem) * 0x1p-23);
}

// Codes as they are stored can be summed only within a group. Scaled sums of at least eight
// products may then be added up before the zero points are taken off.
std::int64_t gross_additions(const Problem& problem) {
  return std::min(problem.shape.k, shortest_group(problem) + problem.shape.k / 8);
}

// A partial result has the 16 products of a matrix instruction, or a group if that is shorter. Four
// more additions allow for ragged slices. The scales and the bias may be applied in 16 bits too.
std::int64_t partial_roundings(const Problem& problem, std::int64_t products) {
  const std::int64_t slice = std::min<std::int64_t>(shortest_group(problem), 16);
  std::int64_t count =
      std::clamp<std::int64_t>(products, 1, ceil_div(problem.sum_length(), slice) + 4);
  for (const Format* format : {problem.activations, problem.weights})
    count += (format->scale != nullptr ? 1 : 0) + (format->has_global ? 1 : 0);
  return count + (problem.bias != nullptr ? 1 : 0) + roundings_of_slots(problem);
}

double worst_case_error(const Accumulator& accumulator, std::int64_t k) {
  double exponent = lost_places(k) * 0x1p-23;
  if (accumulator.narrow_run > 0) {
    exponent += std::ldexp(lost_places(std::min(k, accumulator.narrow_run)), 1 - accumulator.bits);
  }
  return std::expm1(exponent);  // at least (1 + u)^n - 1
}

}  // namespace gemmgate
