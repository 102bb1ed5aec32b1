// One activation in each row, so that each output is a single product and every code and scale
// can be used. Weight scales have all the bits that an f32 result leaves them. `spread`,
// `extremes` and `large` are the same beyond the ranges that default vectors keep to.
#include <algorithm>

#include "generators/exactness.hpp"
#include "generators/pattern.hpp"

namespace gemmgate {
namespace {

std::vector<float> finite_values(const NumberType& type, double largest) {
  std::vector<float> values;
  std::ranges::copy_if(code_values(type), std::back_inserter(values),
                       [&](float value) { return std::abs(value) <= largest; });
  return values;
}

// f16 has no scale to bring a product of two large values back into range.
std::span<const float> weight_values(const WeightFormat& format) {
  static const std::vector<float> e2m1 = finite_values(kE2M1, INFINITY);
  static const std::vector<float> e4m3 = finite_values(kE4M3, INFINITY);
  static const std::vector<float> fnuz = finite_values(kE4M3Fnuz, INFINITY);
  static const std::vector<float> f16 = finite_values(kF16, 128);
  if (format.codes == nullptr) return kInt4Values;
  if (format.codes == &kE2M1) return e2m1;
  if (format.codes == &kF16) return f16;
  return format.codes == &kE4M3 ? e4m3 : fnuz;
}

// All finite codes, in an order that gives even the first few rows both signs, subnormals and
// the largest value. The zeros come last.
std::vector<float> mixed_order(const NumberType& type) {
  std::vector<float> normals;
  std::vector<float> subnormals;
  std::vector<float> order;
  for (std::uint32_t step = 0; step < 256; ++step) {
    const float value = decode(type, (0x3F + step * 149) % 256);
    if (std::isnan(value) || value == 0 || value == type.largest) continue;
    (std::abs(value) < type.smallest_normal() ? subnormals : normals).push_back(value);
  }
  normals.insert(normals.begin() + 1, type.largest);
  for (std::size_t i = 0; i < normals.size(); ++i) {
    order.push_back(normals[i]);
    if (i < subnormals.size()) order.push_back(subnormals[i]);
  }
  order.insert(order.end(), {-0.0F, 0.0F});
  return order;
}

// Most columns stay where an f16 output keeps all its bits.
double column_magnitude(Column& column, double tiny, double large) {
  if (column.n % 8 == 3) return tiny;
  return column.n % 8 == 6 ? large : power_of_two(column.random, -5, -1);
}

void draw_e8m0_scales(Column& column, int spread) {
  const double top = column_magnitude(column, 0x1p-50, 0x1p8);
  const std::size_t top_group = column.random.between(0, column.scales.size() - 1);
  for (std::size_t group = 0; group < column.scales.size(); ++group) {
    column.scales[group] = top * (group == top_group ? 1 : power_of_two(column.random, -spread, 0));
    if (group != top_group && column.random.one_in(16)) {  // padding: zeros under scale byte 0
      column.scales[group] = 0;
      std::ranges::fill(column.values.subspan(group * 32, 32), 0.0F);
    }
  }
}

void draw_column_with_spread(Column& column, int spread) {
  // Down any one k the codes take turns, so that a row sees all of them once N is large enough.
  const std::span<const float> codes = weight_values(*column.problem.weights);
  Random offsets = column.vector;
  const std::uint32_t turn =
      (column.n * 101 + column.vector.fork(column.n / codes.size()).between(0, 65535)) %
      codes.size();
  for (float& value : column.values) {
    const std::uint32_t index = turn + offsets.between(0, codes.size() - 1);
    value = codes[index < codes.size() ? index : index - codes.size()];
    if (value == 0 && column.n % 4 == 1)
      value = 0;  // columns without -0 show what it does in the others
  }

  Random& random = column.random;
  switch (column.problem.weights->scales) {
    case ScaleType::kF32PerColumn:
      column.scales[0] = column_magnitude(column, 0x1p-30, 0x1p2) * significand(random, 16);
      break;
    case ScaleType::kE8M0PerGroup:
      draw_e8m0_scales(column, spread);
      break;
    case ScaleType::kF16PerGroup:
      for (double& scale : column.scales) {  // the tiny ones are subnormal
        scale = random.sign() * column_magnitude(column, 0x1p-17, 0x1p7) * significand(random, 11);
        if (random.one_in(32)) scale = 0;
      }
      break;
    case ScaleType::kNone:
      column.scales[0] = 1;
      break;
  }
}

constexpr int kBeyondTheFold = 18;  // a fold clamps its distance at 15

void draw_column(Column& column) {
  draw_column_with_spread(column,
                          column.problem.weights->stores_w_ref ? kBeyondTheFold : kLosslessFold);
}

void draw_row(Row& row) {
  static const std::vector<float> e4m3 = mixed_order(kE4M3);
  static const std::vector<float> fnuz = mixed_order(kE4M3Fnuz);
  const std::vector<float>& codes = row.problem.activations == &kE4M3Fnuz ? fnuz : e4m3;
  double value = codes[row.m % codes.size()];
  row.scale = power_of_two(row.random, -2, 1) / (value == 0 ? 1 : highest_bit(value));
  if (row.m % 8 == 7) row.scale *= 0x1p-30;
  if (row.problem.activations == &kF16) {  // 3 bits beside a weight's 11, and some subnormals
    value = round_to_bits(value, 3, Rounding::kTowardZero);
    row.scale = row.m % 8 == 7 ? 0x1p-13 : 1;
  }

  static constexpr std::array<float, 2> kZeros{0.0F, -0.0F};
  fill_from(row.random, std::span(kZeros).first(row.m % 2 == 0 ? 2 : 1), row.values);
  row.values[row.random.between(0, row.problem.shape.k - 1)] = value;
}

void draw_extreme_row(Row& row) {
  draw_row(row);
  constexpr std::array kShifts{0x1p8, 0x1p-14, 0x1p14, 0x1p-20, 0x1p80, 1.0};
  const bool scaled = row.problem.activations->bits == 8;
  if (row.m % 8 != 7) row.scale *= scaled ? kShifts[row.m % kShifts.size()] : 0x1p7;
}

}  // namespace

constinit const Pattern kReadback{
    .name = "readback",
    .purpose = "one activation per row: every code, subnormals, -0, scales large and tiny",
    .exact_bits = kNarrowBits,
    .draw_column = draw_column,
    .draw_row = draw_row};

constinit const Pattern kSpread{
    .name = "spread",
    .purpose = "MXFP4 scales up to 18 binades apart in one column: what a fold loses",
    .exact_bits = kNarrowBits,
    .draw_column = [](Column& column) { draw_column_with_spread(column, kBeyondTheFold); },
    .draw_row = draw_row,
    .allows = [](const WeightFormat& format) { return format.codes == &kE2M1; },
    .opt_in = true};

constinit const Pattern kExtremes{
    .name = "extremes",
    .purpose = "huge and tiny outputs: overflow to infinity and subnormal results in f16",
    .exact_bits = kNarrowBits,
    .draw_column = draw_column,
    .draw_row = draw_extreme_row,
    .may_overflow_f16 = true,
    .opt_in = true};

constinit const Pattern kLarge{
    .name = "large",
    .purpose = "for bf16 outputs, values beyond f16's range: a clamp, or a detour through f16",
    .exact_bits = kNarrowBits,
    .draw_column = draw_column,
    .draw_row = draw_extreme_row,
    .may_overflow_f16 = true,
    .opt_in = true};

}  // namespace gemmgate
