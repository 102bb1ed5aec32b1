// The models of the matrix instructions, on cases that were worked out by hand from their rules.
#include <cmath>
#include <vector>

#include "emulator/runtime/arithmetic.hpp"
#include "tests/support/catch.hpp"

namespace hipemu {
namespace {

using enum Arithmetic;

float dot(Arithmetic arithmetic, const Minifloat& type, const std::vector<float>& left,
          const std::vector<float>& right, float accumulator = 0) {
  return modelled_dot(arithmetic, type, left, type, right, accumulator);
}

// Products of 2^25 and -2^25 make the unit 2. Two products of 1 lie at `first` and `second`.
float ones_beside_large_products(Arithmetic arithmetic, int first, int second) {
  std::vector<float> left(32);
  std::vector<float> right(32, 1);
  left[0] = 0x1p15;
  left[2] = -0x1p15;
  right[0] = right[2] = 0x1p10;
  left[first] = left[second] = 1;
  return dot(arithmetic, kE5m2, left, right);
}

TEST_CASE("a subnormal is aligned as the smallest normal number") {
  // 2^-24 * 2^15 counts as 2^1, so the unit is 2^-23. RDNA4 rounds down, and CDNA3 toward zero.
  const std::vector<float> right{0x1p15, 1, 0x1p15, 0};
  for (const Arithmetic arithmetic : {kRdna4, kCdna3})
    CHECK(dot(arithmetic, kBinary16, {0x1p-24, 0x1p-24, -0x1p-24, 0}, right) == 0);
  CHECK(dot(kRdna4, kBinary16, {0x1p-24, -0x1p-24, -0x1p-24, 0}, right) == -0x1p-23F);
  CHECK(dot(kCdna3, kBinary16, {0x1p-24, -0x1p-24, -0x1p-24, 0}, right) == 0);
  // The same numbers are normal in bf16.
  CHECK(dot(kRdna4, kBfloat16, {0x1p-24, 0x1p-24, -0x1p-24, 0}, right) == 0x1p-24F);
}

TEST_CASE("fp8 products are cut within their group, and then within their step") {
  CHECK(ones_beside_large_products(kRdna4, 1, 3) == 0);  // in the large ones' group
  CHECK(ones_beside_large_products(kRdna4, 4, 5) == 2);  // the other group sums to a whole unit
  CHECK(ones_beside_large_products(kRdna4, 4, 8) == 1);  // only the next step keeps its product
  CHECK(ones_beside_large_products(kCdna3, 4, 6) == 0);
  CHECK(ones_beside_large_products(kCdna3, 1, 3) == 2);
  CHECK(ones_beside_large_products(kCdna3, 15, 16) == 1);
}

TEST_CASE("a small accumulator is rounded down, or dropped") {
  const auto beside_ones = [](Arithmetic arithmetic, const Minifloat& type, float accumulator) {
    return dot(arithmetic, type, {1, -1, 0, 0}, {1, 1, 0, 0}, accumulator);
  };
  CHECK(beside_ones(kRdna4, kBinary16, -0x1.8p-24) == -0x1p-23F);
  CHECK(beside_ones(kRdna4, kBinary16, -0x1p-25) == 0);
  CHECK(beside_ones(kCdna3, kBinary16, -0x1p-30) == -0x1p-24F);
  CHECK(beside_ones(kCdna3, kE4m3Fnuz, -0x1p-25) == -0x1p-24F);
  CHECK(beside_ones(kCdna3, kE4m3Fnuz, -0x1p-26) == 0);
}

TEST_CASE("RDNA4 keeps 27 bits beside a large accumulator, and CDNA3 32") {
  // 1 + 2^-24 is a tie, which a further product breaks if it survives.
  const auto breaks_tie = [](Arithmetic arithmetic, float product) {
    return dot(arithmetic, kBfloat16, {0x1p-24, 0, product, 0}, {1, 1, 1, 1}, 1) > 1;
  };
  CHECK(breaks_tie(kRdna4, 0x1p-26));
  CHECK_FALSE(breaks_tie(kRdna4, 0x1p-27));
  CHECK(breaks_tie(kCdna3, 0x1p-31));
  CHECK_FALSE(breaks_tie(kCdna3, 0x1p-32));
}

TEST_CASE("on RDNA3 a term against the accumulator's sign is one unit too large") {
  CHECK(dot(kRdna3, kBinary16, {3, 5}, {1, 1}) == 8);
  CHECK(dot(kRdna3, kBinary16, {3, -3}, {1, 1}) == -0x1p-23F);
  CHECK(dot(kRdna3, kBinary16, {4, 0}, {1, -1}) == 4 - 0x1p-22F);
  CHECK(dot(kRdna3, kBinary16, {4, 0}, {1, -1}, -2) == 2 + 0x1p-22F);
  // Beside 1024 the unit is 2^-16, which the rounding removes.
  CHECK(dot(kRdna3, kBinary16, {-1, 0}, {1, 1}, 1024) == 1023);
  CHECK(dot(kRdna3, kBinary16, {0, 0}, {1, 1}, 0x1p-130) == 0);
  CHECK(dot(kRdna3, kBinary16, {0x1p-24, 0}, {2, 1}) == 0x1p-23F);
  CHECK(dot(kRdna3, kBfloat16, {0x1p-130, 0}, {0x1p100, 1}) == 0);
}

TEST_CASE("CDNA2 adds in pairs, and has no subnormals") {
  CHECK(dot(kCdna2, kBinary16, {0x1p12, 1, 1, 1}, {0x1p12, 1, 1, 1}) == 0x1p24F + 2);
  CHECK(dot(kCdna2, kBinary16, {0x1p-15, 0x1p-14, 0, 0}, {8, 1, 0, 0}) == 0x1p-14F);
  CHECK(dot(kCdna2, kBfloat16, {0x1p-100, 0x1p-100, 0, 0}, {0x1p-27, 0x1p-27, 0, 0}) == 0);
}

TEST_CASE("every model passes infinities and NaNs on") {
  for (const Arithmetic arithmetic : {kRdna4, kRdna3, kCdna3, kCdna2}) {
    CHECK(dot(arithmetic, kBinary16, {INFINITY, 1, 0, 0}, {-1, 1, 0, 0}) == -INFINITY);
    CHECK(dot(arithmetic, kBfloat16, {0x1p127, 0, 0, 0}, {2, 0, 0, 0}) == INFINITY);
    CHECK(std::isnan(dot(arithmetic, kBinary16, {INFINITY, 1, 0, 0}, {0, 1, 0, 0})));
    CHECK(std::isnan(dot(arithmetic, kBinary16, {1, 1, 0, 0}, {1, 1, 0, 0}, NAN)));
  }
}

}  // namespace
}  // namespace hipemu
