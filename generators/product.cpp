// Callers pass integers whose sums fit the significand, so neither the order of summation nor fused
// multiply-adds can change a bit.
//
// The product is built from Eigen's fixed-size arrays. Eigen's general product would copy both
// operands into a layout like ProductBlock's on every call, and in Eigen 3.4 it keeps its sums in
// only 12 of AVX-512's 32 registers.
#include "generators/product.hpp"

#include <Eigen/Core>
#include <algorithm>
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

// `upcoming` is `depth` numbers of the next strip, which the second-level cache fetches meanwhile.
template <int... kColumn>
[[gnu::flatten]] void add_tile(const double* a, const double* w, double* sums, std::int64_t depth,
                               const double* upcoming,
                               std::integer_sequence<int, kColumn...> /*columns*/) {
  for (int i = 0; i < kTileColumns * kStripRows; i += kLine) __builtin_prefetch(sums + i, 1, 2);
  Eigen::Array<double, kTileRows, kTileColumns> tile;
  (tile.col(kColumn).setZero(), ...);
  for (std::int64_t k = 0; k < depth; ++k) {
    __builtin_prefetch(upcoming + k, 0, 2);
#pragma GCC unroll 3
    for (int i = 0; i < kTileRows; i += kLine)
      __builtin_prefetch(a + (k + kStepsAhead) * kStripRows + i);
    const Rows rows = Eigen::Map<const Rows, kVectorBytes>(a + k * kStripRows);
    ((tile.col(kColumn) += rows * w[kColumn * kColumnPitch + k]), ...);
  }
  ((Eigen::Map<Rows, kVectorBytes>(sums + kColumn * kStripRows) += tile.col(kColumn)), ...);
}

}  // namespace

void GEMMGATE_PRODUCT(const ProductBlock& block) {
  for (std::int64_t strip = 0; strip < block.strips; ++strip) {
    const double* a = block.a + strip * block.strip_pitch;
    const double* next = strip + 1 < block.strips ? a + block.strip_pitch : a;
    for (std::int64_t column = 0; column < block.columns; column += kTileColumns) {
      const double* upcoming = next + column / kTileColumns % kStripRows * block.depth;
      double* sums = block.sums + (strip * block.columns + column) * kStripRows;
      for (int row = 0; row < kStripRows; row += kTileRows) {
        add_tile(a + row, block.w + column * kColumnPitch, sums + row, block.depth, upcoming,
                 std::make_integer_sequence<int, kTileColumns>());
      }
    }
  }
}

}  // namespace gemmgate
