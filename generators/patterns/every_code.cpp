// The finite codes that `readback` leaves out. It needs a row for each code of the activations,
// which a kernel for small M does not have, and its scales keep to a few binades.
#include <algorithm>

#include "base/parallel.hpp"
#include "generators/pattern.hpp"

namespace gemmgate {
namespace {

// A row starts with the 256 codes, and a column adds up a run of four. A run has one sign and one
// exponent, so its sum keeps every bit in bf16, and 64 columns show all codes in a single row.
constexpr std::int64_t kCodes = 256;
constexpr std::int64_t kRun = 4;

void draw_codes_column(Draft& column) {
  constexpr std::array<float, 2> kWeights{1, 2};
  const std::int64_t depth = std::min(column.problem.shape.k, kCodes);
  const std::int64_t first = column.index * 67 % ceil_div(depth, kRun) * kRun;  // 67 is a prime
  const std::span<float> run =
      std::span(column.values).subspan(first, std::min(kRun, depth - first));
  fill_from(column.random, kWeights, run);
}

void draw_codes_row(Draft& row) {
  const NumberType& type = row.element();
  // Where one sum cannot hold all binades, even rows leave out the top ones and odd rows the bottom
  // ones. A kernel may multiply integer codes as they are stored, and take the zero point times the
  // sum of the activations off afterwards, which leaves fewer.
  const bool is_wide = type.largest / type.step() > 0x1p19;
  const bool takes_turns =
      is_wide || (type.is_float() && row.problem.weights->element->is_integer());
  const double top = is_wide ? 2 : 32;
  const double bottom = is_wide ? 2 : 0.125;
  const std::int64_t count = std::int64_t{1} << type.bits;
  for (std::int64_t k = 0; k < std::min(row.problem.shape.k, kCodes); ++k) {
    const float value = decode(type, (k + row.index * 17 * kRun) % count);
    const bool far = row.index % 2 == 0 ? std::abs(value) >= top : std::abs(value) < bottom;
    if (std::isfinite(value) && !(takes_turns && far))
      row.values[k] = value - row.zeros[k / row.group_size];
  }
  row.scale = std::ldexp(1.0, -static_cast<int>(row.index % 3));
}

// Each column has three binades, which a fold keeps, and any three successive groups have all
// three. The columns jump about in the range, so that even a few of them reach both of its ends.
void draw_scales_column(Draft& column) {
  constexpr int kBinades = 3;
  const Format& format = column.format;
  const bool is_e8m0 = format.scale->is_exponent();
  int least = kE8M0EndCodes - 127;
  int most = 127 - kE8M0EndCodes;
  for (const NumberType* type : {format.scale, format.offset, format.round}) {
    if (type == nullptr) continue;
    least = std::max(least, std::ilogb(type->step()));
    most = std::min(most, std::ilogb(type->largest));
  }
  const std::int64_t bands = ceil_div(most - least + 1, kBinades);
  const std::int64_t lowest = least + column.index * 41 % bands * kBinades;
  for (std::size_t group = 0; group < column.scales.size(); ++group) {
    const int exponent =
        std::min<std::int64_t>(lowest + (group + column.index / bands) % kBinades, most);
    column.scales[group] = std::ldexp(1.0, exponent);
    if (!is_e8m0)
      column.scales[group] *=
          column.random.sign() * significand(column.random, std::min(format.scale_precision(), 11));
  }
  // An f16 scale times its weight stays in the range of f16.
  fill_from(column.random, signed_integers(is_e8m0 ? 4 : 1), column.values);
}

void draw_scales_row(Draft& row) {
  const Format& weights = *row.problem.weights;
  const std::int64_t depth = row.problem.shape.k;
  const std::int64_t first = row.index % weights.group_count(depth) * weights.block.k;
  const std::int64_t k =
      first + row.random.between(0, std::min(weights.block.k, depth - first) - 1);
  row.values[k] = row.random.sign();
}

}  // namespace

constinit const Pattern kCodesInRow{
    .name = "codes",
    .purpose = "every finite code of the activations in one row: a decoder that only small M uses",
    .exact_bits = kF32Bits,
    .draw_column = draw_codes_column,
    .draw_row = draw_codes_row,
    .allows =
        [](const Problem& problem) {
          return problem.weights->codes_can_be_chosen() &&
                 !is_unquantized(*problem.activations->element);
        },
    .needs_own_weights = true,
    .opt_in = true};

constinit const Pattern kScales{
    .name = "scales",
    .purpose = "group scales from every binade: an exponent that is clamped, masked or narrowed",
    .exact_bits = kNarrowBits,
    .draw_column = draw_scales_column,
    .draw_row = draw_scales_row,
    .allows = [](const Problem& problem) { return problem.weights->is_grouped(); },
    .may_overflow_f16 = true,
    .needs_own_weights = true,
    .opt_in = true};

}  // namespace gemmgate
