#include "generators/stretch_route.hpp"

#include "generators/integer_route.hpp"
#include "generators/reference.hpp"
#include "tests/core/helpers.hpp"

namespace gemmgate::test {
namespace {

// One side's terms as multiples of each row's lowest bit.
struct WideIntegers {
  std::vector<std::vector<std::int64_t>> rows;
  std::vector<double> units;
};

WideIntegers wide_integers(const Operands& operands, Side side) {
  WideIntegers integers;
  std::vector<double> terms(operands.shape.k);
  for (std::int64_t row = 0; row < operands.rows(side); ++row) {
    operands.terms(side, row, 0, terms);
    double unit = 1;
    for (const double term : terms) unit = term == 0 ? unit : std::min(unit, lowest_bit(term));
    integers.units.push_back(unit);
    integers.rows.emplace_back();
    for (const double term : terms) {
      if (std::abs(term / unit) > 0x1p58) throw std::overflow_error("too wide for 128 bits");
      integers.rows.back().push_back(term / unit);
    }
  }
  return integers;
}

// The exact sums in 128-bit integers, each rounded once. All factors must be powers of two.
std::vector<double> rounded_exact_sums(const Operands& operands) {
  const WideIntegers a = wide_integers(operands, Side::kA);
  const WideIntegers w = wide_integers(operands, Side::kW);
  std::vector<double> sums;
  for (std::int64_t m = 0; m < operands.shape.m; ++m) {
    for (std::int64_t n = 0; n < operands.shape.n; ++n) {
      __int128_t sum = 0;
      for (std::int64_t k = 0; k < operands.shape.k; ++k)
        sum += static_cast<__int128_t>(a.rows[m][k]) * w.rows[n][k];
      sums.push_back(static_cast<double>(sum) * a.units[m] * w.units[n] *
                     outer_scale(operands, m, n));
    }
  }
  return sums;
}

// Compares bits, so that a NaN equals a NaN.
int count_differences(std::span<const double> got, std::span<const double> wanted) {
  int count = 0;
  for (std::size_t i = 0; i < wanted.size(); ++i)
    count +=
        std::bit_cast<std::uint64_t>(got[i]) != std::bit_cast<std::uint64_t>(wanted[i]) ? 1 : 0;
  return count;
}

IntegerPlan plan_of(const Operands& operands) {
  return plan_integers(operands, profile_lines(operands, Side::kW));
}

// 0 if the route does not take the operands.
std::int64_t length_of(const Operands& operands) {
  return stretch_length(operands, plan_of(operands)).value_or(0);
}

Panel outputs_in_doubt(const Operands& operands) {
  const Shape shape = operands.shape;
  const IntegerPlan plan = plan_of(operands);
  std::vector<double> results(shape.m * shape.n);
  REQUIRE(length_of(operands) > 0);
  return StretchRoute(operands, plan, length_of(operands), shape.m)
      .compute(whole_rows(0, shape.m, shape.n, results.data()));
}

std::vector<double> by_integer_route(const Operands& operands) {
  const Shape shape = operands.shape;
  const IntegerPlan plan = plan_of(operands);
  std::vector<double> results(shape.m * shape.n);
  IntegerRoute(operands, plan, shape.m).compute(whole_rows(0, shape.m, shape.n, results.data()));
  return results;
}

// Three groups of 128, with scales of 24 bits. The middle one has tiny codes, and the outer ones
// have large codes and `outer_gain` times the scale. In every `period`th row, the last group is the
// first times `sign`.
void fill_with_echoes(Operands& operands, Side side, std::int64_t period, float sign,
                      double outer_gain) {
  Random random(period);
  const auto draw_scale = [&] {
    return static_cast<double>(random.between(1 << 23, (1 << 24) - 1) | 1);
  };
  for (std::int64_t row = 0; row < operands.rows(side); ++row) {
    Line line(operands.format(side), operands.shape.k);
    line.scales = {draw_scale() * outer_gain, draw_scale(), draw_scale() * outer_gain};
    for (float& value : line.values) value = random.between(-14, 14) * 32;
    for (float& value : line.group(1)) value = random.between(-7, 7) * 0x1p-9;
    if (row % period == 0) {
      line.scales[2] = line.scales[0];
      for (int k = 0; k < 128; ++k) line.group(2)[k] = sign * line.group(0)[k];
    }
    operands.store(side, row, line);
  }
}

// The outer groups cancel where every 500th row meets every 7th column. M is more than a panel.
Operands cancelling_operands(double outer_gain) {
  Operands operands =
      allocate_operands(make_problem({1200, 20, 384}, "e4m3:block=1x128", "e4m3:block=1x128"));
  fill_with_echoes(operands, Side::kA, 500, -1, outer_gain);
  fill_with_echoes(operands, Side::kW, 7, 1, outer_gain);
  return operands;
}

TEST_CASE("stretches give the exact sum, rounded once") {
  struct Row {
    const char *weights, *activations;
    std::int64_t length;
  };
  for (const auto& [weights, activations, length] :
       {Row{"e4m3:block=128x128", "e4m3:block=1x128", 128},
        Row{"e4m3:block=32x96", "e4m3:block=4x64", 32},
        Row{"e4m3:block=1x512", "e4m3:block=1x1024", 256},
        Row{"u4:scale=f32:block=1x48:zero=block", "i8:block=1x128:zero=block", 16},
        Row{"u4:scale=f16:block=1x32:offset=f16", "e4m3:block=1x64", 64},
        Row{"i8:block=1x128", "e4m3:scale=e8m0", 128}}) {
    INFO(weights << " with " << activations);
    const Operands operands =
        make(make_problem({}, weights, activations), kNormal, {50, 37, 1250}).operands;
    CHECK(length_of(operands) == length);
    CHECK(outputs_in_doubt(operands).rows.empty());
    CHECK(count_differences(compute_reference(operands), rounded_exact_sums(operands)) == 0);
  }
}

TEST_CASE("sums that cancel below the error bound are in doubt, and are still exact") {
  const Operands operands = cancelling_operands(0x1p15);
  const Panel in_doubt = outputs_in_doubt(operands);
  CHECK(std::ranges::includes(in_doubt.rows, std::array{0, 500, 1000}));
  CHECK(std::ranges::includes(in_doubt.columns, std::array{0, 7, 14}));
  CHECK(in_doubt.rows.size() < 20);  // a few other sums lie very near to a tie
  CHECK(count_differences(compute_reference(operands), rounded_exact_sums(operands)) == 0);
}

TEST_CASE("sums are exact on both sides of the width that two float64s can hold") {
  CHECK(outputs_in_doubt(cancelling_operands(1)).rows.empty());
  for (int binades = 0; binades < 15; ++binades) {
    INFO(binades << " binades");
    const Operands operands =
        slice(cancelling_operands(std::ldexp(1.0, binades)), {0, 0, 0}, {3, 20, 384});
    CHECK(count_differences(compute_reference(operands), rounded_exact_sums(operands)) == 0);
  }
}

TEST_CASE("stretches give the bits of the integer route") {
  std::vector<Problem> problems = varied_formats();
  problems.push_back(make_problem({}, "e4m3:block=1x64:global", "e4m3:block=1x32:global"));
  problems.push_back(make_problem({}, "e4m3:block=128x128", "e4m3:block=1x128", "f32"));
  problems.push_back(make_problem({}, "e5m2:block=1x128", "e4m3:block=1x128"));
  for (const Problem& problem : problems) {
    INFO(problem.describe_formats());
    const Operands operands = make(problem, kNormal, {26, 16, 600}).operands;
    CHECK(count_differences(compute_reference(operands), by_integer_route(operands)) == 0);
  }
}

TEST_CASE("a NaN in a stretch reaches its own row or column only") {
  Operands operands = slice(cancelling_operands(1), {0, 0, 0}, {4, 4, 384});
  operands[Operand::kA][384 + 200] = encode(kE4M3, NAN);
  operands.set_number(Operand::kWScale, operands.block_index(Side::kW, 2, 1), NAN);
  CHECK(outputs_in_doubt(operands).rows.empty());
  const std::vector<double> results = compute_reference(operands);
  for (int i = 0; i < 16; ++i) CHECK(std::isnan(results[i]) == (i / 4 == 1 || i % 4 == 2));
  CHECK(count_differences(results, by_integer_route(operands)) == 0);
}

TEST_CASE("every vector width gives the scaled sum") {
  constexpr std::int64_t kStrips = 2;
  constexpr std::int64_t kColumns = 2 * kColumnStep;
  constexpr std::int64_t kLength = 16;
  constexpr std::int64_t kDepth = 37;
  constexpr std::int64_t kStretches = ceil_div(kDepth, kLength);
  constexpr std::int64_t kSums = kStrips * kColumns * kStripRows;
  constexpr double kAnchor = 0x1p90;
  Random random(1);
  const auto drawn = [&](std::int64_t count) {
    UnsetArray numbers(count);
    std::generate_n(numbers.data(), count, [&] { return random.between(-999999, 999999); });
    return numbers;
  };
  const UnsetArray a = drawn(kStrips * kDepth * kStripRows);
  const UnsetArray w = drawn(kColumns * kColumnPitch);
  const UnsetArray a_scales = drawn(kStrips * kStretches * kStripRows);
  const UnsetArray w_scales = drawn(kStretches * kColumns);
  const auto wide = [](double integer) { return static_cast<__int128_t>(integer); };
  for (const Product product : available_products()) {
    const UnsetArray highs(kSums);
    std::fill_n(highs.data(), kSums, kAnchor);
    std::vector<double> lows(kSums);
    const Stretches stretches{kLength, a_scales.data(), kStretches * kStripRows, w_scales.data(),
                              lows.data()};
    product({a.data(), kDepth * kStripRows, w.data(), highs.data(), kStrips, kColumns, kDepth,
             &stretches});
    int wrong = 0;
    for (std::int64_t i = 0; i < kSums; ++i) {
      const std::int64_t strip = i / kStripRows / kColumns;
      const std::int64_t column = i / kStripRows % kColumns;
      __int128_t wanted = wide(kAnchor);
      for (std::int64_t k = 0; k < kDepth; ++k) {
        wanted += wide(a[(strip * kDepth + k) * kStripRows + i % kStripRows]) *
                  wide(a_scales[(strip * kStretches + k / kLength) * kStripRows + i % kStripRows]) *
                  wide(w[column * kColumnPitch + k] * w_scales[k / kLength * kColumns + column]);
      }
      wrong += wide(highs[i]) + wide(lows[i]) == wanted ? 0 : 1;
    }
    CHECK(wrong == 0);
  }
}

}  // namespace
}  // namespace gemmgate::test
