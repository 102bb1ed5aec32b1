#include "generators/reference.hpp"

#include <set>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "generators/integers.hpp"
#include "generators/product.hpp"
#include "tests/core/helpers.hpp"

namespace gemmgate::test {
namespace {

// The slow twin: an exact sum in 128-bit integers, scaled in the 64 bits of a long double.
long double twin(const Operands& operands, std::int64_t m, std::int64_t n) {
  const std::vector<double> products = products_of(operands, m, n);
  double unit = HUGE_VAL;
  for (const double product : products)
    unit = product == 0 ? unit : std::min(unit, lowest_bit(product));
  __int128_t sum = 0;
  for (const double product : products) {
    if (std::abs(product) / unit > 0x1p110) throw std::overflow_error("too wide for the twin");
    sum += static_cast<__int128_t>(product / unit);
  }
  return sum == 0 ? 0 : static_cast<long double>(sum) * unit * outer_scale(operands, m, n);
}

int count_beyond_one_ulp(const Operands& operands, std::int64_t step = 1) {
  const std::vector<double> expected = compute_reference(operands);
  int count = 0;
  for (std::size_t i = 0; i < expected.size(); i += step) {
    const long double exact = twin(operands, i / operands.shape.n, i % operands.shape.n);
    count += std::abs(expected[i] - exact) <= highest_bit(exact) * 0x1p-52 ? 0 : 1;
  }
  return count;
}

TEST_CASE("the reference is within one ulp of a sum in wide integers") {
  for (const Format* format : first_formats()) {
    for (const Pattern* pattern : default_patterns(problem_of(*format))) {
      INFO(format->name << " " << pattern->name);
      CHECK(count_beyond_one_ulp(
                make(*format, *pattern, {5, 16, round_up(300, format->k_multiple())}).operands) ==
            0);
    }
  }
}

TEST_CASE("the reference is right across its panels, tiles, blocks and lanes") {
  std::set<int> lanes;
  for (const Pattern* pattern : {&kNormal, &kCancel, &kDense}) {
    const Operands operands = make(find_weight_format("int4"), *pattern, {1200, 501, 384}).operands;
    lanes.insert(plan_integers(operands, profile_lines(operands, Side::kW)).lanes);
    CHECK(count_beyond_one_ulp(operands, 997) == 0);
  }
  CHECK(lanes.size() == 3);
  CHECK(*lanes.begin() == 1);
}

TEST_CASE("lanes stay apart when every sum is as large as it can be") {
  // All sums are +K or -K, so each K just below a power of two fills its lanes to the brim.
  for (const std::int64_t depth : {1, 3, 255, 256, 4095, 4096, 131071, 131072}) {
    Operands operands = allocate_operands({{100, 2, depth}});
    const auto sign = [](std::int64_t m) { return m % 7 < 3 ? -1.0F : 1.0F; };
    for (std::int64_t m = 0; m < 100; ++m) {
      std::fill_n(&operands[Operand::kA][m * depth], depth, encode(kE4M3, sign(m)));
      operands.set_number(Operand::kAScale, m, 1);
    }
    std::ranges::fill(operands[Operand::kW], encode(kE4M3, 1));
    operands.set_number(Operand::kWScale, operands.block_index(Side::kW, 0, 0), 1);
    operands.set_number(Operand::kWScale, operands.block_index(Side::kW, 1, 0), -1);
    std::vector<double> wanted;
    for (std::int64_t m = 0; m < 100; ++m)
      wanted.insert(wanted.end(), {sign(m) * depth, -sign(m) * depth});
    INFO("K = " << depth);
    CHECK(compute_reference(operands) == wanted);
  }
}

TEST_CASE("every vector width gives the plain sum") {
  constexpr std::int64_t kStrips = 2;
  constexpr std::int64_t kColumns = 2 * kColumnStep;
  constexpr std::int64_t kDepth = 37;
  const UnsetArray a(kStrips * kDepth * kStripRows);
  std::vector<double> w(kColumns * kColumnPitch);
  Random random(1);
  const auto draw = [&] { return random.between(-99999, 99999); };
  std::generate_n(a.data(), kStrips * kDepth * kStripRows, draw);
  std::ranges::generate(w, draw);
  std::vector<double> wanted(kStrips * kColumns * kStripRows, 5);
  for (std::int64_t i = 0; i < std::ssize(wanted); ++i) {
    const std::int64_t strip = i / kStripRows / kColumns;
    for (std::int64_t k = 0; k < kDepth; ++k) {
      wanted[i] += a[(strip * kDepth + k) * kStripRows + i % kStripRows] *
                   w[i / kStripRows % kColumns * kColumnPitch + k];
    }
  }
  for (const Product product : available_products()) {
    const UnsetArray sums(wanted.size());
    std::fill_n(sums.data(), wanted.size(), 5);
    product({a.data(), kDepth * kStripRows, w.data(), sums.data(), kStrips, kColumns, kDepth});
    CHECK(std::vector(sums.data(), sums.data() + wanted.size()) == wanted);
  }
}

TEST_CASE("sums that float64 cannot hold are cut into bands") {
  // Huge blocks at both ends cancel exactly, and what is left lies 80 binades below them.
  Operands operands = make(find_weight_format("mxfp4"), kNormal, {3, 5, 128}).operands;
  for (std::int64_t m = 0; m < 3; ++m) {
    std::uint8_t* row = &operands[Operand::kA][m * 128];
    for (int k = 0; k < 32; ++k) row[96 + k] = row[k] ^ 0x80;
  }
  for (std::int64_t n = 0; n < 5; ++n) {
    std::copy_n(&operands[Operand::kW][n * 64], 16, &operands[Operand::kW][n * 64 + 48]);
    for (const int group : {0, 3})
      operands.set_number(Operand::kWScale, operands.block_index(Side::kW, n, group), 0x1p72);
  }
  CHECK(count_beyond_one_ulp(operands) == 0);
  CHECK(compute_reference(operands)[0] != 0);
  CHECK(std::abs(compute_reference(operands)[0]) < 100);
}

TEST_CASE("a NaN reaches its own row and column only") {
  const Vector vector = make(find_weight_format("e4m3"), kNan, {4, 8, 64});
  for (int m = 0; m < 4; ++m) {
    for (int n = 0; n < 8; ++n) CHECK(std::isnan(vector.expected_at(m, n)) == (m == 1 || n == 5));
  }
}

TEST_CASE("a NaN stays out of the rows that share its numbers") {
  Vector vector = make(find_weight_format("e4m3"), kDense, {100, 8, 64});
  vector.operands[Operand::kA][30 * 64 + 9] = encode(kE4M3, NAN);
  const std::vector<double> expected = compute_reference(vector.operands);
  for (std::size_t i = 0; i < expected.size(); ++i)
    CHECK((i / 8 == 30 ? std::isnan(expected[i]) : expected[i] == vector.expected[i]));
}

TEST_CASE("a value that float32 cannot hold is not written as an exact one") {
  const Vector vector = make(find_weight_format("e4m3"), kDense, {4, 64, 64});
  for (const int index : {0, 101, 255}) {
    VectorWriter writer(std::filesystem::temp_directory_path() / "never-committed.h5");
    std::vector<double> values(4 * 64, 1);
    values[index] += 0x1p-30;
    CHECK_THROWS_AS(
        writer.add(vector.info, vector.operands, [&](const RowSink& sink) { sink(values); }),
        Error);
  }
}

TEST_CASE("the same seed gives the same vector on any number of threads") {
  for (const Pattern* pattern : {&kNormal, &kWide}) {
    std::vector<std::string> hashes;
    for (const int threads : {1, 2, 5}) {
      set_thread_count(threads);
      hashes.push_back(make(find_weight_format("int4"), *pattern, {150, 700, 1024}, 7).info.hash);
    }
    set_thread_count(0);
    CHECK(hashes == std::vector(3, hashes[0]));
    CHECK(make(find_weight_format("int4"), *pattern, {150, 700, 1024}, 8).expected[0] !=
          make(find_weight_format("int4"), *pattern, {150, 700, 1024}, 7).expected[0]);
  }
}

}  // namespace
}  // namespace gemmgate::test
