#include "reports/failure_pattern.hpp"

#include <functional>

#include "base/random.hpp"
#include "tests/support/catch.hpp"

namespace gemmgate::test {
namespace {

constexpr std::array<std::int64_t, 14> kRows{1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33};
constexpr std::array<std::int64_t, 14> kDepths{1,   32,  63,  64,  65,  77,   96,
                                               128, 192, 256, 300, 640, 1024, 4096};

std::string pattern_of(const std::function<bool(Shape)>& fails, CauseId cause = CauseId::kNone,
                       std::span<const std::int64_t> depths = kDepths) {
  std::vector<ShapeVerdict> cases;
  for (const std::int64_t m : kRows) {
    for (const std::int64_t k : depths) {
      const bool failed = fails({m, 16, k});
      cases.push_back({.shape = {m, 16, k},
                       .failed = failed,
                       .large = m == 33 && k >= 1024,
                       .cause = failed ? cause : CauseId::kNone});
    }
  }
  return describe_failure_pattern({.name = "gemm"}, cases);
}

TEST_CASE("failures that keep to one kind of shape are named, with no advice to leave it out") {
  const std::string ragged = pattern_of([](Shape shape) { return shape.k % 64 != 0; });
  CHECK_THAT(ragged, ContainsSubstring("K is not a multiple of 64") &&
                         !ContainsSubstring("declare") && !ContainsSubstring("_multiple"));
  CHECK_THAT(pattern_of([](Shape shape) { return shape.m > 8; }),
             ContainsSubstring("M is above 8") && !ContainsSubstring("_range"));
  CHECK_THAT(pattern_of([](Shape shape) { return shape.m == 33 && shape.k >= 1024; }),
             ContainsSubstring("largest shapes"));
}

TEST_CASE("failures that need two things of a shape are named with both") {
  CHECK_THAT(pattern_of([](Shape shape) { return shape.k % 64 != 0 && shape.m > 8; }),
             ContainsSubstring("only where K is not a multiple of 64 and M is above 8, so"));
  CHECK(pattern_of([](Shape shape) { return shape.m > 1; }, CauseId::kMissingK).empty());
}

TEST_CASE("glue is suspected only while no cause is known") {
  CHECK_THAT(pattern_of([](Shape) { return true; }), ContainsSubstring("check its glue"));
  CHECK(pattern_of([](Shape) { return true; }, CauseId::kMissingK).empty());
}

TEST_CASE("many cases on two shapes are two observations, and no pattern") {
  const std::array<std::int64_t, 2> depths{64, 77};
  CHECK(pattern_of([](Shape shape) { return shape.k == 77; }, CauseId::kNone, depths).empty());
}

TEST_CASE("shapes that fail at random rarely look like a pattern") {
  int patterns = 0;
  for (int trial = 0; trial < 500; ++trial) {
    const auto fails = [&](Shape shape) {
      return Random(trial).fork(trial % 2 == 0 ? shape.m : shape.k).one_in(2 + trial % 5);
    };
    patterns += pattern_of(fails, CauseId::kMissingK).empty() ? 0 : 1;
  }
  CHECK(patterns <= 5);
}

TEST_CASE("a fault that depends on earlier launches is not put down to shapes") {
  const auto odd_rows = [](Shape shape) { return shape.m % 2 != 0; };
  CHECK_FALSE(pattern_of(odd_rows).empty());
  CHECK(pattern_of(odd_rows, CauseId::kCounterNotReset).empty());
}

}  // namespace
}  // namespace gemmgate::test
