#include <set>

#include "base/hash.hpp"
#include "base/parallel.hpp"
#include "harness/replay/replay.hpp"
#include "tests/core/helpers.hpp"
#include "vectors/exactness.hpp"

namespace gemmgate::test {
namespace {

// The definition, output by output, without the generator's shortcuts.
bool exact_by_definition(const Vector& vector, std::int64_t m, std::int64_t n) {
  const Operands& operands = vector.operands;
  const std::vector<double> products = products_of(operands, m, n);
  const auto fits = [&](double limit, auto term) {
    double unit = HUGE_VAL;
    double sum = 0;
    for (std::size_t k = 0; k < products.size(); ++k) {
      if (products[k] == 0 || term(k) == 0) continue;
      unit = std::min(unit, lowest_bit(term(k)));
      sum += std::abs(term(k));
    }
    return sum / unit < limit && unit >= 0x1p-126;
  };
  const auto accumulated = [&](std::size_t k) {
    const double scale = operands.weights->block.k > 0
                             ? operands.scaling(Side::kW, n, k / operands.weights->block.k).scale
                             : 1;
    return products[k] / scale * highest_bit(scale);
  };
  const double scale = outer_scale(operands, m, n);
  return fits(std::ldexp(1.0, vector.info.exact_bits), accumulated) &&
         fits(0x1p24, [&](std::size_t k) { return products[k] * scale; });
}

TEST_CASE("every pattern keeps its promises in every format, at short and at long K") {
  for (const Format* format : first_formats()) {
    for (const Pattern* pattern : default_patterns(problem_of(*format))) {
      for (const std::int64_t k : {1, 200, 17472}) {
        const Vector vector =
            make(*format, *pattern, {k > 1000 ? 4 : 9, 16, round_up(k, format->k_multiple())});
        INFO(vector.info.id);
        int inexact = 0;
        int nonzero = 0;
        double largest = 0;
        const std::int64_t outputs = vector.operands.shape.m * 16;
        for (std::int64_t i = 0; i < outputs; ++i) {
          if (pattern->exact_bits > 0 && (k < 1000 || i % 13 == 0))
            inexact += exact_by_definition(vector, i / 16, i % 16) ? 0 : 1;
          nonzero += vector.expected[i] != 0 ? 1 : 0;
          largest = std::max(largest, std::abs(vector.expected[i]));
        }
        CHECK(inexact == 0);
        CHECK(largest < kF16.largest);
        CHECK(3 * nonzero > outputs);  // thinning must leave something to test
      }
    }
  }
}

TEST_CASE("the proof refuses a sum that needs one bit more") {
  Operands operands = allocate_operands({{1, 1, 1 << 14}});
  std::ranges::fill(operands[Operand::kA], encode(kE4M3, 1));
  std::ranges::fill(operands[Operand::kW], encode(kE4M3, 1));
  operands.set_number(Operand::kAScale, 0, 1);
  operands.set_number(Operand::kWScale, operands.block_index(Side::kW, 0, 0), 1);
  CHECK(prove_exact_bits(operands) == 24);
  operands[Operand::kA][0] = 0;
  CHECK(prove_exact_bits(operands) == 14);
  operands.set_number(Operand::kAScale, 0, 1025);
  CHECK(prove_exact_bits(operands) == 0);
  operands.set_number(Operand::kAScale, 0, 0x1p-127);
  CHECK(prove_exact_bits(operands) == 0);
}

TEST_CASE("dense reaches every k: in one row, or in few with a full companion") {
  CHECK(record_of(make(find_weight_format("int4"), kDense, {2, 8, 8704})).rows_to_cover_k == 1);
  const std::vector<VectorRequest> requests = complete_requests({{{{4, 8, 17472}}, &kDense}});
  REQUIRE(requests.size() == 2);
  CHECK(record_of(generate_vector(requests[0])).rows_to_cover_k == 2);
  CHECK(record_of(generate_vector(requests[1])).rows_to_cover_k == 1);
  CHECK(describe(requests[1]).exact_bits == 24);
}

TEST_CASE("readback uses every finite code of both operands") {
  const Operands operands = make(find_weight_format("e4m3"), kReadback, {256, 300, 4}).operands;
  for (const Operand operand : {Operand::kA, Operand::kW}) {
    CHECK(std::set(operands[operand].begin(), operands[operand].end()).size() == 254);
  }
}

TEST_CASE("a fold changes no default mxfp4 vector, and folded vectors pass its clamp") {
  const auto distances = [](const Format& format, const Pattern& pattern) {
    const Operands operands = make(format, pattern, {1, 32, 1024}).operands;
    const Bytes references = fold_references(operands);
    std::set<int> found;
    for (int i = 0; i < 32 * 32; ++i) {
      if (operands[Operand::kWScale][i] != 0)
        found.insert(references[i % 32] - operands[Operand::kWScale][i]);
    }
    return found;
  };
  for (const Pattern* pattern : default_patterns(problem_of(find_weight_format("mxfp4"))))
    CHECK(*distances(find_weight_format("mxfp4"), *pattern).rbegin() <= 8);
  CHECK(distances(find_weight_format("mxfp4"), kReadback).size() == 9);
  CHECK(distances(find_weight_format("mxfp4-folded"), kReadback).size() > 17);
}

TEST_CASE("an id is enough to make its vector again") {
  VectorRequest request{
      {{3, 16, 128}, &find_weight_format("mxfp4-folded"), &find_activation_format("e4m3fnuz")},
      &kDense,
      12,
      99,
      "",
      true};
  const std::optional<VectorRequest> parsed = request_with_id(id_of(request));
  REQUIRE(parsed);
  CHECK(generate_vector(*parsed).info.hash == generate_vector(request).info.hash);
  CHECK_FALSE(request_with_id("int4-shrunk-1x2x128"));
}

// Baselines in users' repositories name vectors by id, so the data behind an id must never change.
TEST_CASE("generated data is the same on every machine and in every release") {
  std::string hashes;
  for (const Format* format : first_formats()) {
    for (const Pattern* pattern : default_patterns(problem_of(*format))) {
      if (pattern != &kLongProducts) hashes += make(*format, *pattern, {9, 48, 384}).info.hash;
    }
  }
  CHECK(as_hex(hash_text(hashes)) == "18c07a7445cd0dc4");

  hashes.clear();
  for (const Format* format : first_formats()) {
    for (const Pattern* pattern : {&kSpread, &kExtremes, &kLarge, &kNan}) {
      if (pattern->allows(problem_of(*format)))
        hashes += make(*format, *pattern, {9, 48, 384}).info.hash;
    }
  }
  CHECK(as_hex(hash_text(hashes)) == "096ec983aeb5342a");

  hashes.clear();
  for (const Problem& formats : varied_formats()) {
    for (const Pattern* pattern : all_patterns()) {
      if (pattern->allows(formats)) hashes += make(formats, *pattern, {9, 16, 200}).info.hash;
    }
  }
  CHECK(as_hex(hash_text(hashes)) == "cf20939b37194bcc");
}

}  // namespace
}  // namespace gemmgate::test
