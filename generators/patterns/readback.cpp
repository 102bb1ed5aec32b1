// One activation in each row, so that each output is a single product and every code and scale
// can be used. Weight scales have all the bits that an f32 result leaves them. `spread`,
// `extremes` and `large` are the same beyond the ranges that default vectors keep to.
#include <algorithm>
#include <map>

#include "generators/pattern.hpp"

namespace gemmgate {
namespace {

// A 16-bit element may have no scale to bring a product back into range, so it keeps to values of
// a moderate size.
std::span<const float> weight_values(const NumberType& type) {
  thread_local std::map<const NumberType*, std::vector<float>> known;
  std::vector<float>& values = known[&type];
  if (!values.empty()) return values;
  const double largest = is_unquantized(type) ? 128 : std::max(type.largest, -type.lowest());
  std::ranges::copy_if(code_values(type), std::back_inserter(values), [&](float value) {
    return value == 0 || (std::abs(value) <= largest && std::abs(value) >= kF16.step());
  });
  return values;
}

// How the 24 bits of an f32 are shared within one product.
struct ProductBits {
  int activation, weight_scale;
};

// The weights' scale comes first. A 16-bit activation gets what is left, and at least 3 bits.
ProductBits share_bits(const Problem& problem) {
  const Format& weights = *problem.weights;
  const NumberType& a = *problem.activations->element;
  const int least =
      is_unquantized(a) ? 3 : a.precision() + (problem.activations->has_zero_point() ? 1 : 0);
  const int code = weights.element->precision() + (weights.has_zero_point() ? 1 : 0) +
                   (weights.offset != nullptr ? 2 : 0);
  const int scale = std::clamp(kF32Bits - least - code, 1, weights.scale_precision());
  const int scaled = weights.scale_precision() > 1 ? code + scale : code;
  const int left =
      std::min(exact_bits_of(kReadback, problem) - code,
               kF32Bits - (weights.round != nullptr ? weights.round->precision() : scaled));
  return {std::clamp(left, 3, std::max(a.precision(), 3)), scale};
}

// All finite codes, in an order that gives even the first few rows both signs, subnormals and
// the largest value. The zeros come last.
std::vector<float> mixed_order(const NumberType& type) {
  std::vector<float> normals;
  std::vector<float> subnormals;
  std::vector<float> order;
  for (std::uint32_t step = 0; step < 1U << type.bits; ++step) {
    const float value = decode(type, (0x3F + step * 149) % (1U << type.bits));
    if (!std::isfinite(value) || value == 0 || value == type.largest) continue;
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
double column_magnitude(Draft& column, double tiny, double large) {
  column.wants_subnormal_scales = column.index % 8 == 3;
  if (column.wants_subnormal_scales) return tiny;
  return column.index % 8 == 6 ? large : power_of_two(column.random, -5, -1);
}

void draw_e8m0_scales(Draft& column, int spread) {
  const double top = column_magnitude(column, 0x1p-50, 0x1p8);
  const std::size_t top_group = column.random.between(0, column.scales.size() - 1);
  for (std::size_t group = 0; group < column.scales.size(); ++group) {
    column.scales[group] = top * (group == top_group ? 1 : power_of_two(column.random, -spread, 0));
    // Padding: zeros under scale byte 0.
    if (group != top_group && column.random.one_in(16) && !column.format.scales_span_rows()) {
      column.scales[group] = 0;
      std::ranges::fill(column.group(group), 0.0F);
    }
  }
}

void draw_column_with_spread(Draft& column, int spread) {
  // Down any one k the codes take turns, so that a row sees all of them once N is large enough.
  const std::span<const float> codes = weight_values(column.element());
  Random offsets = column.vector;
  const std::uint32_t turn =
      (column.index * 101 + column.vector.fork(column.index / codes.size()).between(0, 65535)) %
      codes.size();
  for (float& value : column.values) {
    const std::uint32_t index = turn + offsets.between(0, codes.size() - 1);
    value = codes[index < codes.size() ? index : index - codes.size()];
    if (value == 0 && column.index % 4 == 1)
      value = 0;  // columns without -0 show what it does in the others
  }
  column.subtract_zeros();

  const Format& format = column.format;
  if (format.scale == nullptr) return;
  if (format.scale->is_exponent()) return draw_e8m0_scales(column, spread);
  Random& random = column.random;
  const int bits = share_bits(column.problem).weight_scale;
  if (format.scales_whole_sum() && format.scale->has_range_of_f32()) {
    column.scale = column_magnitude(column, 0x1p-30, 0x1p2) * significand(random, bits);
    return;
  }
  for (double& scale : column.scales) {  // the tiny ones are subnormal in f16
    scale = random.sign() * column_magnitude(column, 0x1p-17, 0x1p7) * significand(random, bits);
    if (random.one_in(32) && !format.scales_span_rows()) scale = 0;
  }
}

constexpr int kBeyondTheFold = 18;  // a fold clamps its distance at 15

void draw_readback_column(Draft& column) {
  draw_column_with_spread(column, column.format.packing->folds ? kBeyondTheFold : kLosslessFold);
}

void draw_readback_row(Draft& row) {
  const bool unquantized = is_unquantized(row.element());
  const std::vector<float> codes = mixed_order(unquantized ? kE4M3 : row.element());
  const double size = power_of_two(row.random, -2, 1);
  static constexpr std::array<float, 2> kZeros{0.0F, -0.0F};
  fill_from(row.random, std::span(kZeros).first(row.index % 2 == 0 ? 2 : 1), row.values);
  const std::int64_t k = row.random.between(0, row.problem.shape.k - 1);

  double value = codes[row.index % codes.size()];
  if (row.format.has_zero_point()) value -= row.zeros[k / row.group_size];
  const bool is_tiny = row.index % 8 == 7;
  if (unquantized) {  // the tiny ones are subnormal in f16
    const int bits = share_bits(row.problem).activation;
    value = bits == 3 ? round_to_bits(value, bits, Rounding::kTowardZero)
                      : std::copysign(highest_bit(value), value) * significand(row.random, bits);
    row.scale = is_tiny ? 0x1p-13 : 1;
  } else {
    row.scale = size / (value == 0 ? 1 : highest_bit(value)) * (is_tiny ? 0x1p-30 : 1);
  }
  row.values[k] = value;
  row.wants_subnormal_scales = is_tiny;
  if (!row.format.is_grouped()) return;
  // Quantizers give a group of zeros the E8M0 byte 0.
  const bool pads = row.format.scale->is_exponent() && !row.format.scales_span_rows();
  for (std::int64_t group = 0; group < std::ssize(row.scales); ++group) {
    const bool is_padding = pads && group != k / row.group_size && row.random.one_in(4);
    row.scales[group] = is_padding ? 0 : power_of_two(row.random, -1, 1);
  }
}

void draw_extreme_row(Draft& row) {
  draw_readback_row(row);
  constexpr std::array kShifts{0x1p8, 0x1p-14, 0x1p14, 0x1p-20, 0x1p80, 1.0};
  const bool scaled =
      (row.format.scale != nullptr ? *row.format.scale : row.element()).has_range_of_f32();
  // The first scale that rows share may be the only one, so it is a large one.
  const std::int64_t turn = row.index + (row.format.scales_span_rows() ? 1 : 0);
  if (row.index % 8 != 7) row.scale *= scaled ? kShifts[turn % kShifts.size()] : 0x1p7;
}

}  // namespace

constinit const Pattern kReadback{
    .name = "readback",
    .purpose = "one activation per row: every code, subnormals, -0, scales large and tiny",
    .exact_bits = kNarrowBits,
    .draw_column = draw_readback_column,
    .draw_row = draw_readback_row};

constinit const Pattern kSpread{
    .name = "spread",
    .purpose = "MXFP4 scales up to 18 binades apart in one column: what a fold loses",
    .exact_bits = kNarrowBits,
    .draw_column = [](Draft& column) { draw_column_with_spread(column, kBeyondTheFold); },
    .draw_row = draw_readback_row,
    .allows = [](const Problem& problem) { return problem.weights->packing->offers_reference; },
    .opt_in = true};

constinit const Pattern kExtremes{
    .name = "extremes",
    .purpose = "huge and tiny outputs: overflow to infinity and subnormal results in f16",
    .exact_bits = kNarrowBits,
    .draw_column = draw_readback_column,
    .draw_row = draw_extreme_row,
    .may_overflow_f16 = true,
    .opt_in = true};

constinit const Pattern kLarge{
    .name = "large",
    .purpose = "for bf16 outputs, values beyond f16's range: a clamp, or a detour through f16",
    .exact_bits = kNarrowBits,
    .draw_column = draw_readback_column,
    .draw_row = draw_extreme_row,
    .may_overflow_f16 = true,
    .opt_in = true};

}  // namespace gemmgate
