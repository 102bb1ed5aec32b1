// How a problem is cut into tiles for blocks, and a tile into fragments for waves.
#pragma once

#include "kernels/device/wave.hpp"
#include "kernels/gemm/problem.hpp"

namespace gemmgate::kernels {

/// The compile-time choices of a kernel. A configuration derives from this and hides what differs.
struct DefaultConfig {
  static constexpr int kRows = 128, kColumns = 128;
  static constexpr int kDepth = 128;  ///< The k of one slab, which is what LDS holds per stage.
  static constexpr int kWavesDown = 2, kWavesAcross = 2;  ///< Of 32 lanes each.
  static constexpr int kStages = 3;
  static constexpr int kBlocksPerUnit = 2;  ///< Limits the registers, so that this many fit.
  static constexpr bool kSwizzled = true;
  /// Unrolls a slab, so that a step's LDS reads are issued among the products before it.
  static constexpr bool kUnrolled = true;
  /// The run of an unrolled slab before which the next copy starts.
  static constexpr int kRefillAt = 0;
  /// How many steps of weight fragments a wave may hold in registers.
  static constexpr int kHeldFragments = 4;
  static constexpr bool kSplitsK = false;
};

template <class Config>
struct Tiling : Config {
  // A block has the same threads on every GPU, so a wave of 64 does the work of two neighbours.
  static constexpr int kThreads = Config::kWavesDown * Config::kWavesAcross * kNarrowWave;
  static constexpr int kWavesAcross = larger(Config::kWavesAcross * kNarrowWave / kWaveSize, 1);
  static constexpr int kWavesDown = kThreads / kWaveSize / kWavesAcross;
  static_assert(kWavesDown * kWavesAcross * kWaveSize == kThreads);
  static constexpr int kHeldFragments = held_fragments(Config::kHeldFragments);

  static constexpr int kWaveRows = Config::kRows / kWavesDown;
  static constexpr int kWaveColumns = Config::kColumns / kWavesAcross;
  static constexpr int kFragmentsDown = kWaveRows / kFragment;
  static constexpr int kFragmentsAcross = kWaveColumns / kFragment;
  static_assert(kWaveRows % kFragment == 0 && kWaveColumns % kFragment == 0);
  static_assert(Config::kDepth % kStep == 0);

  /// A lane's share of the tile's outputs.
  using Accumulators = Sums[kFragmentsDown][kFragmentsAcross];

  /// Where one of this wave's fragments starts in the tile.
  static GEMMGATE_DEVICE int fragment_row(int down) {
    return wave_down() * kWaveRows + down * kFragment;
  }
  static GEMMGATE_DEVICE int fragment_column(int across) {
    return wave_index() % kWavesAcross * kWaveColumns + across * kFragment;
  }
  static GEMMGATE_DEVICE int wave_down() {
    return kWavesDown == 1 ? 0 : wave_index() / kWavesAcross;
  }

  static GEMMGATE_DEVICE Work find_work(const Problem& problem) {
    const int block = static_cast<int>(blockIdx.x);
    const int slabs = ceil_div(problem.k, Config::kDepth);
    if constexpr (Config::kSplitsK) {  // One row of tiles.
      const int splits = problem.options.splits;
      const int tile = block / splits, split = block % splits;
      const int first = slabs * split / splits, last = slabs * (split + 1) / splits;
      return {tile, split, 0, tile * Config::kColumns, first * Config::kDepth, last - first};
    } else {
      const int tiles_down = ceil_div(problem.m, Config::kRows);
      const int band = smaller(problem.options.band, tiles_down);
      const int band_tiles = band * ceil_div(problem.n, Config::kColumns);
      const int top = block / band_tiles * band, within = block % band_tiles;
      const int height = smaller(band, tiles_down - top);
      const int row = (top + within % height) * Config::kRows;
      return {block, 0, row, within / height * Config::kColumns, 0, slabs};
    }
  }
};

/// How many of a wave's kCount fragments or steps, kSize each, to work on when only `left` rows,
/// columns or k lie inside the problem. The rest is padding. A GPU multiplies that too, because a
/// branch would cost more than it saves; the emulator pays for every product.
template <int kCount, int kSize>
GEMMGATE_DEVICE int worth_doing(int left) {
  return kEmulated ? smaller(kCount, ceil_div(left, kSize)) : kCount;
}

}  // namespace gemmgate::kernels
