// The tile shapes of the quantized kernels.
#pragma once

#include "kernels/gemm/tiling.hpp"

namespace gemmgate::kernels {

struct Tile64x64 : DefaultConfig {
  static constexpr int kRows = 64, kColumns = 64, kBlocksPerUnit = 3;
};

/// Each wave takes all rows, so that no two waves decode the same weights.
struct Tile128x128 : DefaultConfig {
  static constexpr int kWavesDown = 1, kWavesAcross = 4;
};

struct Tile128x256 : Tile128x128 {
  static constexpr int kColumns = 256, kWavesAcross = 8, kBlocksPerUnit = 1;
};

/// Few enough sums that the weights of a whole INT4 group fit beside them.
struct Tile80x128 : Tile128x128 {
  static constexpr int kRows = 80, kDepth = 256, kStages = 2, kHeldFragments = 8;
};

/// For formats with a Gather, which spill registers with 128 rows.
struct Tile64x128 : Tile128x128 {
  static constexpr int kRows = 64;
};

template <int kFragments>
struct DecodeTile : DefaultConfig {
  static constexpr int kRows = kFragments * kFragment, kColumns = 64, kDepth = 256;
  static constexpr int kWavesDown = 1, kWavesAcross = 4, kBlocksPerUnit = kFragments > 2 ? 2 : 4;
  static constexpr bool kSplitsK = true;
};

/// For 16-bit activations, which take twice the LDS for each k.
template <int kFragments>
struct ShallowDecodeTile : DecodeTile<kFragments> {
  static constexpr int kDepth = 128;
};

/// For formats whose steps are long enough alone, and would spill registers if unrolled.
template <class Config>
struct Rolled : Config {
  static constexpr bool kUnrolled = false;
};

}  // namespace gemmgate::kernels
