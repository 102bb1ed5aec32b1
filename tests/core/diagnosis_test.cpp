// The planted faults test the diagnosis on real kernels. These are variations that they lack.
#include "base/random.hpp"
#include "harness/replay/replay.hpp"
#include "tests/core/helpers.hpp"

namespace gemmgate::test {
namespace {

Failure diagnose(const Vector& vector, const OutputWords& output) {
  Configuration kernel{.name = "kernel", .weights = std::string(vector.operands.weights->name)};
  kernel.m.tile = kernel.n.tile = 16;
  complete(kernel);
  const CaseResult result = judge_output(Judge(vector), kernel, output, {});
  REQUIRE(result.verdict == Verdict::kFail);
  return result.failure;
}

// `count` says how often the product at (m, n, k) enters the sum.
template <class Count>
Failure diagnose_counts(const Vector& vector, Count count) {
  return diagnose(vector, output_of(vector, [&](std::int64_t m, std::int64_t n) {
                    const std::vector<double> products = products_of(vector.operands, m, n);
                    double sum = 0;
                    for (int k = 0; k < std::ssize(products); ++k)
                      sum += count(m, n, k) * products[k];
                    return sum * outer_scale(vector.operands, m, n);
                  }));
}

TEST_CASE("missing and doubled k are found wherever they lie") {
  const Vector vector = make(find_weight_format("int4"), kDense, {20, 24, 1280});
  CHECK_THAT(diagnose_counts(vector, [](int, int, int k) { return k < 1152; }).cause.text,
             ContainsSubstring("k = 1152..1279 is missing from the sum (explains all"));
  CHECK_THAT(diagnose_counts(vector, [](int, int, int k) { return k != 77; }).cause.text,
             ContainsSubstring("k = 77 is missing"));
  CHECK_THAT(diagnose_counts(vector, [](int, int, int k) { return k % 64 != 63; }).cause.text,
             ContainsSubstring("k = 63, 127, 191"));
  CHECK_THAT(
      diagnose_counts(vector, [](int, int, int k) { return k / 128 % 3 == 2 ? 2 : 1; }).cause.text,
      ContainsSubstring("k = 256..383, 640..767, 1024..1151 is counted twice"));

  const Failure local =
      diagnose_counts(vector, [](int m, int, int k) { return m < 16 || k >= 32; });
  CHECK(local.cause.id == CauseId::kMissingK);
  CHECK_THAT(local.where,
             ContainsSubstring("rows 16..19 (the ragged last tile); all columns; 2 of 4 tiles"));
}

TEST_CASE("a missing range is found on inexact data too") {
  CHECK_THAT(diagnose_counts(make(find_weight_format("mxfp4"), kNormal, {16, 64, 1024}),
                             [](int, int, int k) { return k / 256 != 1; })
                 .cause.text,
             ContainsSubstring("k = 256..511 is missing"));
}

TEST_CASE("a misplaced operand is told from a misplaced output by its scales") {
  const Vector vector = make(find_weight_format("e4m3"), kWide, {16, 32, 256});
  const Operands& operands = vector.operands;
  const auto cause_of = [&](const std::function<double(std::int64_t, std::int64_t)>& value) {
    return diagnose(vector, output_of(vector, value)).cause.id;
  };
  CHECK(cause_of([&](int m, int n) { return vector.expected_at(m ^ 4, n); }) ==
        CauseId::kMisplacedOutput);
  CHECK(cause_of([&](int m, int n) {
          return vector.expected_at(m ^ 4, n) / operands.factor(Side::kA, m ^ 4) *
                 operands.factor(Side::kA, m);
        }) == CauseId::kMisplacedActivations);
  CHECK(cause_of([&](int m, int n) {
          return vector.expected_at(m, n % 8) / operands.scaling(Side::kW, n % 8, 0).scale *
                 operands.scaling(Side::kW, n, 0).scale;
        }) == CauseId::kMisplacedWeights);
}

TEST_CASE("halved outputs are a gain, and not fnuz, while no NaN shows") {
  const Vector vector = make(find_weight_format("e4m3"), kWide, {16, 32, 256});
  const auto halved = [&](std::int64_t m, std::int64_t n) { return vector.expected_at(m, n) / 2; };
  CHECK(diagnose(vector, output_of(vector, halved)).cause.id == CauseId::kGain);
}

TEST_CASE("zeros are named only where every product counts") {
  const auto cause_on = [](const Pattern& pattern) {
    const Vector vector = make(find_weight_format("e4m3"), pattern, {16, 32, 256});
    return diagnose_counts(vector, [](int, int, int) { return 0; }).cause.id;
  };
  CHECK(cause_on(kDense) == CauseId::kZeroOutput);
  CHECK(cause_on(kCancel) == CauseId::kNone);
  CHECK(cause_on(kReadback) == CauseId::kNone);
}

TEST_CASE("noise gets no cause, on any pattern") {
  for (const Pattern* pattern : default_patterns(problem_of(find_weight_format("int4")))) {
    const Vector vector = make(find_weight_format("int4"), *pattern, {8, 24, 256});
    for (const int one_in : {1, 20}) {
      Random random(one_in);
      const Judge judge(vector);
      const auto noisy = [&](std::int64_t m, std::int64_t n) {
        return vector.expected_at(m, n) +
               (random.one_in(one_in) ? (random.fraction() - 0.5) * judge.typical(m, n) : 0);
      };
      INFO(pattern->name);
      CHECK(diagnose(vector, output_of(vector, noisy)).cause.id == CauseId::kNone);
    }
  }
}

TEST_CASE("a cause that explains only some wrong outputs is not named") {
  const Vector vector = make(find_weight_format("e4m3"), kDense, {16, 32, 256});
  CHECK(diagnose_counts(vector, [](int m, int n, int k) {
          return m == 9 && n == 9 ? 3 : (k >= 64);
        }).cause.id == CauseId::kNone);
}

TEST_CASE("a single wrong output shows its bits, and no guess") {
  const Vector vector = make(find_weight_format("e4m3"), kDense, {4, 8, 256});
  OutputWords output = perfect_output(vector);
  output.view().set_word(10, 0x4190);
  const Failure failure = diagnose(vector, output);
  CHECK_THAT(failure.first, ContainsSubstring("row 1, column 2: got 18 (0x4190), expected "));
  CHECK(failure.cause.id == CauseId::kNone);
}

}  // namespace
}  // namespace gemmgate::test
