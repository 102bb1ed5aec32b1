// What one launch computes, and the choices that need no kernel of their own.
#pragma once

#include "kernels/device/target.hpp"

namespace gemmgate::kernels {

enum class Output { kBf16, kF16 };

enum class Stores {
  kPredicated,  ///< Every store checks its row and its columns.
  kFast,        ///< Tiles that lie wholly inside the output skip the checks.
};

constexpr int kMostSplits = 8;

struct Options {
  Output output = Output::kBf16;
  Stores stores = Stores::kFast;
  int splits = 1;
  /// Consecutive blocks walk down this many row tiles before they move right, so that the blocks
  /// in flight share rows of both operands in the cache.
  int band = 16;
};

struct Problem {
  int m, n, k;
  int64_t lda, ldc;
  int64_t ldw;  ///< In bytes. 0 also stands for dense rows.
  const uint8_t* a;
  const float* a_scale;  ///< Null for f16 activations.
  const uint8_t* w;
  const uint8_t* w_scale;
  const uint8_t* w_base;  ///< The fold's w_ref, or w_zero. No format has both.
  uint16_t* c;
  float* partials;
  unsigned* arrivals;
  Options options;
  const void* bias;

  GEMMGATE_DEVICE int64_t w_pitch(int row_bytes) const { return ldw != 0 ? ldw : row_bytes; }
};

// Past 128 bytes, nvcc 13 compiles every kernel differently, and their speed must be measured anew.
static_assert(sizeof(Problem) <= 128);

/// One block's share of the problem.
struct Work {
  int tile, split;
  int row, column;  ///< The tile's first output.
  int k, slabs;     ///< Where its sums start, and how far they go.
};

}  // namespace gemmgate::kernels
