// Gaussian numbers, quantized as a model's would be.
#include <algorithm>

#include "generators/pattern.hpp"
#include "generators/quantize.hpp"

namespace gemmgate {
namespace {

enum class Variant { kPlain, kWithOutliers, kAllPositive, kWithNan };

// The same few channels in every row, as in a transformer's residual stream.
void amplify_channels(Random channels, std::span<float> values, float gain) {
  constexpr std::size_t kSpacing = 256;
  for (std::size_t first = 0; first < values.size(); first += kSpacing) {
    values[channels.between(first, std::min(first + kSpacing, values.size()) - 1)] *= gain;
  }
}

template <Variant kVariant>
void fill(Random& random, Random channels, std::span<float> values, double deviation,
          float outlier_gain) {
  fill_gaussian(random, values);
  multiply(values, deviation);
  if (kVariant == Variant::kWithOutliers) amplify_channels(channels, values, outlier_gain);
  if (kVariant == Variant::kAllPositive) {
    for (float& value : values) value = std::abs(value);
  }
}

template <Variant kVariant>
void draw_column(Column& column) {
  const WeightFormat& format = *column.problem.weights;
  fill<kVariant>(column.random, column.vector.fork(1), column.values,
                 0.01 + 0.03 * column.random.fraction(), 8);
  quantize_column(format, column.values, column.scales, kLosslessFold);  // folding kernels pass
  if (kVariant == Variant::kWithNan && column.n % 16 == 5 && format.code_bits >= 8) {
    column.values[column.random.between(0, column.values.size() - 1)] = NAN;
  }
}

template <Variant kVariant>
void draw_row(Row& row) {
  constexpr std::array kDeviations{1.0, 0.25, 2.0, 0.5, 4.0};  // neighbours differ severalfold
  const double deviation =
      kDeviations[row.m % kDeviations.size()] * (0.8 + 0.4 * row.random.fraction());
  fill<kVariant>(row.random, row.vector.fork(2), row.values, deviation, 40);
  row.scale = quantize_row(*row.problem.activations, row.values);
  if (kVariant == Variant::kWithNan && row.m % 4 == 1) {
    row.values[row.random.between(0, row.values.size() - 1)] = NAN;
  }
}

}  // namespace

constinit const Pattern kNormal{
    .name = "normal",
    .purpose = "what a model looks like: Gaussian values, and token scales that differ severalfold",
    .draw_column = draw_column<Variant::kPlain>,
    .draw_row = draw_row<Variant::kPlain>};

constinit const Pattern kOutliers{
    .name = "outliers",
    .purpose = "a few channels far above the rest: small terms lost beside large ones",
    .draw_column = draw_column<Variant::kWithOutliers>,
    .draw_row = draw_row<Variant::kWithOutliers>};

constinit const Pattern kPositive{
    .name = "positive",
    .purpose = "no cancellation: biased accumulation",
    .draw_column = draw_column<Variant::kAllPositive>,
    .draw_row = draw_row<Variant::kAllPositive>,
    .allows = [](const WeightFormat& format) { return format.weights_can_be_chosen(); }};

constinit const Pattern kNan{
    .name = "nan",
    .purpose = "NaN codes in some rows and columns: they reach their own outputs and no others",
    .draw_column = draw_column<Variant::kWithNan>,
    .draw_row = draw_row<Variant::kWithNan>,
    .opt_in = true};

}  // namespace gemmgate
