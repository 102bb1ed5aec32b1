// NaN codes, and the two ends of E8M0. Many good kernels decode these in their own way, so a
// kernel is held to them only if it promises to. Whatever order it applies its scales in, every
// finite value on the way is zero or a normal f32, but for the scale 2^-127 itself.
#include <algorithm>

#include "generators/exactness.hpp"
#include "generators/pattern.hpp"

namespace gemmgate {
namespace {

// Every third row or column has a NaN, from the first on. No tile is a multiple of three, so the
// NaNs meet every lane, and each has finite neighbours to spoil.
constexpr std::int64_t kNanSpacing = 3;

std::uint32_t nan_of(const NumberType& type, std::int64_t turn) {
  constexpr std::array<std::uint32_t, 3> kHalves{0x7E00, 0xFFFF, 0x7C01};
  if (type.specials == Specials::kIeee) return kHalves[turn % kHalves.size()];
  if (type.specials == Specials::kNegativeZeroIsNan) return 0x80;
  return turn % 2 == 0 ? 0x7F : 0xFF;
}

// The second is the NaN that NVIDIA's arithmetic gives. Rounding it to bf16 with an integer
// addition carries into the sign, and leaves -0.
std::uint32_t f32_nan(std::int64_t turn) { return turn % 2 == 0 ? 0x7FC00000 : 0x7FFFFFFF; }

// The last place and the first, where a load that overruns a row finds it, and then each byte of
// a 16-byte load in turn.
std::int64_t place_of_nan(std::int64_t turn, std::int64_t places, Random& random) {
  if (turn < 2) return turn == 0 ? places - 1 : 0;
  return (random.between(0, places - 1) / 16 * 16 + turn % 16) % places;
}

// Puts NaNs into the `count` rows of an operand. Every fifth goes into an f32 scale instead, if
// the rows have one.
void plant_in_rows(const NumberType& type, std::int64_t count, std::int64_t depth, Bytes& codes,
                   Bytes& scales, Random random) {
  for (std::int64_t row = 0; row < count; row += kNanSpacing) {
    const std::int64_t turn = row / kNanSpacing;
    if (turn % 5 == 2 && !scales.empty()) {
      set_element(scales, row, f32_nan(turn));
      continue;
    }
    const std::int64_t index = row * depth + place_of_nan(turn, depth, random);
    if (type.bytes() == 1) {
      codes[index] = nan_of(type, turn);
    } else {
      set_element<std::uint16_t>(codes, index, nan_of(type, turn));
    }
  }
}

void plant_in_activations(Operands& operands, Random random) {
  plant_in_rows(*operands.activations, operands.shape.m, operands.shape.k, operands[Operand::kA],
                operands[Operand::kAScale], random);
}

void plant_in_weights(Operands& operands, Random random) {
  const WeightFormat& format = *operands.weights;
  const auto [rows, columns, depth] = operands.shape;
  Bytes& scales = operands[Operand::kWScale];
  if (format.scales != ScaleType::kF16PerGroup)
    return plant_in_rows(*format.codes, columns, depth, operands[Operand::kW], scales, random);
  for (std::int64_t n = 0; n < columns; n += kNanSpacing) {
    const std::int64_t turn = n / kNanSpacing;
    const std::int64_t group = place_of_nan(turn, format.group_count(depth), random);
    set_element<std::uint16_t>(scales, group * columns + n, nan_of(kF16, turn));
  }
}

bool has_e8m0_scales(const WeightFormat& format) {
  return format.scales == ScaleType::kE8M0PerGroup;
}

// Even columns have byte 0, every other one of them in all its blocks, as a fold's reference.
// Odd columns share the bytes above. A weight of 2 or more is a normal number even under byte 0.
void draw_lowest_column(Column& column) {
  constexpr std::array<float, 4> kWeights{2, 3, 4, 6};
  fill_from(column.random, kWeights, column.values);
  multiply(column.values, column.random.sign());
  const std::int64_t lowest = column.n % 2 == 0 ? 0 : 1 + column.n / 2 % (kE8M0EndCodes - 3);
  for (std::size_t group = 0; group < column.scales.size(); ++group)
    column.scales[group] = decode_e8m0(lowest + (column.n % 4 == 0 ? 0 : group % 3));
}

// Products of one sign, so that each block counts. The token scale lifts the outputs into the
// range of f16, and leaves the unscaled sum times that scale well inside the range of f32.
void draw_lowest_row(Row& row) {
  constexpr std::array<float, 2> kActivations{64, 128};
  fill_from(row.random, kActivations, row.values);
  row.scale = row.random.sign() * std::ldexp(1.0, 107 - static_cast<int>(row.m % 3)) /
              highest_bit(row.problem.shape.k);
}

// Under 255, all of a block's products are positive. Had it a zero or both signs, a kernel that
// reads 255 as infinity would get NaN too. Other columns have one small weight, so that even
// byte 254 leaves room. A fold's reference cannot be NaN, so its format has no 255.
void draw_highest_column(Column& column) {
  const WeightFormat& format = *column.problem.weights;
  const std::int64_t turn = column.n / kNanSpacing;
  const std::int64_t finite_before = column.n - turn - 1;
  std::ranges::fill(column.values, 0.0F);
  std::ranges::fill(column.scales,
                    decode_e8m0(254 - std::max<std::int64_t>(finite_before, 0) % kE8M0EndCodes));
  if (column.n % kNanSpacing == 0 && !format.stores_w_ref) {
    const std::int64_t group = place_of_nan(turn, std::ssize(column.scales), column.random);
    fill_from(column.random, kWeightsOfEveryFormat,
              column.values.subspan(group * format.group, format.group));
    column.scales[group] = NAN;
  } else {
    const std::int64_t k = column.random.between(0, column.problem.shape.k - 1);
    column.values[k] = column.random.sign() * power_of_two(column.random, -1, 0);
  }
}

void draw_highest_row(Row& row) {
  constexpr std::array<float, 3> kActivations{0x1p-9, 0x2p-9, 0x3p-9};
  fill_from(row.random, kActivations, row.values);
  row.scale = row.random.sign() * std::ldexp(1.0, -105 - static_cast<int>(row.m % 3));
}

}  // namespace

constinit const Pattern kNanRows{
    .name = "nanrows",
    .purpose = "each NaN code in activations, and NaN token scales: they reach their own rows only",
    .exact_bits = kNarrowBits,
    .draw_column = [](Column& column) { kDense.draw_column(column); },
    .draw_row = [](Row& row) { kDense.draw_row(row); },
    .plant_nans = plant_in_activations,
    .needs_own_weights = true,
    .opt_in = true};

constinit const Pattern kNanColumns{
    .name = "nancolumns",
    .purpose = "each NaN code in weights and in their scales: they reach their own columns only",
    .exact_bits = kNarrowBits,
    .draw_column = [](Column& column) { kDense.draw_column(column); },
    .draw_row = [](Row& row) { kDense.draw_row(row); },
    .plant_nans = plant_in_weights,
    .allows =
        [](const WeightFormat& format) {
          return format.weights_can_be_chosen() && !has_e8m0_scales(format);
        },
    .needs_own_weights = true,
    .opt_in = true};

constinit const Pattern kMinScale{
    .name = "minscale",
    .purpose = "E8M0 0 on blocks that are not zero, and the bytes above it: 0 read as zero",
    .draw_column = draw_lowest_column,
    .draw_row = draw_lowest_row,
    .allows = has_e8m0_scales,
    .needs_own_weights = true,
    .opt_in = true};

constinit const Pattern kMaxScale{
    .name = "maxscale",
    .purpose = "E8M0 255, which is NaN, and the bytes below it: 255 read as infinity",
    .draw_column = draw_highest_column,
    .draw_row = draw_highest_row,
    .allows = has_e8m0_scales,
    .needs_own_weights = true,
    .opt_in = true};

}  // namespace gemmgate
