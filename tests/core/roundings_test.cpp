// The declared roundings: each permits what it says, and no more.
#include <algorithm>

#include "base/error.hpp"
#include "tests/core/correct_gemms.hpp"
#include "tests/core/helpers.hpp"
#include "workflows/derive.hpp"
#include "workflows/patterns_for.hpp"

namespace gemmgate::test {
namespace {

constexpr const char* kW4 = "u4:scale=f16:block=1x128:zero=block";
constexpr Shape kForRule2{16, 64, 512};

Configuration completed(Configuration kernel) {
  kernel.name = "model";
  complete(kernel);
  return kernel;
}

// One for each rounding, and for each that needs vectors of its own.
std::vector<Configuration> rounding_kernels() {
  return {completed({.weights = kW4, .activations = "bf16", .accumulator = "bf16"}),
          completed({.weights = kW4, .activations = "f16", .accumulator = "f16", .bias = "f16"}),
          completed({.weights = kW4, .activations = "f16", .code_offset = 1024}),
          completed({.weights = kW4, .activations = "e4m3", .accumulator = "promoted"}),
          completed({.weights = "e4m3", .bias = "bf16", .rounds_before_bias = true})};
}

CorrectGemm model_of(const Configuration& kernel) {
  return {.claim = claim_of(kernel), .decoding = Decoding::kZeroAfterGroup, .splits = 4};
}

TEST_CASE("a rounding that is not declared fails on the default vectors") {
  for (const Configuration& kernel : rounding_kernels()) {
    const CorrectGemm gemm = model_of(kernel);
    INFO(gemm.describe());
    int failures = 0;
    for (const Pattern* pattern : default_patterns(kernel.problem({}))) {
      const Vector vector = generate_vector({kernel.problem({8, 16, 512}), pattern});
      const OutputWords output = gemm.run(vector.operands);
      const Judge judge(vector);
      CHECK(judge(output, gemm.claim).passed());
      failures += judge(output, {.output = gemm.claim.output}).passed() ? 0 : 1;
    }
    CHECK(failures > 0);
  }
}

TEST_CASE("weights that are rounded without round= fail on the default vectors") {
  for (const char* round : {"f16", "bf16"}) {
    const Problem problem = make_problem({8, 16, 512}, kW4, round);
    const auto fails_on = [&](const Pattern* pattern) {
      const Vector vector = generate_vector({problem, pattern});
      Operands rounded = vector.operands;
      rounded.weights = &with_rounding(*problem.weights, Side::kW, &find_output_type(round));
      const CorrectGemm gemm{.claim = {.output = &find_output_type(round)}};
      return !Judge(vector)(gemm.run(rounded), gemm.claim).passed();
    };
    CHECK(std::ranges::any_of(default_patterns(problem), fails_on));
  }
}

TEST_CASE("whatever is declared, a model's values show a slice of K that is missing") {
  for (const Configuration& kernel : rounding_kernels()) {
    const Vector vector = generate_vector({kernel.problem(kForRule2), &kNormal});
    const Operands most = slice(vector.operands, {}, {kForRule2.m, kForRule2.n, kForRule2.k - 16});
    const CorrectGemm gemm = model_of(kernel);
    INFO(gemm.describe());
    const Judgement judgement = Judge(vector)(gemm.run(most), gemm.claim);
    CHECK(judgement.excess.exceeded());
    CHECK_FALSE(judgement.zeros_would_pass);
  }
}

TEST_CASE("a kernel whose rounding spoils dense gets an exact vector at each of its shapes") {
  for (const Configuration& kernel : rounding_kernels()) {
    if (kernel.rounds_before_bias) continue;
    const Claim claim = claim_of(kernel);
    const auto tests_exactly = [&](const VectorRequest& request) {
      if (!describe(request).traits().tests_every_product) return false;
      const Vector vector = generate_vector(request);
      const Judgement judgement = Judge(vector)(perfect_output(vector, *claim.output), claim);
      return judgement.rule == Rule::kExact && !judgement.zeros_would_pass;
    };
    const Shape shape{4, 16, 8192};
    using enum Target::Purpose;
    for (const auto purpose : {kTypical, kAligned, kBranch, kMajorEdge, kMinorEdge}) {
      const Target target{.shape = shape, .purpose = purpose};
      CHECK(std::ranges::any_of(derive_requests(kernel, {target}, 0), tests_exactly));
    }
    std::vector<VectorRequest> chosen;
    add_requests_at(kernel.problem(shape), patterns_at_chosen_shape(kernel, false), 0, chosen);
    CHECK(std::ranges::any_of(chosen, tests_exactly));
  }
}

TEST_CASE("in the sums for 16 bits, a single row meets every k") {
  for (const Pattern* pattern : {&kBf16Sums, &kF16Sums}) {
    const Vector vector = make(make_problem({}, kW4, "f16", "f16"), *pattern, {1, 24, 1024});
    std::vector<bool> is_met(1024);
    const Line row = vector.operands.load(Side::kA, 0);
    for (std::int64_t n = 0; n < 24; ++n) {
      const Line column = vector.operands.load(Side::kW, n);
      for (std::size_t k = 0; k < is_met.size(); ++k)
        is_met[k] = is_met[k] || row.values[k] * column.values[k] != 0;
    }
    CHECK(std::ranges::count(is_met, false) == 0);
  }
}

TEST_CASE("with a rounding before the bias, an exact vector has two right answers") {
  const Vector vector = make(make_problem({}, "e4m3", "", "bf16"), kTies, {5, 32, 256});
  const Judge judge(vector);
  const Allowance allowance = judge.allowance({.rounds_before_bias = true});
  int pairs = 0;
  for (std::int64_t m = 0; m < 5; ++m) {
    for (std::int64_t n = 0; n < 32; ++n) {
      const double bias = vector.operands.bias_at(n);
      const double once = round_to(kBf16, vector.expected_at(m, n));
      const double twice = round_to(kBf16, round_to(kBf16, vector.expected_at(m, n) - bias) + bias);
      pairs += once != twice ? 1 : 0;
      for (int step = -4; step <= 4; ++step) {
        const double got = decode(kBf16, (encode(kBf16, once) + step) & 0xFFFF);
        REQUIRE(allowance.accepts(m, n, got) == (got == once || got == twice));
      }
    }
  }
  CHECK(pairs > 0);
}

TEST_CASE("a rounding before the bias does not hide weights that are rounded too") {
  const Vector vector = make(make_problem({}, kW4, "bf16", "bf16"), kNormal, kForRule2);
  Operands rounded = vector.operands;
  rounded.weights = &with_rounding(*rounded.weights, Side::kW, &kBf16);
  const CorrectGemm gemm{.claim = {.rounds_before_bias = true}};
  CHECK(Judge(vector)(gemm.run(rounded), gemm.claim).excess.exceeded());
}

TEST_CASE("an i32 sum may be off by only a few last places") {
  const Vector vector = make(make_problem({}, "i8", "i8"), kPositive, {2, 8, 4096});
  const OutputWords output = output_of(
      vector, [&](auto m, auto n) { return vector.expected_at(m, n) * (1 + 0x1p-18); }, kF32);
  CHECK(Judge(vector)(output, {&kF32Accumulator, &kF32}).passed());
  CHECK(Judge(vector)(output, {&kI32Accumulator, &kF32}).metrics.wrong == 16);
}

TEST_CASE("a case that the bias alone would pass tests nothing") {
  Operands operands = make(make_problem({}, "e4m3", "", "f32"), kNormal, kForRule2).operands;
  for (std::int64_t n = 0; n < kForRule2.n; ++n) operands.set_number(Operand::kBias, n, 0x1p20);
  const Vector vector = vector_of(describe_operands(operands, "id", "imported", ""), operands);
  const Judgement judgement = Judge(vector)(perfect_output(vector), {});
  CHECK((judgement.passed() && judgement.zeros_would_pass));
}

TEST_CASE("f16 partial results may overflow before their scales, but not on a model's values") {
  const Claim claim{&kF16Accumulator, &kBf16};
  for (const Pattern* pattern : {&kNormal, &kCancel, &kF16Sums}) {
    const Vector vector = make(make_problem({}, "e4m3"), *pattern, {2, 8, 256});
    const Judge judge(vector);
    CHECK(judge.allowance(claim).accepts(0, 0, INFINITY) == (pattern == &kCancel));
    CHECK_FALSE(judge.allowance({&kBf16Accumulator}).accepts(0, 0, INFINITY));
  }
}

TEST_CASE("a rounding that makes no sense is refused") {
  const std::pair<Configuration, const char*> cases[] = {
      {{.weights = "int4", .accumulator = "i32"}, "e4m3 activations are multiplied as floats"},
      {{.weights = "i8:round=f16", .activations = "i8", .accumulator = "i32"}, "declare f32"},
      {{.rounds_before_bias = true}, "has no bias"},
      {{.code_offset = 128}, "for integer weights"},
      {{.weights = kW4, .code_offset = 2048}, "from 0 to 1024"},
      {{.weights = kW4, .code_offset = -1}, "from 0 to 1024"},
      {{.weights = "int4:round=f16", .code_offset = 1024}, "or round="},
      {{.weights = kW4, .accumulator = "narrow", .code_offset = 128}, "no room"}};
  for (const auto& [kernel, why] : cases)
    CHECK_THROWS_WITH(completed(kernel), ContainsSubstring(why));
}

}  // namespace
}  // namespace gemmgate::test
