// The result is made in panels of rows. Each thread takes a tile of a panel's columns, and decodes
// their weights a block of k at a time, so that they never leave its cache.
#include "generators/reference.hpp"

#include <algorithm>

#include "base/interrupt.hpp"
#include "base/parallel.hpp"
#include "generators/integers.hpp"
#include "generators/product.hpp"
#include "vectors/routing.hpp"

namespace gemmgate {
namespace {

constexpr std::int64_t kPanelBytes = std::int64_t{80} << 20;  // for a panel's A, and for its C
constexpr std::int64_t kMostPanelRows = 1152;
constexpr std::int64_t kTileBytes = std::int64_t{128} << 20;  // for all threads' sums
constexpr std::int64_t kTileColumns = 240;  // a block of weights fills half a second-level cache
constexpr std::int64_t kColumnsAhead = 6;

// One NaN and one zero, whatever the order of the sum.
double canonical(double result) { return std::isnan(result) ? NAN : result + 0.0; }

class Reference {
 public:
  Reference(const Operands& operands, std::span<const LineProfile> columns)
      : operands_(operands),
        columns_(columns),
        plan_(plan_integers(operands, columns)),
        shape_(operands.shape),
        strip_rows_(kStripRows * plan_.lanes),
        row_bytes_(operands.weights->row_bytes(shape_.k)) {}

  void run(PanelBuffers& buffers, const RowSink& sink) {
    const std::int64_t most_rows = panel_rows();
    activations_ =
        UnsetArray(plan_.a.count * ceil_div(most_rows, strip_rows_) * kStripRows * shape_.k);
    row_factors_.resize(most_rows);
    for (UnsetArray& buffer : buffers) buffer = UnsetArray(most_rows * shape_.n);
    for (first_row_ = 0; first_row_ < shape_.m; first_row_ += most_rows) {
      rows_ = std::min(most_rows, shape_.m - first_row_);
      strips_ = ceil_div(rows_, strip_rows_);
      results_ = buffers[first_row_ / most_rows % 2].data();
      parallel_for(strips_, strip_rows_ * shape_.k,
                   [&](std::int64_t strip) { load_activations(strip); });
      const std::int64_t width = tile_columns();
      parallel_for(ceil_div(shape_.n, width), 3 * strips_ * width * shape_.k,
                   [&](std::int64_t tile) {
                     throw_if_interrupted();
                     compute_tile(tile * width, std::min(width, shape_.n - tile * width));
                   });
      sink({results_, static_cast<std::size_t>(rows_ * shape_.n)});
    }
  }

 private:
  // Panels of about equal size, in whole strips where one fits.
  std::int64_t panel_rows() const {
    const std::int64_t row_bytes = 8 * std::max(shape_.n, shape_.k * plan_.a.count);
    const std::int64_t most = std::clamp<std::int64_t>(kPanelBytes / row_bytes, 1, kMostPanelRows);
    const std::int64_t step = most >= strip_rows_ ? strip_rows_ : 1;
    const std::int64_t panels = ceil_div(shape_.m, most / step * step);
    return std::min(round_up(ceil_div(shape_.m, panels), step), shape_.m);
  }

  // Narrower than kTileColumns where that keeps all threads busy, or their sums within bounds.
  std::int64_t tile_columns() const {
    const std::int64_t threads = thread_count();
    const std::int64_t column_bytes = 8 * plan_.pairs() * strips_ * kStripRows;
    const std::int64_t widest =
        std::clamp(kTileBytes / (threads * column_bytes), kColumnStep, kTileColumns);
    const std::int64_t tiles = round_up(ceil_div(shape_.n, widest), threads);
    return round_up(ceil_div(shape_.n, tiles), kColumnStep);
  }

  double* strip_of(int band, std::int64_t strip) const {
    return &activations_[(band * strips_ + strip) * kStripRows * shape_.k];
  }

  // Row r of a strip is lane r / kStripRows of the numbers at r % kStripRows.
  void load_activations(std::int64_t strip) {
    std::vector<double> values(shape_.k);
    for (int band = 0; band < plan_.a.count; ++band)
      std::fill_n(strip_of(band, strip), kStripRows * shape_.k, 0);
    double lane_unit = 1;
    for (std::int64_t r = 0; r < std::min(strip_rows_, rows_ - strip * strip_rows_); ++r) {
      if (r > 0 && r % kStripRows == 0) lane_unit *= plan_.lane_range;
      const std::int64_t m = first_row_ + strip * strip_rows_ + r;
      operands_.terms(Side::kA, m, 0, values, lane_unit / plan_.row_units[m]);
      // A NaN would spread to the other lanes, so it reaches its row by way of the row's factor.
      const bool has_nan =
          std::ranges::any_of(values, [](double value) { return std::isnan(value); });
      row_factors_[m - first_row_] =
          has_nan ? NAN : operands_.factor(Side::kA, m) * plan_.row_units[m];
      if (has_nan) continue;
      for (int band = 0; band < plan_.a.count; ++band) {
        double* integers = strip_of(band, strip) + r % kStripRows;
        for (std::int64_t k = 0; k < shape_.k; ++k) {
          const double integer = values[k];
          integers[k * kStripRows] += plan_.a.count == 1 ? integer : plan_.a.part(integer, band);
        }
      }
    }
  }

  // A block takes only a few cache lines from each row of `w`, too few for the processor to
  // foresee. GCC drops a call that only prefetches, so this must be inlined.
  [[gnu::always_inline]] void prefetch_weights(std::int64_t n, std::int64_t first_k,
                                               std::int64_t depth) const {
    if (n >= shape_.n) return;
    const std::uint8_t* codes =
        &operands_[Operand::kW][n * row_bytes_ + first_k * row_bytes_ / shape_.k];
    for (std::int64_t i = 0; i <= depth * row_bytes_ / shape_.k; i += 64)
      __builtin_prefetch(codes + i);
  }

  // Band b goes to integers + b * band_pitch.
  void load_weights(std::int64_t n, std::int64_t first_k, std::int64_t depth, double* integers,
                    std::int64_t band_pitch) const {
    operands_.terms(Side::kW, n, first_k, std::span(integers, depth), 1 / plan_.column_units[n]);
    if (plan_.w.count == 1) return;
    for (int band = plan_.w.count - 1; band >= 0; --band) {
      for (std::int64_t k = 0; k < depth; ++k)
        integers[band * band_pitch + k] = plan_.w.part(integers[k], band);
    }
  }

  void compute_tile(std::int64_t first_column, std::int64_t columns) {
    const std::int64_t padded = round_up(columns, kColumnStep);
    const std::int64_t pair_pitch = strips_ * padded * kStripRows;
    const std::int64_t band_pitch = padded * kColumnPitch;
    const UnsetArray sums(plan_.pairs() * pair_pitch);
    std::fill_n(sums.data(), plan_.pairs() * pair_pitch, 0);
    const UnsetArray weights(plan_.w.count * band_pitch);
    std::fill_n(weights.data(), plan_.w.count * band_pitch, 0);
    for (std::int64_t first_k = 0; first_k < shape_.k; first_k += kBlockDepth) {
      const std::int64_t depth = std::min(kBlockDepth, shape_.k - first_k);
      for (std::int64_t column = 0; column < columns; ++column) {
        prefetch_weights(first_column + column + kColumnsAhead, first_k, depth);
        load_weights(first_column + column, first_k, depth, &weights[column * kColumnPitch],
                     band_pitch);
      }
      for (int pair = 0; pair < plan_.pairs(); ++pair) {
        product_({strip_of(plan_.a_band(pair), 0) + first_k * kStripRows, kStripRows * shape_.k,
                  &weights[plan_.w_band(pair) * band_pitch], &sums[pair * pair_pitch], strips_,
                  padded, depth});
      }
    }
    store_results(sums.data(), first_column, columns);
  }

  // Rows are taken in order, so each one's lane is the lowest that its sums have left.
  void store_results(double* sums, std::int64_t first_column, std::int64_t columns) {
    const std::int64_t strip_pitch = round_up(columns, kColumnStep) * kStripRows;
    std::vector<double> factors(columns);
    std::vector<double> biases(columns);
    for (std::int64_t column = 0; column < columns; ++column) {
      factors[column] =
          columns_[first_column + column].factor * plan_.column_units[first_column + column];
      biases[column] = operands_.bias_at(first_column + column);
    }
    std::vector<double> terms(plan_.pairs());
    for (std::int64_t row = 0; row < rows_; ++row) {
      double* row_sums = sums + row / strip_rows_ * strip_pitch + row % kStripRows;
      double* results = &results_[row * shape_.n + first_column];
      for (std::int64_t column = 0; column < columns; ++column) {
        const double scale = row_factors_[row] * factors[column];  // two f32 significands: exact
        double* sum = &row_sums[column * kStripRows];
        if (terms.size() == 1) {
          const double integer = plan_.take_lane(*sum);
          results[column] = canonical(
              biases[column] == 0 ? integer * scale : std::fma(integer, scale, biases[column]));
          continue;
        }
        for (std::size_t pair = 0; pair < terms.size(); ++pair)
          terms[pair] = sum[pair * strips_ * strip_pitch];
        results[column] = canonical(plan_.combine(terms, scale, biases[column]));
      }
    }
  }

  const Operands& operands_;
  std::span<const LineProfile> columns_;
  const Product product_ = available_products().back();
  const IntegerPlan plan_;
  const Shape shape_;
  const std::int64_t strip_rows_;  // in all lanes
  const std::int64_t row_bytes_;   // of the weights

  // The current panel.
  std::int64_t first_row_ = 0, rows_ = 0, strips_ = 0;
  UnsetArray activations_;  // [band][strip][k][kStripRows]
  std::vector<double> row_factors_;
  double* results_ = nullptr;
};

}  // namespace

std::vector<Product> available_products() {
  std::vector<Product> products{product_baseline};
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    products.push_back(product_avx2);
  if (__builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
    products.push_back(product_avx512);
#endif
  return products;
}

void compute_reference(const Operands& operands, std::span<const LineProfile> columns,
                       PanelBuffers& buffers, const RowSink& sink) {
  Reference(operands, columns).run(buffers, sink);
}

void compute_reference(const Operands& operands, const RowSink& sink) {
  if (operands.experts.any()) {
    const std::int64_t columns = operands.shape.n;
    require_memory(8.0 * operands.output_rows() * columns, "shape " + to_string(operands.shape));
    std::vector<double> expected(operands.output_rows() * columns);
    for_each_part(operands, [&](const ExpertPart& part) {
      const std::vector<double> sums = compute_reference(part.dense);
      for (std::size_t row = 0; row < part.slots.size(); ++row) {
        const Slot& slot = part.slots[row];
        for (std::int64_t n = 0; n < columns; ++n)
          expected[slot.output_row * columns + n] += slot.weight * sums[row * columns + n];
      }
    });
    return sink(expected);
  }
  PanelBuffers buffers;
  compute_reference(operands, profile_lines(operands, Side::kW), buffers, sink);
}

std::vector<double> compute_reference(const Operands& operands) {
  std::vector<double> expected;
  expected.reserve(operands.output_rows() * operands.shape.n);
  compute_reference(operands, [&](std::span<const double> rows) {
    expected.insert(expected.end(), rows.begin(), rows.end());
  });
  return expected;
}

}  // namespace gemmgate
