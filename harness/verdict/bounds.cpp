#include "harness/verdict/bounds.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"

namespace gemmgate {
namespace {

// A matrix instruction aligns a block of four or more products and the running sum to the largest
// of them, and truncates the total: at most five lost last places for four products. Eight more
// cover the scales and the step into the output's rounding.
double lost_places(std::int64_t products) { return 1.25 * products + 8; }

}  // namespace

const Accumulator& find_accumulator(std::string_view name) {
  return find_named(kAllAccumulators, name, "accumulator");
}

// In a run of 128 products of one sign, each loses on average half a last place of a sum that is
// on average half the run's: up to 2^-8 of the result in 14 bits. Products of fp8 values have only
// 8 bits, so that many lose nothing, and half of that is enough. Products of f16 values have 22.
double excess_allowed(const Accumulator& accumulator, const Problem& problem) {
  const bool every_product_loses =
      accumulator.narrow_run > 0 && problem.activations->element->bits > 8;
  return problem.shape.k * 0x1p-25 + accumulator.typical_error * (every_product_loses ? 2 : 1);
}

double worst_case_error(const Accumulator& accumulator, std::int64_t k) {
  double exponent = lost_places(k) * 0x1p-23;
  if (accumulator.narrow_run > 0) {
    exponent += std::ldexp(lost_places(std::min(k, accumulator.narrow_run)), 1 - accumulator.bits);
  }
  return std::expm1(exponent);  // at least (1 + u)^n - 1
}

}  // namespace gemmgate
