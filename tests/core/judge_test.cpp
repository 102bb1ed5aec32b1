#include "base/random.hpp"
#include "tests/core/helpers.hpp"

namespace gemmgate::test {
namespace {

TEST_CASE("on an exact vector, one ulp in any one output fails") {
  const Vector vector = make(find_weight_format("int4"), kTies, {3, 261, 128});
  const Judge judge(vector);
  for (const NumberType* type : {&kBf16, &kF16, &kF32}) {
    OutputWords output = perfect_output(vector, *type);
    const Judgement perfect = judge(output, {.output = type});
    CHECK(perfect.passed());
    CHECK(perfect.metrics.relative_error == perfect.metrics.floor);
    for (std::int64_t i = 0; i < output.view().size(); ++i) {
      flip_bits(output.view(), i, 1);
      const Judgement spoiled = judge(output, {.output = type});
      REQUIRE((spoiled.metrics.wrong == 1 && spoiled.wrong.at(i / 261, i % 261) &&
               spoiled.metrics.ulps[1] == 1 && spoiled.hash() != perfect.hash()));
      flip_bits(output.view(), i, 1);
    }
  }
}

TEST_CASE("what a judge has seen before changes no judgement") {
  for (const Pattern* pattern : {&kDense, &kNormal, &kOrder, &kCancel}) {
    const Vector vector = make(find_weight_format("e4m3"), *pattern, {9, 300, 640});
    const Judge seasoned(vector);
    Random random(1);
    for (int round = 0; round < 200; ++round) {
      OutputWords output = perfect_output(vector);
      const MutableOutputView words = output.view().subspan(0, (1 + random.bits() % 9) * 300);
      if (round % 3 == 1) flip_bits(words, random.bits() % (words.size() / 300) * 300, 1);
      // Words that were right in another row.
      if (round % 3 == 2)
        std::ranges::copy(output.view().subspan(300, 300).bytes(), words.bytes().begin());
      const Claim claim{round % 2 == 0 ? &kNarrowAccumulator : &kF32Accumulator};
      const Judgement got = seasoned(words, claim);
      const Judgement fresh = Judge(vector)(words, claim);
      const auto facts = [](const Judgement& of) {
        return std::tuple(of.metrics.wrong, of.metrics.relative_error, of.metrics.ulps,
                          of.excess.value, of.zeros_would_pass, of.wrong.rows, of.hash());
      };
      REQUIRE(facts(got) == facts(fresh));
    }
  }
}

TEST_CASE("NaN, infinity and poison never pass for a number, whatever is claimed") {
  const Vector vector = make(find_weight_format("e4m3"), kNormal, {2, 9, 8704});
  const Judge judge(vector);
  for (const Claim& claim : {Claim{}, Claim{&kNarrowAccumulator}, Claim{.tolerance = 0.9}}) {
    for (const std::uint16_t word : {0x7FFF, 0xFFC0, 0x7F80, 0xFF80, 0x7FA5}) {
      OutputWords output = perfect_output(vector);
      output.view().set_word(11, word);
      const Judgement judgement = judge(output, claim);
      CHECK(judgement.metrics.wrong == 1);
      CHECK(judgement.unwritten == (word == poison_word(kBf16) ? 1 : 0));
    }
  }
}

TEST_CASE("an expected NaN matches any NaN but the poison word") {
  const Vector vector = make(find_weight_format("e4m3"), kNan, {2, 4, 64});
  OutputWords output = perfect_output(vector);
  const auto passes_with = [&](std::uint16_t word) {
    output.view().set_word(4, word);
    return Judge(vector)(output, {}).passed();
  };
  CHECK(passes_with(0xFFC1));
  CHECK(std::isfinite(Judge(vector)(output, {}).metrics.relative_error));
  CHECK_FALSE(passes_with(poison_word(kBf16)));
  CHECK_FALSE(passes_with(0));
}

TEST_CASE("each type's poison is a signalling NaN, and counts as never written") {
  const Vector vector = make(find_weight_format("e4m3"), kNan, {2, 4, 64});
  for (const NumberType* type : {&kBf16, &kF16, &kF32}) {
    const std::uint32_t poison = poison_word(*type);
    CHECK(std::isnan(decode(*type, poison)));
    CHECK((poison >> (type->mantissa_bits - 1) & 1) == 0);
    OutputWords output = perfect_output(vector, *type);
    CHECK(Judge(vector)(output, {.output = type}).passed());
    output.view().set_word(4, poison);
    CHECK(Judge(vector)(output, {.output = type}).unwritten == 1);
  }
}

TEST_CASE("f32 has next to no floor, so that a detour through bf16 shows on any vector") {
  const Vector vector = make(find_weight_format("e4m3"), kNormal, {32, 64, 8704});
  const auto judged = [&](const NumberType& detour) {
    const auto value = [&](std::int64_t m, std::int64_t n) {
      return round_to(detour, vector.expected_at(m, n));
    };
    return Judge(vector)(output_of(vector, value, kF32), {.output = &kF32});
  };
  CHECK(judged(kF32).passed());
  CHECK(judged(kF32).metrics.floor < 0x1p-24);
  CHECK(judged(kBf16).excess.exceeded());
}

TEST_CASE("words of another type than the one claimed are an error") {
  const Vector vector = make(find_weight_format("e4m3"), kDense, {2, 4, 8});
  CHECK_THROWS_WITH(Judge(vector)(perfect_output(vector, kF32), {}),
                    ContainsSubstring("cannot be judged as bf16"));
}

TEST_CASE("ulps are counted across zero, and over all of f32's range") {
  CHECK(ulps_between(kBf16, 0x8000, 0) == 0);
  CHECK(ulps_between(kF16, 0x8001, 2) == 3);
  CHECK(ulps_between(kF32, 0xFF7FFFFF, 0x7F7FFFFF) == 2 * std::int64_t{0x7F7FFFFF});
}

TEST_CASE("f16 must overflow where the exact result does, and keep its subnormals") {
  const Vector vector = make(find_weight_format("e4m3"), kExtremes, {12, 40, 16});
  const OutputWords perfect = perfect_output(vector, kF16);
  CHECK(Judge(vector)(perfect, {.output = &kF16}).passed());
  for (const auto change : {+[](double value) { return std::clamp(value, -65504.0, 65504.0); },
                            +[](double value) { return std::abs(value) < 0x1p-14 ? 0 : value; }}) {
    const auto output = output_of(
        vector, [&](std::int64_t m, std::int64_t n) { return change(vector.expected_at(m, n)); },
        kF16);
    CHECK_FALSE(Judge(vector)(output, {.output = &kF16}).passed());
  }
}

TEST_CASE("the two zeros are equal") {
  const Vector vector = make(find_weight_format("e4m3"), kDense, {16, 16, 4});
  OutputWords output = perfect_output(vector);
  const std::span words(output.view().data<std::uint16_t>(), output.view().size());
  REQUIRE(std::ranges::count(words, 0) > 0);
  std::ranges::replace(words, 0, 0x8000);
  CHECK(Judge(vector)(output, {}).passed());
}

TEST_CASE("a small bias inside the bound is caught by the floor") {
  const Vector vector = make(find_weight_format("e4m3"), kNormal, {32, 64, 8704});
  const auto output = output_of(vector, [&](std::int64_t m, std::int64_t n) {
    return vector.expected_at(m, n) * (1 + 0x1p-9);
  });
  const Judgement judgement = Judge(vector)(output, {});
  CHECK(judgement.metrics.wrong == 0);
  CHECK(judgement.excess.exceeded());
  CHECK(Judge(vector)(output, {&kNarrowAccumulator}).passed());
}

TEST_CASE("exactness is demanded only of accumulators that can give it") {
  const Vector wide = make(find_weight_format("e4m3"), kWide, {1, 1, 64});
  const Vector dense = make(find_weight_format("e4m3"), kDense, {1, 1, 64});
  CHECK(Judge(wide).demands_exact({}));
  CHECK_FALSE(Judge(wide).demands_exact({&kPromotedAccumulator}));
  CHECK_FALSE(Judge(wide).demands_exact({.exact_bits = 20}));
  CHECK(Judge(dense).demands_exact({&kNarrowAccumulator}));
}

TEST_CASE("an output that does not fit its vector is an error, not a pass") {
  const Vector vector = make(find_weight_format("e4m3"), kDense, {2, 4, 8});
  for (const std::size_t words : {0, 5, 12})
    CHECK_THROWS_WITH(Judge(vector)(OutputWords(kBf16, words), {}),
                      ContainsSubstring("does not fit"));
}

}  // namespace
}  // namespace gemmgate::test
