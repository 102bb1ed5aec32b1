#include "generators/stretch_route.hpp"

#include <algorithm>
#include <numeric>

#include "base/parallel.hpp"

namespace gemmgate {
namespace {

// With fewer k than this, scaling a stretch takes about as long as a second product.
constexpr std::int64_t kShortestStretch = 16;

// Whether each term is a code less its zero point, times the scale of its group. On any other side
// the integers themselves serve as codes, with a scale of 1.
bool has_separable_scales(const Format& format) {
  return format.is_grouped() && format.offset == nullptr && format.round == nullptr;
}

// An output's high part starts from this integer instead of 0. The norms' product bounds every
// partial sum, so the high part stays within about a quarter of its anchor, as Stretches asks.
double anchor_of(const IntegerLine& row, const IntegerLine& column) {
  return 4 * row.norm * column.norm + 0x1p53;  // from 2^53 on, every float64 is an integer
}

// How far an output's high and low parts together can be from its true sum.
//
// Each of n stretches loses less than 2^-52 of the anchor from the high part, so the low part stays
// below n times that. It is rounded twice for each stretch, by at most 2^-53 of that limit. All
// these numbers are integers, so nothing is rounded if the limit is below 2^53.
double error_bound(double anchor, std::int64_t stretches) {
  const double largest_low = stretches * anchor * 0x1p-52;
  return largest_low < 0x1p53 ? 0 : 2 * stretches * largest_low * 0x1p-53;
}

// What IntegerPlan::combine gives for every integer within `error` of high + low, if that is sure
// to be one value.
std::optional<double> settle(double high, double low, double error, double scale) {
  two_sum(high, low);
  const bool is_exact =
      error == 0 && std::abs(high) < 0x1p103 && std::abs(scale) == highest_bit(scale);
  // Twice the errors, which covers the roundings of the next two lines as well.
  const double slack = is_exact ? 0 : 2 * (error + IntegerPlan::kCombineError * std::abs(high));
  const double one_end = std::fma(high, scale, (low - slack) * scale);
  const double other_end = std::fma(high, scale, (low + slack) * scale);
  if (one_end == other_end || std::isnan(one_end)) return one_end;
  return std::nullopt;
}

// Calls body(m, n, index) for each output of a tile. `index` is its place in ProductBlock::sums.
template <class Body>
void for_each_output(const Panel& panel, Tile tile, Body body) {
  const std::int64_t strip_pitch = round_up(std::ssize(tile), kColumnStep) * kStripRows;
  for (std::int64_t row = 0; row < std::ssize(panel.rows); ++row) {
    const std::int64_t first = row / kStripRows * strip_pitch + row % kStripRows;
    for (std::int64_t column = 0; column < std::ssize(tile); ++column)
      body(panel.rows[row], tile[column], first + column * kStripRows);
  }
}

GEMMGATE_VECTORIZED void subtract_zero(const float* codes, double zero, std::span<double> results) {
  for (std::size_t i = 0; i < results.size(); ++i) results[i] = codes[i] - zero;
}

}  // namespace

std::optional<std::int64_t> stretch_length(const Operands& operands, const IntegerPlan& plan) {
  // A bias makes combine() round twice. Its result then depends on the sums of the single bands.
  if (plan.pairs() == 1 || operands.bias != nullptr) return std::nullopt;
  if (!(plan.a.envelope.dot_bound(plan.w.envelope) < 0x1p512)) return std::nullopt;  // may overflow

  std::int64_t length = kBlockDepth;
  double largest_product = 1;  // of two codes, in their units
  for (const Side side : {Side::kA, Side::kW}) {
    const Format& format = operands.format(side);
    const IntegerSide& integers = plan.side(side);
    if (has_separable_scales(format)) length = std::gcd(length, format.block.k);
    largest_product *=
        has_separable_scales(format) ? integers.code_span : integers.envelope.largest;
  }
  for (; length >= kShortestStretch; length /= 2) {
    if (length * largest_product < 0x1p53) return length;
  }
  return std::nullopt;
}

StretchRoute::StretchRoute(const Operands& operands, const IntegerPlan& plan, std::int64_t length,
                           std::int64_t most_rows)
    : operands_(operands),
      plan_(plan),
      prefetcher_(operands),
      k_(operands.shape.k),
      length_(length),
      stretches_(ceil_div(k_, length)),
      codes_(round_up(most_rows, kStripRows) * k_),
      scales_(round_up(most_rows, kStripRows) * stretches_),
      rows_in_doubt_(operands.shape.m),
      columns_in_doubt_(operands.shape.n) {}

Panel StretchRoute::compute(const Panel& panel) {
  strips_ = ceil_div(std::ssize(panel.rows), kStripRows);
  parallel_for(strips_, kStripRows * k_,
               [&](std::int64_t strip) { load_activations(panel, strip); });
  for_each_tile(panel, 2 * strips_ * kStripRows, k_, [&](Tile tile) { compute_tile(panel, tile); });

  Panel in_doubt = panel;
  std::erase_if(in_doubt.rows, [&](std::int64_t m) { return !rows_in_doubt_[m]; });
  std::erase_if(in_doubt.columns, [&](std::int64_t n) { return !columns_in_doubt_[n]; });
  std::ranges::fill(columns_in_doubt_, false);
  return in_doubt;
}

// At most a block of one row's codes, and the scale of each stretch that turns them into integers.
void StretchRoute::load_line(Side side, std::int64_t row, std::int64_t first_k,
                             std::span<double> codes, double* scales,
                             std::int64_t scale_pitch) const {
  const Format& format = operands_.format(side);
  const double per_unit = 1 / plan_.side(side).lines[row].unit;
  const std::int64_t depth = std::ssize(codes);
  if (!has_separable_scales(format)) {
    operands_.terms(side, row, first_k, codes, per_unit);
    for (std::int64_t k = 0; k < depth; k += length_, scales += scale_pitch) *scales = 1;
    return;
  }
  std::array<float, kBlockDepth> stored;
  format.packing->decode(operands_, side, row, first_k, std::span(stored).first(depth));
  for (std::int64_t k = 0; k < depth; k += length_, scales += scale_pitch) {
    const Scaling scaling = operands_.scaling(side, row, (first_k + k) / format.block.k);
    subtract_zero(&stored[k], scaling.zero, codes.subspan(k, std::min(length_, depth - k)));
    *scales = scaling.scale * per_unit;
  }
}

void StretchRoute::load_activations(const Panel& panel, std::int64_t strip) {
  double* codes = &codes_[strip * kStripRows * k_];
  double* scales = &scales_[strip * kStripRows * stretches_];
  std::fill_n(codes, kStripRows * k_, 0);
  std::fill_n(scales, kStripRows * stretches_, 0);
  const std::int64_t first = strip * kStripRows;
  const std::int64_t rows = std::min(kStripRows, std::ssize(panel.rows) - first);
  std::array<double, kBlockDepth> block;
  for (std::int64_t first_k = 0; first_k < k_; first_k += kBlockDepth) {
    const std::int64_t depth = std::min(kBlockDepth, k_ - first_k);
    for (std::int64_t r = 0; r < rows; ++r) {
      load_line(Side::kA, panel.rows[first + r], first_k, std::span(block).first(depth),
                &scales[first_k / length_ * kStripRows + r], kStripRows);
      for (std::int64_t k = 0; k < depth; ++k) codes[(first_k + k) * kStripRows + r] = block[k];
    }
  }
}

void StretchRoute::compute_tile(const Panel& panel, Tile tile) {
  const std::int64_t padded = round_up(std::ssize(tile), kColumnStep);
  const std::int64_t sums = strips_ * padded * kStripRows;
  const UnsetArray highs(sums);
  const UnsetArray lows(sums);
  std::fill_n(highs.data(), sums, 0);
  std::fill_n(lows.data(), sums, 0);
  for_each_output(panel, tile, [&](std::int64_t m, std::int64_t n, std::int64_t index) {
    highs[index] = anchor_of(plan_.a.lines[m], plan_.w.lines[n]);
  });

  std::vector<double> codes(padded * kColumnPitch);
  std::vector<double> scales(kBlockDepth / length_ * padded);
  for (std::int64_t first_k = 0; first_k < k_; first_k += kBlockDepth) {
    const std::int64_t depth = std::min(kBlockDepth, k_ - first_k);
    for (std::int64_t column = 0; column < std::ssize(tile); ++column) {
      prefetcher_.fetch_ahead(tile, column, first_k, depth);
      load_line(Side::kW, tile[column], first_k, std::span(&codes[column * kColumnPitch], depth),
                &scales[column], padded);
    }
    const Stretches stretches{.length = length_,
                              .a_scales = &scales_[first_k / length_ * kStripRows],
                              .strip_pitch = kStripRows * stretches_,
                              .w_scales = scales.data(),
                              .lows = lows.data()};
    product_({.a = &codes_[first_k * kStripRows],
              .strip_pitch = kStripRows * k_,
              .w = codes.data(),
              .sums = highs.data(),
              .strips = strips_,
              .columns = padded,
              .depth = depth,
              .stretches = &stretches});
  }
  store_results(panel, tile, highs.data(), lows.data());
}

void StretchRoute::store_results(const Panel& panel, Tile tile, const double* highs,
                                 const double* lows) {
  for_each_output(panel, tile, [&](std::int64_t m, std::int64_t n, std::int64_t index) {
    const IntegerLine& row = plan_.a.lines[m];
    const IntegerLine& column = plan_.w.lines[n];
    const double anchor = anchor_of(row, column);
    const std::optional<double> result =
        settle(highs[index] - anchor, lows[index], error_bound(anchor, stretches_),
               row.factor * column.factor);
    if (result) {
      panel.results_of(m)[n] = canonical(*result);
    } else {
      rows_in_doubt_[m] = true;
      columns_in_doubt_[n] = true;
    }
  });
}

}  // namespace gemmgate
