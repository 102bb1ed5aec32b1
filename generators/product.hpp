// The matrix product, once for each vector width. product.cpp is the only file that sees Eigen.
#pragma once

#include <cstdint>
#include <vector>

namespace gemmgate {

/// Activations lie in strips of this many rows, with the rows of one k side by side.
inline constexpr std::int64_t kStripRows = 24;

/// A block's columns are a multiple of this.
inline constexpr std::int64_t kColumnStep = 8;
/// The most k in a block: a multiple of every format's k_multiple.
inline constexpr std::int64_t kBlockDepth = 256;
/// Not a power of two, so that neighbouring columns do not compete for the same cache sets.
inline constexpr std::int64_t kColumnPitch = kBlockDepth + 16;

/// Cuts a block's k into stretches, each with a scale for every row and every column. The product
/// of two scales must be exact.
///
/// A stretch's sum times its scales does not fit a float64, so what adding it to ProductBlock::sums
/// loses is added to `lows`. That needs sums which no stretch changes by a factor of two.
struct Stretches {
  std::int64_t length;     ///< the block's last may be shorter
  const double* a_scales;  ///< [strip][stretch][kStripRows]
  std::int64_t strip_pitch;
  const double* w_scales;  ///< [stretch][column]
  double* lows;            ///< in the order of the sums
};

/// sums += a * transposed w. `a` and `sums` start on a cache line.
struct ProductBlock {
  const double* a;  ///< [strip][k][kStripRows]
  std::int64_t strip_pitch;
  const double* w;  ///< [column][kColumnPitch]
  double* sums;     ///< [strip][column][kStripRows]
  std::int64_t strips, columns, depth;
  const Stretches* stretches = nullptr;  ///< null: there are no scales
};

void product_baseline(const ProductBlock& block);
void product_avx2(const ProductBlock& block);
void product_avx512(const ProductBlock& block);

using Product = void (*)(const ProductBlock&);
/// Those that this processor can run, with the fastest last.
std::vector<Product> available_products();

}  // namespace gemmgate
