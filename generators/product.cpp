// Callers pass integers whose sums fit the significand, so neither the order of summation nor fused
// multiply-adds can change a bit.
//
// The product is built from Eigen's fixed-size arrays. Eigen's general product would copy both
// operands into a layout like ProductBlock's on every call, and in Eigen 3.4 it keeps its sums in
// only 12 of AVX-512's 32 registers.
#include "generators/product.hpp"

#include <Eigen/Core>
#include <utility>

namespace gemmgate {
namespace {

constexpr int kVectorBytes = EIGEN_MAX_ALIGN_BYTES > 16 ? EIGEN_MAX_ALIGN_BYTES : 16;

// The sums that stay in registers: three vectors of rows for each of a few columns.
template <class Scalar>
using Rows = Eigen::Array<Scalar, 3 * kVectorBytes / sizeof(Scalar), 1>;
constexpr int kTileColumns = kVectorBytes == 64 ? 8 : 4;
constexpr int kStepsAhead = 8;  // of k, for the first-level cache

// `upcoming` is a part of the next strip, which the cache fetches meanwhile.
template <class Scalar, int... kColumn>
[[gnu::flatten]] void add_tile(const Scalar* a, const Scalar* w, Scalar* sums, std::int64_t depth,
                               const Scalar* upcoming,
                               std::integer_sequence<int, kColumn...> /*columns*/) {
  using Stored = Eigen::Map<Rows<Scalar>, kVectorBytes>;
  constexpr std::int64_t kPitch = kStripRows<Scalar>;
  constexpr std::int64_t kLine = 64 / sizeof(Scalar);
  for (std::int64_t i = 0; i < kTileColumns * kPitch; i += kLine)
    __builtin_prefetch(sums + i, 1, 2);
  Eigen::Array<Scalar, Rows<Scalar>::RowsAtCompileTime, kTileColumns> tile;
  (tile.col(kColumn).setZero(), ...);
  for (std::int64_t k = 0; k < depth; ++k) {
    __builtin_prefetch(upcoming + k * (kLine / 8), 0, 2);
#pragma GCC unroll 3
    for (std::int64_t i = 0; i < Rows<Scalar>::RowsAtCompileTime; i += kLine)
      __builtin_prefetch(a + (k + kStepsAhead) * kPitch + i);
    const Rows<Scalar> rows = Eigen::Map<const Rows<Scalar>, kVectorBytes>(a + k * kPitch);
    ((tile.col(kColumn) += rows * w[kColumn * kColumnPitch + k]), ...);
  }
  ((Stored(sums + kColumn * kPitch) += tile.col(kColumn)), ...);
}

}  // namespace

template <class Scalar>
void GEMMGATE_PRODUCT(const ProductBlock<Scalar>& block) {
  constexpr std::int64_t kRows = kStripRows<Scalar>;
  for (std::int64_t strip = 0; strip < block.strips; ++strip) {
    const Scalar* a = block.a + strip * block.strip_pitch;
    const Scalar* next = strip + 1 < block.strips ? a + block.strip_pitch : a;
    for (std::int64_t column = 0; column < block.columns; column += kTileColumns) {
      const Scalar* upcoming = next + column / kTileColumns % 24 * block.depth * kRows / 24;
      for (std::int64_t row = 0; row < kRows; row += Rows<Scalar>::RowsAtCompileTime) {
        add_tile(a + row, block.w + column * kColumnPitch,
                 block.sums + (strip * block.columns + column) * kRows + row, block.depth, upcoming,
                 std::make_integer_sequence<int, kTileColumns>());
      }
    }
  }
}

template void GEMMGATE_PRODUCT(const ProductBlock<float>&);
template void GEMMGATE_PRODUCT(const ProductBlock<double>&);

}  // namespace gemmgate
