// The matrix product, once for each vector width. product.cpp is the only file that sees Eigen.
#pragma once

#include <cstdint>

namespace gemmgate {

/// Activations lie in strips of this many rows, with the rows of one k side by side.
template <class Scalar>
inline constexpr std::int64_t kStripRows = 192 / sizeof(Scalar);

/// A block's columns are a multiple of this.
inline constexpr std::int64_t kColumnStep = 8;
/// The most k in a block: a multiple of every format's group.
inline constexpr std::int64_t kBlockDepth = 256;
/// Not a power of two, so that neighbouring columns do not compete for the same cache sets.
inline constexpr std::int64_t kColumnPitch = kBlockDepth + 16;

/// sums += a * transposed w. `a` and `sums` start on a cache line.
template <class Scalar>
struct ProductBlock {
  const Scalar* a;  ///< [strip][k][kStripRows]
  std::int64_t strip_pitch;
  const Scalar* w;  ///< [column][kColumnPitch]
  Scalar* sums;     ///< [strip][column][kStripRows]
  std::int64_t strips, columns, depth;
};

template <class Scalar>
void product_baseline(const ProductBlock<Scalar>& block);
template <class Scalar>
void product_avx2(const ProductBlock<Scalar>& block);
template <class Scalar>
void product_avx512(const ProductBlock<Scalar>& block);

}  // namespace gemmgate
