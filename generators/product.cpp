// Callers pass integers whose sums fit the significand, so neither the order of summation nor fused
// multiply-adds can change a bit. Scaled sums do round, so they spell out each fused operation and
// leave the compiler none to make.
//
// The product is built from Eigen's fixed-size arrays. Eigen's general product would copy both
// operands into a layout like ProductBlock's on every call, and in Eigen 3.4 it keeps its sums in
// only 12 of AVX-512's 32 registers.
#include "generators/product.hpp"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <utility>

namespace gemmgate {
namespace {

constexpr int kVectorBytes = std::clamp(EIGEN_MAX_ALIGN_BYTES, 16, 64);

// The sums that stay in registers: three vectors of rows for each of a few columns.
constexpr int kTileRows = 3 * kVectorBytes / sizeof(double);
constexpr int kTileColumns = kVectorBytes == 64 ? 8 : 4;
using Rows = Eigen::Array<double, kTileRows, 1>;

constexpr int kLine = 64 / sizeof(double);
constexpr int kStepsAhead = 8;  // of k, for the first-level cache

// One tile's part of a block.
struct TileOperands {
  const double* a;
  const double* w;
  const double* upcoming;  // numbers of the next strip, for the second-level cache to fetch
};

// Calls take(column, sums) with each column's sums from `first_k` up to `end_k`.
template <class Take, int... kColumn>
[[gnu::always_inline]] inline void multiply_tile(const TileOperands& from, std::int64_t first_k,
                                                 std::int64_t end_k, Take take,
                                                 std::integer_sequence<int, kColumn...> /*all*/) {
  Eigen::Array<double, kTileRows, kTileColumns> tile;
  (tile.col(kColumn).setZero(), ...);
  for (std::int64_t k = first_k; k < end_k; ++k) {
    __builtin_prefetch(from.upcoming + k, 0, 2);
#pragma GCC unroll 3
    for (int i = 0; i < kTileRows; i += kLine)
      __builtin_prefetch(from.a + (k + kStepsAhead) * kStripRows + i);
    const Rows rows = Eigen::Map<const Rows, kVectorBytes>(from.a + k * kStripRows);
    ((tile.col(kColumn) += rows * from.w[kColumn * kColumnPitch + k]), ...);
  }
  (take(kColumn, tile.col(kColumn)), ...);
}

constexpr auto kAllColumns = std::make_integer_sequence<int, kTileColumns>();

[[gnu::always_inline]] inline void prefetch_sums(const double* sums) {
  for (int i = 0; i < kTileColumns * kStripRows; i += kLine) __builtin_prefetch(sums + i, 1, 2);
}

[[gnu::flatten]] void add_tile(const TileOperands& from, std::int64_t depth, double* sums) {
  prefetch_sums(sums);
  const auto add = [&](int column, const auto& rows) {
    Eigen::Map<Rows, kVectorBytes>(sums + column * kStripRows) += rows;
  };
  multiply_tile(from, 0, depth, add, kAllColumns);
}

// The old and the new high lie within a factor of two, so their difference is exact. The second
// fused multiply-add then gives what the first one lost.
void add_scaled(const Rows& sums, const double* a_scales, double w_scale, double* highs,
                double* lows) {
#pragma omp simd
  for (int row = 0; row < kTileRows; ++row) {
    const double sum = sums.data()[row];
    const double scale = a_scales[row] * w_scale;
    const double high = std::fma(sum, scale, highs[row]);
    lows[row] += std::fma(sum, scale, highs[row] - high);
    highs[row] = high;
  }
}

// The pointers of `stretches` are at this tile, and `columns` is the count of the whole block.
[[gnu::flatten]] void add_scaled_tile(const TileOperands& from, std::int64_t depth,
                                      const Stretches& stretches, std::int64_t columns,
                                      double* sums) {
  prefetch_sums(sums);
  prefetch_sums(stretches.lows);
  for (std::int64_t k = 0, stretch = 0; k < depth; k += stretches.length, ++stretch) {
    const auto add = [&](int column, const Rows& rows) {
      add_scaled(rows, stretches.a_scales + stretch * kStripRows,
                 stretches.w_scales[stretch * columns + column], sums + column * kStripRows,
                 stretches.lows + column * kStripRows);
    };
    multiply_tile(from, k, std::min(k + stretches.length, depth), add, kAllColumns);
  }
}

// Calls body(operands, strip, row, column) for each tile of the block.
template <class Body>
void for_each_register_tile(const ProductBlock& block, Body body) {
  for (std::int64_t strip = 0; strip < block.strips; ++strip) {
    const double* a = block.a + strip * block.strip_pitch;
    const double* next = strip + 1 < block.strips ? a + block.strip_pitch : a;
    for (std::int64_t column = 0; column < block.columns; column += kTileColumns) {
      const double* upcoming = next + column / kTileColumns % kStripRows * block.depth;
      for (int row = 0; row < kStripRows; row += kTileRows)
        body({a + row, block.w + column * kColumnPitch, upcoming}, strip, row, column);
    }
  }
}

}  // namespace

void GEMMGATE_PRODUCT(const ProductBlock& block) {
  const auto first_sum = [&](std::int64_t strip, int row, std::int64_t column) {
    return (strip * block.columns + column) * kStripRows + row;
  };
  const auto add = [&](const TileOperands& from, std::int64_t strip, int row, std::int64_t column) {
    add_tile(from, block.depth, block.sums + first_sum(strip, row, column));
  };
  const auto add_with_scales = [&](const TileOperands& from, std::int64_t strip, int row,
                                   std::int64_t column) {
    const std::int64_t first = first_sum(strip, row, column);
    Stretches stretches = *block.stretches;
    stretches.a_scales += strip * stretches.strip_pitch + row;
    stretches.w_scales += column;
    stretches.lows += first;
    add_scaled_tile(from, block.depth, stretches, block.columns, block.sums + first);
  };
  if (block.stretches == nullptr) return for_each_register_tile(block, add);
  for_each_register_tile(block, add_with_scales);
}

}  // namespace gemmgate
