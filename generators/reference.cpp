// The result is made in panels of rows. Each thread takes a tile of a panel's columns, and decodes
// their weights a block of k at a time, so that they never leave its cache.
#include "generators/reference.hpp"

#include <algorithm>

#include "base/interrupt.hpp"
#include "base/parallel.hpp"
#include "generators/integers.hpp"
#include "generators/product.hpp"

namespace gemmgate {
namespace {

constexpr std::int64_t kPanelBytes = std::int64_t{72} << 20;  // for a panel's A, and for its C
constexpr std::int64_t kMostPanelRows = 1056;
constexpr std::int64_t kTileBytes = std::int64_t{128} << 20;  // for all threads' sums
constexpr std::int64_t kBlockBytes = 480 << 10;  // of weights: about half of a second-level cache

template <class Scalar>
void add_product(const ProductBlock<Scalar>& block) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
    return product_avx512(block);
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return product_avx2(block);
#endif
  product_baseline(block);
}

// Each group of values has a factor of its own.
template <class Scalar>
GEMMGATE_VECTORIZED void scale_into(std::span<const float> values, std::span<const double> factors,
                                    Scalar* integers) {
  const std::size_t size = values.size() / factors.size();
  for (std::size_t group = 0; group < factors.size(); ++group) {
    const double factor = factors.data()[group];
    for (std::size_t i = group * size; i < (group + 1) * size; ++i)
      integers[i] = values.data()[i] * factor;
  }
}

// One NaN and one zero, whatever the order of the sum.
double canonical(double result) { return std::isnan(result) ? NAN : result + 0.0; }

template <class Scalar>
class Reference {
 public:
  Reference(const Operands& operands, std::span<const ColumnProfile> columns, IntegerPlan plan)
      : operands_(operands), columns_(columns), plan_(std::move(plan)), shape_(operands.shape) {}

  void run(PanelBuffers& buffers, const RowSink& sink) {
    const std::int64_t most_rows = panel_rows();
    activations_ = UnsetArray<Scalar>(plan_.a.count * round_up(most_rows, kRows) * shape_.k);
    for (auto& buffer : buffers) buffer = UnsetArray<double>(most_rows * shape_.n);
    for (first_row_ = 0; first_row_ < shape_.m; first_row_ += most_rows) {
      rows_ = std::min(most_rows, shape_.m - first_row_);
      strips_ = ceil_div(rows_, kRows);
      results_ = buffers[first_row_ / most_rows % 2].data();
      parallel_for(strips_, kRows * shape_.k, [&](std::int64_t strip) { load_activations(strip); });
      const std::int64_t width = tile_columns();
      parallel_for(ceil_div(shape_.n, width), (rows_ / 8 + 1) * width * shape_.k,
                   [&](std::int64_t tile) {
                     throw_if_interrupted();
                     compute_tile(tile * width, std::min(width, shape_.n - tile * width));
                   });
      sink({results_, static_cast<std::size_t>(rows_ * shape_.n)});
    }
  }

 private:
  static constexpr std::int64_t kRows = kStripRows<Scalar>;

  // Panels of about equal size, in whole strips where one fits.
  std::int64_t panel_rows() const {
    const std::int64_t row_bytes = 8 * std::max(shape_.n, shape_.k * plan_.a.count);
    const std::int64_t most = std::clamp<std::int64_t>(kPanelBytes / row_bytes, 1, kMostPanelRows);
    const std::int64_t step = most >= kRows ? kRows : 1;
    const std::int64_t panels = ceil_div(shape_.m, most / step * step);
    return std::min(round_up(ceil_div(shape_.m, panels), step), shape_.m);
  }

  // Narrower than the cache allows where that keeps all threads busy, or their sums within bounds.
  std::int64_t tile_columns() const {
    const std::int64_t threads = thread_count();
    const std::int64_t fitting = std::min(kTileBytes / (threads * plan_.pairs() * strips_ * kRows),
                                          kBlockBytes / kBlockDepth) /
                                 sizeof(Scalar);
    const std::int64_t tiles =
        round_up(ceil_div(shape_.n, std::max(fitting, kColumnStep)), threads);
    return round_up(ceil_div(shape_.n, tiles), kColumnStep);
  }

  Scalar* strip_of(int band, std::int64_t strip) const {
    return &activations_[(band * strips_ + strip) * kRows * shape_.k];
  }

  void load_activations(std::int64_t strip) {
    std::vector<float> values(shape_.k);
    const std::int64_t rows = std::min(kRows, rows_ - strip * kRows);
    for (int band = 0; band < plan_.a.count; ++band) {
      Scalar* integers = strip_of(band, strip);
      if (rows < kRows) std::fill_n(integers, kRows * shape_.k, 0);
      for (std::int64_t row = 0; row < rows; ++row) {
        const std::int64_t m = first_row_ + strip * kRows + row;
        operands_.decode_activations(m, values);
        const double factor = 1 / plan_.row_units[m];
        for (std::int64_t k = 0; k < shape_.k; ++k) {
          const double integer = values[k] * factor;
          integers[k * kRows + row] = plan_.a.count == 1 ? integer : plan_.a.part(integer, band);
        }
      }
    }
  }

  // Band b goes to integers + b * band_pitch.
  void load_weights(std::int64_t n, std::int64_t first_k, std::int64_t depth, Scalar* integers,
                    std::int64_t band_pitch) const {
    const WeightFormat& format = *operands_.weights;
    std::array<float, kBlockDepth> all_values;
    std::array<double, kBlockDepth> all_factors;
    const auto values = std::span(all_values).first(depth);
    const auto factors = std::span(all_factors).first(format.group_count(depth));
    format.decode(operands_, n, first_k, values);
    const double per_unit = 1 / plan_.column_units[n];
    factors[0] = per_unit;
    for (std::size_t i = 0; format.group > 0 && i < factors.size(); ++i)
      factors[i] = operands_.weight_scale(n, first_k / format.group + i) * per_unit;
    if (plan_.w.count == 1) return scale_into(values, factors, integers);
    std::array<double, kBlockDepth> whole;
    scale_into(values, factors, whole.data());
    for (int band = 0; band < plan_.w.count; ++band) {
      for (std::int64_t k = 0; k < depth; ++k)
        integers[band * band_pitch + k] = plan_.w.part(whole[k], band);
    }
  }

  void compute_tile(std::int64_t first_column, std::int64_t columns) {
    const std::int64_t padded = round_up(columns, kColumnStep);
    const std::int64_t pair_pitch = strips_ * padded * kRows;
    const std::int64_t band_pitch = padded * kColumnPitch;
    const UnsetArray<Scalar> sums(plan_.pairs() * pair_pitch);
    std::fill_n(sums.data(), plan_.pairs() * pair_pitch, 0);
    std::vector<Scalar> weights(plan_.w.count * band_pitch);
    for (std::int64_t first_k = 0; first_k < shape_.k; first_k += kBlockDepth) {
      const std::int64_t depth = std::min(kBlockDepth, shape_.k - first_k);
      for (std::int64_t column = 0; column < columns; ++column)
        load_weights(first_column + column, first_k, depth, &weights[column * kColumnPitch],
                     band_pitch);
      for (int pair = 0; pair < plan_.pairs(); ++pair) {
        add_product<Scalar>({strip_of(plan_.a_band(pair), 0) + first_k * kRows, kRows * shape_.k,
                             &weights[plan_.w_band(pair) * band_pitch], &sums[pair * pair_pitch],
                             strips_, padded, depth});
      }
    }
    store_results(sums.data(), first_column, columns);
  }

  void store_results(const Scalar* sums, std::int64_t first_column, std::int64_t columns) {
    const std::int64_t padded = round_up(columns, kColumnStep);
    std::vector<double> factors(columns);
    for (std::int64_t column = 0; column < columns; ++column) {
      factors[column] =
          columns_[first_column + column].scale * plan_.column_units[first_column + column];
    }
    std::vector<double> terms(plan_.pairs());
    for (std::int64_t row = 0; row < rows_; ++row) {
      const double row_factor =
          operands_.token_scale(first_row_ + row) * plan_.row_units[first_row_ + row];
      const Scalar* row_sums = sums + row / kRows * padded * kRows + row % kRows;
      double* results = &results_[row * shape_.n + first_column];
      for (std::int64_t column = 0; column < columns; ++column) {
        const double scale = row_factor * factors[column];  // two f32 significands: exact
        if (terms.size() == 1) {
          results[column] = canonical(row_sums[column * kRows] * scale);
          continue;
        }
        for (std::size_t pair = 0; pair < terms.size(); ++pair)
          terms[pair] = row_sums[(pair * strips_ * padded + column) * kRows];
        results[column] = canonical(plan_.combine(terms, scale));
      }
    }
  }

  const Operands& operands_;
  std::span<const ColumnProfile> columns_;
  IntegerPlan plan_;
  Shape shape_;
  std::int64_t first_row_ = 0, rows_ = 0, strips_ = 0;  // the current panel
  UnsetArray<Scalar> activations_;                      // [band][strip][k][row]
  double* results_ = nullptr;
};

}  // namespace

void compute_reference(const Operands& operands, std::span<const ColumnProfile> columns,
                       PanelBuffers& buffers, const RowSink& sink) {
  IntegerPlan plan = plan_integers(operands, columns);
  if (plan.fits_float) {
    Reference<float>(operands, columns, std::move(plan)).run(buffers, sink);
  } else {
    Reference<double>(operands, columns, std::move(plan)).run(buffers, sink);
  }
}

void compute_reference(const Operands& operands, const RowSink& sink) {
  PanelBuffers buffers;
  compute_reference(operands, profile_columns(operands), buffers, sink);
}

std::vector<double> compute_reference(const Operands& operands) {
  std::vector<double> expected;
  expected.reserve(operands.shape.m * operands.shape.n);
  compute_reference(operands, [&](std::span<const double> rows) {
    expected.insert(expected.end(), rows.begin(), rows.end());
  });
  return expected;
}

}  // namespace gemmgate
