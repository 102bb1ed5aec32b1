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

// Codes of few bits that have no scale are drawn at a size that they can hold.
template <Variant kVariant>
void fill(Draft& line, Random channels, double deviation, float outlier_gain, int widest_spread) {
  if (line.format.scale == nullptr && !is_unquantized(line.element()))
    deviation = std::max(1.0, 2 * line.element().step()) * line.global;
  fill_gaussian(line.random, line.values);
  multiply(line.values, deviation);
  if (kVariant == Variant::kWithOutliers) amplify_channels(channels, line.values, outlier_gain);
  if (kVariant == Variant::kAllPositive) {
    for (float& value : line.values) value = std::abs(value);
  }
  quantize(line.format, {static_cast<Line*>(&line), 1}, line.global, widest_spread);
}

void plant_nan(Draft& line) {
  if (line.element().has_nan()) line.values[line.random.between(0, line.values.size() - 1)] = NAN;
}

template <Variant kVariant>
void draw_gaussian_column(Draft& column) {
  const double deviation = 0.01 + 0.03 * column.random.fraction();
  fill<kVariant>(column, column.vector.fork(1), deviation, 8,
                 kLosslessFold);  // folding kernels pass
  if (kVariant == Variant::kWithNan && column.index % 16 == 5) plant_nan(column);
}

template <Variant kVariant>
void draw_gaussian_row(Draft& row) {
  constexpr std::array kDeviations{1.0, 0.25, 2.0, 0.5, 4.0};  // neighbours differ severalfold
  const double deviation =
      kDeviations[row.index % kDeviations.size()] * (0.8 + 0.4 * row.random.fraction());
  fill<kVariant>(row, row.vector.fork(2), deviation, 40, kMostBinades);
  if (kVariant == Variant::kWithNan && row.index % 4 == 1) plant_nan(row);
}

}  // namespace

constinit const Pattern kNormal{
    .name = "normal",
    .purpose = "what a model looks like: Gaussian values, and token scales that differ severalfold",
    .draw_column = draw_gaussian_column<Variant::kPlain>,
    .draw_row = draw_gaussian_row<Variant::kPlain>,
    .quantizes = true};

constinit const Pattern kOutliers{
    .name = "outliers",
    .purpose = "a few channels far above the rest: small terms lost beside large ones",
    .draw_column = draw_gaussian_column<Variant::kWithOutliers>,
    .draw_row = draw_gaussian_row<Variant::kWithOutliers>,
    .quantizes = true};

constinit const Pattern kPositive{
    .name = "positive",
    .purpose = "no cancellation: biased accumulation",
    .draw_column = draw_gaussian_column<Variant::kAllPositive>,
    .draw_row = draw_gaussian_row<Variant::kAllPositive>,
    .allows = [](const Problem& problem) { return problem.weights->codes_can_be_chosen(); },
    .quantizes = true};

constinit const Pattern kNan{
    .name = "nan",
    .purpose = "NaN codes in some rows and columns: they reach their own outputs and no others",
    .draw_column = draw_gaussian_column<Variant::kWithNan>,
    .draw_row = draw_gaussian_row<Variant::kWithNan>,
    .allows =
        [](const Problem& problem) {
          return problem.activations->element->has_nan() || problem.weights->element->has_nan();
        },
    .quantizes = true,
    .opt_in = true};

}  // namespace gemmgate
