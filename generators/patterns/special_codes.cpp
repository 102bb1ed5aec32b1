// NaN codes, and the two ends of E8M0. Many good kernels decode these in their own way, so a
// kernel is held to them only if it promises to. Whatever order it applies its scales in, every
// finite value on the way is zero or a normal f32, but for the scale 2^-127 itself.
#include <algorithm>

#include "generators/pattern.hpp"

namespace gemmgate {
namespace {

// Every third row or column has a NaN, from the first on. No tile is a multiple of three, so the
// NaNs meet every lane, and each has finite neighbours to spoil.
constexpr std::int64_t kNanSpacing = 3;

// 0x7FFFFFFF is the NaN that NVIDIA's arithmetic gives. Rounding it to bf16 with an integer
// addition carries into the sign, and leaves -0.
std::uint32_t nan_of(const NumberType& type, std::int64_t turn) {
  if (type.bytes() == 4) return turn % 2 == 0 ? 0x7FC00000 : 0x7FFFFFFF;
  if (type.has_infinity()) {
    const std::uint32_t infinity = encode(type, INFINITY);
    const std::array nans{infinity | 1U << (type.mantissa_bits - 1), 2 * type.sign_bit() - 1,
                          infinity | 1U};
    return nans[turn % nans.size()];
  }
  return encode(type, NAN) | (turn % 2 == 0 ? 0 : type.sign_bit());
}

// The last place and the first, where a load that overruns a row finds it, and then each byte of
// a 16-byte load in turn.
std::int64_t place_of_nan(std::int64_t turn, std::int64_t places, Random& random) {
  if (turn < 2) return turn == 0 ? places - 1 : 0;
  return (random.between(0, places - 1) / 16 * 16 + turn % 16) % places;
}

bool codes_take_nans(const Format& format) {
  return format.has_plain_codes() && format.element->has_nan();
}

// Only a scale of one row will do. `maxscale` has the NaN scales of weights that may be folded.
bool scales_take_nans(const Format& format) {
  return format.scale != nullptr && !format.scales_span_rows() &&
         !format.scales_lie_among_codes() && !format.packing->offers_reference;
}

template <Side kSide>
bool takes_nans(const Problem& problem) {
  return codes_take_nans(problem.format(kSide)) || scales_take_nans(problem.format(kSide));
}

// Where both the codes and the scales can be NaN, every fifth goes into a scale. Another fifth goes
// into the bias.
template <Side kSide>
void plant_nans(Operands& operands, Random random) {
  const Format& format = operands.format(kSide);
  const std::int64_t depth = operands.shape.k;
  for (std::int64_t row = 0; row < operands.rows(kSide); row += kNanSpacing) {
    const std::int64_t turn = row / kNanSpacing;
    const auto plant = [&](Operand operand, std::int64_t index) {
      const NumberType& type = *operands.type_of(operand);
      const std::uint32_t code = nan_of(type, turn);
      std::memcpy(&operands[operand][index * type.bytes()], &code, type.bytes());
    };
    if (kSide == Side::kW && operands.bias != nullptr && turn % 5 == 4) {
      plant(Operand::kBias, row);
    } else if (scales_take_nans(format) && (turn % 5 == 2 || !codes_take_nans(format))) {
      const std::int64_t group =
          format.is_grouped() ? place_of_nan(turn, format.group_count(depth), random) : 0;
      plant(operands_of(kSide).scale, operands.block_index(kSide, row, group));
    } else {
      plant(operands_of(kSide).codes, row * depth + place_of_nan(turn, depth, random));
    }
  }
}

// The activations must have the range to bring the outputs back, and nothing else may scale or
// round the weights.
bool can_try_ends_of_e8m0(const Problem& problem) {
  const Format& a = *problem.activations;
  const Format& w = *problem.weights;
  const auto is_bare_float = [](const Format& format) {
    return format.element->is_float() && format.offset == nullptr && format.round == nullptr &&
           !format.has_global && format.from == nullptr;
  };
  return w.scale != nullptr && w.scale->is_exponent() && !w.scales_span_rows() &&
         is_bare_float(w) && is_bare_float(a) &&
         (a.scale != nullptr ? a.scale : a.element)->has_range_of_f32();
}

// Even columns have byte 0, every other one of them in all its blocks, as a fold's reference.
// Odd columns share the bytes above. A weight of 2 or more is a normal number even under byte 0.
void draw_lowest_column(Draft& column) {
  constexpr std::array<float, 4> kWeights{2, 3, 4, 6};
  fill_from(column.random, kWeights, column.values);
  multiply(column.values, column.random.sign());
  const std::int64_t lowest =
      column.index % 2 == 0 ? 0 : 1 + column.index / 2 % (kE8M0EndCodes - 3);
  for (std::size_t group = 0; group < column.scales.size(); ++group)
    column.scales[group] = decode_e8m0(lowest + (column.index % 4 == 0 ? 0 : group % 3));
}

// Products of one sign, so that each block counts. The token scale lifts the outputs into the
// range of f16, and leaves the unscaled sum times that scale well inside the range of f32.
void draw_lowest_row(Draft& row) {
  constexpr std::array<float, 2> kActivations{64, 128};
  fill_from(row.random, kActivations, row.values);
  row.scale = row.random.sign() * std::ldexp(1.0, 107 - static_cast<int>(row.index % 3)) /
              highest_bit(row.problem.shape.k);
}

// Under 255, all of a block's products are positive. Had it a zero or both signs, a kernel that
// reads 255 as infinity would get NaN too. Other columns have one small weight, so that even
// byte 254 leaves room. A fold's reference cannot be NaN, so its format has no 255.
void draw_highest_column(Draft& column) {
  const std::int64_t turn = column.index / kNanSpacing;
  const std::int64_t finite_before = column.index - turn - 1;
  std::ranges::fill(column.scales,
                    decode_e8m0(254 - std::max<std::int64_t>(finite_before, 0) % kE8M0EndCodes));
  if (column.index % kNanSpacing == 0 && !column.format.packing->folds) {
    const std::int64_t group = place_of_nan(turn, std::ssize(column.scales), column.random);
    fill_from(column.random, kWeightsOfEveryFormat, column.group(group));
    column.scales[group] = NAN;
  } else {
    const std::int64_t k = column.random.between(0, column.problem.shape.k - 1);
    column.values[k] = column.random.sign() * power_of_two(column.random, -1, 0);
  }
}

void draw_highest_row(Draft& row) {
  const float step = std::max(0x1p-9, row.element().step());
  fill_from(row.random, std::array{step, 2 * step, 3 * step}, row.values);
  row.scale = row.random.sign() * std::ldexp(1.0, -114 - static_cast<int>(row.index % 3)) / step;
}

}  // namespace

constinit const Pattern kNanRows{
    .name = "nanrows",
    .purpose = "each NaN code in activations, and NaN token scales: they reach their own rows only",
    .exact_bits = kNarrowBits,
    .draw_column = [](Draft& column) { kDense.draw_column(column); },
    .draw_row = [](Draft& row) { kDense.draw_row(row); },
    .plant_nans = plant_nans<Side::kA>,
    .allows = takes_nans<Side::kA>,
    .has_bias = true,
    .needs_own_weights = true,
    .opt_in = true};

constinit const Pattern kNanColumns{
    .name = "nancolumns",
    .purpose = "each NaN code in weights and in their scales: they reach their own columns only",
    .exact_bits = kNarrowBits,
    .draw_column = [](Draft& column) { kDense.draw_column(column); },
    .draw_row = [](Draft& row) { kDense.draw_row(row); },
    .plant_nans = plant_nans<Side::kW>,
    .allows = takes_nans<Side::kW>,
    .has_bias = true,
    .needs_own_weights = true,
    .opt_in = true};

constinit const Pattern kMinScale{
    .name = "minscale",
    .purpose = "E8M0 0 on blocks that are not zero, and the bytes above it: 0 read as zero",
    .draw_column = draw_lowest_column,
    .draw_row = draw_lowest_row,
    .allows = can_try_ends_of_e8m0,
    .needs_own_weights = true,
    .opt_in = true};

constinit const Pattern kMaxScale{
    .name = "maxscale",
    .purpose = "E8M0 255, which is NaN, and the bytes below it: 255 read as infinity",
    .draw_column = draw_highest_column,
    .draw_row = draw_highest_row,
    .allows = can_try_ends_of_e8m0,
    .needs_own_weights = true,
    .opt_in = true};

}  // namespace gemmgate
