// The finite codes that `readback` leaves out. It needs a row for each code of the activations,
// which a kernel for small M does not have, and its scales keep to a few binades.
#include <algorithm>

#include "base/parallel.hpp"
#include "generators/exactness.hpp"
#include "generators/pattern.hpp"

namespace gemmgate {
namespace {

// A row starts with the 256 codes, and a column adds up a run of four. A run has one sign and one
// exponent, so its sum keeps every bit in bf16, and 64 columns show all codes in a single row.
constexpr std::int64_t kCodes = 256;
constexpr std::int64_t kRun = 4;

void draw_codes_column(Column& column) {
  constexpr std::array<float, 2> kWeights{1, 2};
  const std::int64_t depth = std::min(column.problem.shape.k, kCodes);
  const std::int64_t first = column.n * 67 % ceil_div(depth, kRun) * kRun;  // 67 is a prime
  const std::span<float> run = column.values.subspan(first, std::min(kRun, depth - first));
  std::ranges::fill(column.values, 0.0F);
  fill_from(column.random, kWeights, run);
  std::ranges::fill(column.scales, 1);
}

void draw_codes_row(Row& row) {
  // A kernel may multiply integer codes as they are stored, and take the zero point times the sum
  // of the activations off afterwards. That is exact only if a row spans fewer binades.
  const bool has_zero_point = row.problem.weights->codes == nullptr;
  std::ranges::fill(row.values, 0.0F);
  for (std::int64_t k = 0; k < std::min(row.problem.shape.k, kCodes); ++k) {
    const float value = decode(*row.problem.activations, (k + row.m * 17 * kRun) % kCodes);
    const bool far = row.m % 2 == 0 ? std::abs(value) >= 32 : std::abs(value) < 0.125;
    if (!std::isnan(value) && !(has_zero_point && far)) row.values[k] = value;
  }
  row.scale = std::ldexp(1.0, -static_cast<int>(row.m % 3));
}

// Each column has three binades, which a fold keeps, and any three successive groups have all
// three. The columns jump about in the range, so that even a few of them reach both of its ends.
void draw_scales_column(Column& column) {
  constexpr int kBinades = 3;
  const bool is_e8m0 = column.problem.weights->scales == ScaleType::kE8M0PerGroup;
  const int least = is_e8m0 ? kE8M0EndCodes - 127 : -24;
  const int most = is_e8m0 ? 127 - kE8M0EndCodes : 15;
  const std::int64_t bands = ceil_div(most - least + 1, kBinades);
  const std::int64_t lowest = least + column.n * 41 % bands * kBinades;
  for (std::size_t group = 0; group < column.scales.size(); ++group) {
    const int exponent =
        std::min<std::int64_t>(lowest + (group + column.n / bands) % kBinades, most);
    column.scales[group] = std::ldexp(1.0, exponent);
    if (!is_e8m0) column.scales[group] *= column.random.sign() * significand(column.random, 11);
  }
  // An f16 scale times its weight stays in the range of f16.
  fill_from(column.random, signed_integers(is_e8m0 ? 4 : 1), column.values);
}

void draw_scales_row(Row& row) {
  const WeightFormat& format = *row.problem.weights;
  const std::int64_t group = row.m % format.group_count(row.problem.shape.k);
  std::ranges::fill(row.values, 0.0F);
  const std::int64_t k = group * format.group + row.random.between(0, format.group - 1);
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
        [](const WeightFormat& format) {
          return format.weights_can_be_chosen() && format.activations->bits == 8;
        },
    .needs_own_weights = true,
    .opt_in = true};

constinit const Pattern kScales{
    .name = "scales",
    .purpose = "group scales from every binade: an exponent that is clamped, masked or narrowed",
    .exact_bits = kNarrowBits,
    .draw_column = draw_scales_column,
    .draw_row = draw_scales_row,
    .allows = [](const WeightFormat& format) { return format.group > 0; },
    .may_overflow_f16 = true,
    .needs_own_weights = true,
    .opt_in = true};

}  // namespace gemmgate
