#include "generators/integer_route.hpp"

#include <algorithm>

#include "base/parallel.hpp"

namespace gemmgate {

IntegerRoute::IntegerRoute(const Operands& operands, const IntegerPlan& plan,
                           std::int64_t most_rows)
    : operands_(operands),
      plan_(plan),
      prefetcher_(operands),
      k_(operands.shape.k),
      strip_rows_(kStripRows * plan.lanes),
      activations_(plan.a.bands.count * ceil_div(most_rows, strip_rows_) * kStripRows * k_),
      row_factors_(most_rows) {}

void IntegerRoute::compute(const Panel& panel) {
  strips_ = ceil_div(std::ssize(panel.rows), strip_rows_);
  parallel_for(strips_, strip_rows_ * k_,
               [&](std::int64_t strip) { load_activations(panel, strip); });
  for_each_tile(panel, plan_.pairs() * strips_ * kStripRows, k_,
                [&](Tile tile) { compute_tile(panel, tile); });
}

double* IntegerRoute::strip_of(int band, std::int64_t strip) const {
  return &activations_[(band * strips_ + strip) * kStripRows * k_];
}

// Row r of a strip is lane r / kStripRows of the numbers at r % kStripRows.
void IntegerRoute::load_activations(const Panel& panel, std::int64_t strip) {
  const Bands bands = plan_.a.bands;
  for (int band = 0; band < bands.count; ++band)
    std::fill_n(strip_of(band, strip), kStripRows * k_, 0);
  std::vector<double> values(k_);
  const std::int64_t first = strip * strip_rows_;
  double lane_unit = 1;
  for (std::int64_t r = 0; r < std::min(strip_rows_, std::ssize(panel.rows) - first); ++r) {
    if (r > 0 && r % kStripRows == 0) lane_unit *= plan_.lane_range;
    const std::int64_t m = panel.rows[first + r];
    operands_.terms(Side::kA, m, 0, values, lane_unit / plan_.a.lines[m].unit);
    // A NaN would spread to the other lanes, so it reaches its row by way of the row's factor.
    const bool has_nan =
        std::ranges::any_of(values, [](double value) { return std::isnan(value); });
    row_factors_[first + r] = has_nan ? NAN : plan_.a.lines[m].factor;
    if (has_nan) continue;
    for (int band = 0; band < bands.count; ++band) {
      double* integers = strip_of(band, strip) + r % kStripRows;
      for (std::int64_t k = 0; k < k_; ++k)
        integers[k * kStripRows] += bands.count == 1 ? values[k] : bands.part(values[k], band);
    }
  }
}

// Band b goes b * band_pitch further on than `integers`.
void IntegerRoute::load_weights(std::int64_t n, std::int64_t first_k, std::span<double> integers,
                                std::int64_t band_pitch) const {
  operands_.terms(Side::kW, n, first_k, integers, 1 / plan_.w.lines[n].unit);
  const Bands bands = plan_.w.bands;
  if (bands.count == 1) return;
  for (int band = bands.count - 1; band >= 0; --band) {
    double* parts = integers.data() + band * band_pitch;
    for (std::size_t k = 0; k < integers.size(); ++k) parts[k] = bands.part(integers[k], band);
  }
}

void IntegerRoute::compute_tile(const Panel& panel, Tile tile) const {
  const std::int64_t padded = round_up(std::ssize(tile), kColumnStep);
  const std::int64_t pair_pitch = strips_ * padded * kStripRows;
  const std::int64_t band_pitch = padded * kColumnPitch;
  const UnsetArray sums(plan_.pairs() * pair_pitch);
  std::fill_n(sums.data(), plan_.pairs() * pair_pitch, 0);
  const UnsetArray weights(plan_.w.bands.count * band_pitch);
  std::fill_n(weights.data(), plan_.w.bands.count * band_pitch, 0);
  for (std::int64_t first_k = 0; first_k < k_; first_k += kBlockDepth) {
    const std::int64_t depth = std::min(kBlockDepth, k_ - first_k);
    for (std::int64_t column = 0; column < std::ssize(tile); ++column) {
      prefetcher_.fetch_ahead(tile, column, first_k, depth);
      load_weights(tile[column], first_k, std::span(&weights[column * kColumnPitch], depth),
                   band_pitch);
    }
    for (int pair = 0; pair < plan_.pairs(); ++pair) {
      product_({.a = strip_of(plan_.a_band(pair), 0) + first_k * kStripRows,
                .strip_pitch = kStripRows * k_,
                .w = &weights[plan_.w_band(pair) * band_pitch],
                .sums = &sums[pair * pair_pitch],
                .strips = strips_,
                .columns = padded,
                .depth = depth});
    }
  }
  store_results(panel, tile, sums.data());
}

// Rows are taken in order, so each one's lane is the lowest that its sums have left.
void IntegerRoute::store_results(const Panel& panel, Tile tile, double* sums) const {
  const std::int64_t strip_pitch = round_up(std::ssize(tile), kColumnStep) * kStripRows;
  std::vector<double> factors;
  std::vector<double> biases;
  for (const std::int64_t n : tile) {
    factors.push_back(plan_.w.lines[n].factor);
    biases.push_back(operands_.bias_at(n));
  }
  std::vector<double> terms(plan_.pairs());
  for (std::int64_t row = 0; row < std::ssize(panel.rows); ++row) {
    double* row_sums = sums + row / strip_rows_ * strip_pitch + row % kStripRows;
    double* results = panel.results_of(panel.rows[row]);
    for (std::size_t column = 0; column < tile.size(); ++column) {
      const double scale = row_factors_[row] * factors[column];  // two f32 significands: exact
      const double bias = biases[column];
      double* sum = &row_sums[column * kStripRows];
      if (terms.size() == 1) {
        const double integer = plan_.take_lane(*sum);
        results[tile[column]] =
            canonical(bias == 0 ? integer * scale : std::fma(integer, scale, bias));
        continue;
      }
      for (std::size_t pair = 0; pair < terms.size(); ++pair)
        terms[pair] = sum[pair * strips_ * strip_pitch];
      results[tile[column]] = canonical(plan_.combine(terms, scale, bias));
    }
  }
}

}  // namespace gemmgate
