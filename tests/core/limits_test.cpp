// The judge's limits are those of docs/verdict.md, and no wider. The formulas are written out again
// here, because a limit that is too wide raises no false alarm and lets few faults through.
#include "harness/verdict/block_scan.hpp"
#include "tests/core/helpers.hpp"

namespace gemmgate::test {
namespace {

// n(K) in docs/verdict.md.
double last_places(double products) { return 1.25 * products + 8; }

// Rule 1 must accept an f32 output that is a little less than E off, and none that is a little
// more.
void check_bound(const Vector& vector, const Accumulator& accumulator, double share) {
  const Judge judge(vector);
  const Allowance allowance = judge.allowance({.accumulator = &accumulator, .output = &kF32});
  const double bound = share * judge.magnitude(0, 0);
  const auto accepts = [&](double error) {
    return allowance.accepts(0, 0, round_to(kF32, vector.expected_at(0, 0) + error));
  };
  INFO(vector.info.id << " " << accumulator.name);
  for (const double sign : {-1, 1}) {
    CHECK(accepts(sign * 0.95 * bound));
    CHECK_FALSE(accepts(sign * 1.05 * bound));
  }
}

TEST_CASE("an output may be off by its accumulator's bound, and by no more") {
  for (const std::int64_t k : {64, 1024}) {
    const Vector vector = make(find_weight_format("e4m3"), kNormal, {1, 1, k});
    const double in_f32 = last_places(k) * 0x1p-23;
    const double run = std::min<std::int64_t>(k, 128);
    check_bound(vector, kF32Accumulator, std::expm1(in_f32));
    check_bound(vector, kPromotedAccumulator, std::expm1(in_f32 + last_places(run) * 0x1p-13));
    check_bound(vector, kNarrowAccumulator, std::expm1(in_f32 + last_places(k) * 0x1p-13));
  }
}

TEST_CASE("16-bit partial results may cost one rounding for every 16 k, and no more") {
  for (const std::int64_t k : {256, 1024}) {
    const Vector vector = make(find_weight_format("e4m3"), kPositive, {1, 1, k});
    const double roundings = k / 16.0 + 4 + 2;  // each side has a scale
    const double in_f32 = last_places(k) * 0x1p-23;
    check_bound(vector, kBf16Accumulator, std::expm1(in_f32 + roundings * 0x1p-8));
    check_bound(vector, kF16Accumulator, std::expm1(in_f32 + roundings * 0x1p-11));
  }
}

TEST_CASE("the mean error has the limit of its accumulator, and of the length of its products") {
  constexpr Shape kShape{16, 64, 512};
  const auto limit = [&](const char* elements, const Accumulator& accumulator) {
    const Vector vector = make(make_problem({}, elements, elements), kNormal, kShape);
    return Judge(vector)(perfect_output(vector), {&accumulator}).excess.limit;
  };
  const double truncation = kShape.k * 0x1p-25;
  CHECK(limit("e4m3", kF32Accumulator) == truncation + 0x1p-12);
  CHECK(limit("e4m3", kPromotedAccumulator) == truncation + 0x1p-9);
  CHECK(limit("f16", kPromotedAccumulator) == truncation + 0x1p-8);
  CHECK(limit("i8", kI32Accumulator) == 0x1p-12);
}

TEST_CASE("in a row of several scan blocks, both ends of each block are judged") {
  constexpr std::int64_t kColumns = 2 * kScanBlock + 3;
  const Vector vector = make(find_weight_format("e4m3"), kTies, {2, kColumns, 32});
  const Judge judge(vector);
  for (std::int64_t first = 0; first < kColumns; first += kScanBlock) {
    for (const std::int64_t n : {first, std::min(first + kScanBlock, kColumns) - 1}) {
      OutputWords output = perfect_output(vector);
      flip_bits(output.view(), kColumns + n, 1);
      const Judgement judgement = judge(output, {});
      CAPTURE(n);
      CHECK(judgement.metrics.wrong == 1);
      CHECK(judgement.wrong.at(1, n));
    }
  }
}

// A conversion that does not check for overflow carries on into the words of the NaNs.
TEST_CASE("where f16 must overflow, no NaN passes for the infinity") {
  Operands operands = make(make_problem({}, "f16", "f16"), kDense, {1, 1, 1}).operands;
  operands.set_number(Operand::kA, 0, 256);
  operands.set_number(Operand::kW, 0, 384);
  const Vector vector = vector_of(describe_operands(operands, "id", "imported", ""), operands);
  REQUIRE(vector.expected_at(0, 0) == 1.5 * 65536);
  const Judge judge(vector);
  const std::uint32_t infinity = encode(kF16, INFINITY);
  OutputWords output(kF16, 1);
  for (std::uint32_t word = infinity; word < 0x8000; ++word) {
    output.view().set_word(0, word);
    CAPTURE(word);
    REQUIRE(judge(output, {.output = &kF16}).passed() == (word == infinity));
  }
}

// All the configurations of a run share one judge for each vector.
TEST_CASE("the rule for a claim does not depend on the claims that were judged before") {
  const Problem formats = make_problem({}, "u4:scale=f16:block=1x128:zero=block", "f16");
  Operands operands = make(formats, kDense, {1, 8, 128}).operands;
  // 128 products of 255 and a code fit in 24 bits, but not with 1024 added to each code.
  for (std::int64_t k = 0; k < 128; ++k) operands.set_number(Operand::kA, k, 255);
  const Vector vector = vector_of(describe_operands(operands, "id", "imported", ""), operands);
  const Claim exact{.code_offset = 8};
  for (const Claim& rounding :
       {Claim{.code_offset = 1024}, Claim{.accumulator = &kBf16Accumulator, .code_offset = 8}}) {
    CAPTURE(rounding.accumulator->name, rounding.code_offset);
    const Judge exact_first(vector);
    CHECK(exact_first.rule_for(exact) == Rule::kExact);
    CHECK(exact_first.rule_for(rounding) == Rule::kBound);
    const Judge rounding_first(vector);
    CHECK(rounding_first.rule_for(rounding) == Rule::kBound);
    CHECK(rounding_first.rule_for(exact) == Rule::kExact);
  }
}

}  // namespace
}  // namespace gemmgate::test
