// What `tolerance(r)` lets through: a relative error of r, whatever the shape and the pattern.
#include "base/random.hpp"
#include "tests/core/helpers.hpp"

namespace gemmgate::test {
namespace {

OutputWords with_gain(const Vector& vector, double gain) {
  return output_of(vector,
                   [&](std::int64_t m, std::int64_t n) { return gain * vector.expected_at(m, n); });
}

TEST_CASE("a gain passes within the tolerance and fails beyond it, at any K") {
  for (const std::int64_t k : {32, 1024, 16000}) {
    for (const Pattern* pattern : {&kDense, &kNormal}) {
      const Vector vector = make(find_weight_format("e4m3"), *pattern, {32, 64, k});
      const Judge judge(vector);
      INFO(vector.info.id);
      CHECK(judge(with_gain(vector, 1.0499), {.tolerance = 0.05}).passed());
      CHECK_FALSE(judge(with_gain(vector, 1.08), {.tolerance = 0.05}).passed());
    }
  }
}

TEST_CASE("few outputs, or a narrow accumulator, do not widen a tolerance by sqrt(K)") {
  const Vector vector = make(find_weight_format("e4m3"), kDense, {4, 16, 4096});
  for (const Accumulator* accumulator : {&kF32Accumulator, &kNarrowAccumulator}) {
    const Claim claim{.accumulator = accumulator, .tolerance = 0.02};
    CHECK(Judge(vector)(with_gain(vector, 1.02), claim).passed());
    CHECK_FALSE(Judge(vector)(with_gain(vector, 1.05), claim).passed());
  }
}

TEST_CASE("one output that is far off fails, although the error as a whole is small") {
  const Vector vector = make(find_weight_format("e4m3"), kDense, {64, 128, 4096});
  const Judge judge(vector);
  OutputWords output = perfect_output(vector);
  output.view().set_word(0, encode(kBf16, vector.expected[0] + judge.typical(0, 0)));
  const Judgement judgement = judge(output, {.tolerance = 0.05});
  CHECK(judgement.metrics.relative_error < 0.05);
  CHECK(judgement.metrics.wrong == 1);
}

TEST_CASE("large activations that meet small weights do not widen a tolerance") {
  Operands operands = make(find_weight_format("e4m3"), kNormal, {32, 64, 1024}).operands;
  for (std::int64_t k = 0; k < 1024; ++k) {
    const bool is_outlier = k % 128 == 0;
    for (std::int64_t m = 0; m < 32; ++m)
      operands[Operand::kA][m * 1024 + k] = encode(kE4M3, is_outlier ? 448 : 1);
    for (std::int64_t n = 0; n < 64 && is_outlier; ++n) operands[Operand::kW][n * 1024 + k] = 0;
  }
  const Vector vector = vector_of({.problem = operands, .pattern = "imported"}, operands);
  CHECK(Judge(vector)(with_gain(vector, 1.02), {.tolerance = 0.02}).passed());
  CHECK_FALSE(Judge(vector)(with_gain(vector, 1.1), {.tolerance = 0.02}).passed());
}

// Such a kernel's errors follow the size of the products, even where those cancel.
TEST_CASE("a kernel that loses a share of each product passes on every pattern and shape") {
  constexpr double kError = 0.02;  // the root mean square
  Random random(1);
  for (int round = 0; round < 6; ++round) {
    for (const Format* format :
         {&find_weight_format("e4m3"), &find_weight_format("int4"), &find_weight_format("mxfp4")}) {
      for (const Pattern* pattern : default_patterns(problem_of(*format))) {
        const Shape shape{random.between(1, 4 << round), random.between(1, 2 << round),
                          format->k_multiple() * random.between(1, 1024 / format->k_multiple())};
        const Vector vector = make(*format, *pattern, shape, round);
        const auto lossy = [&](std::int64_t m, std::int64_t n) {
          double sum = 0;
          for (const double product : products_of(vector.operands, m, n))
            sum += product * (1 + kError * std::sqrt(12.0) * (random.fraction() - 0.5));
          return sum * outer_scale(vector.operands, m, n);
        };
        INFO(vector.info.id);
        CHECK(Judge(vector)(output_of(vector, lossy), {.tolerance = 1.25 * kError}).passed());
      }
    }
  }
}

}  // namespace
}  // namespace gemmgate::test
