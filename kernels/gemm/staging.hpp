// Copies a rectangle of bytes from memory to LDS, with zeros for all that lies outside the array.
#pragma once

#include "kernels/device/wave.hpp"

namespace gemmgate::kernels {

/// What is left of a two-dimensional array, below and to the right of some byte.
struct Region {
  const uint8_t* start;
  int64_t pitch;
  int rows, row_bytes;

  GEMMGATE_DEVICE Region from(int row, int byte) const {
    return {start + row * pitch + byte, pitch, rows - row, row_bytes - byte};
  }
  /// Whether every chunk is aligned, and either wholly inside or wholly outside.
  GEMMGATE_DEVICE bool in_chunks() const {
    return (reinterpret_cast<std::uintptr_t>(start) | pitch | row_bytes) % kChunkBytes == 0;
  }
};

GEMMGATE_DEVICE Region dense_array(const uint8_t* start, int rows, int row_bytes) {
  return {start, row_bytes, rows, row_bytes};
}

/// The direction in which k grows in an array.
enum class Depth { kAlongRows, kDownColumns };

/// A rectangle in LDS. With a kSpread, each row's bytes are permuted by an XOR, so that the same
/// column of successive rows lies kSpread bytes further on in the banks.
template <int kRowCount, int kBytesPerRow, Depth kDirection, int kSpread = 0>
struct LdsTile {
  static constexpr int kRows = kRowCount, kRowBytes = kBytesPerRow, kBytes = kRows * kRowBytes;
  static constexpr Depth kDepthRuns = kDirection;
  static_assert(kRowBytes % kChunkBytes == 0 && kSpread % kChunkBytes == 0);

  template <class Byte>
  static GEMMGATE_DEVICE Byte* address(Byte* tile, unsigned row, unsigned byte) {
    constexpr unsigned kBankBytes = 128;
    constexpr unsigned kLine = smaller(kRowBytes, kBankBytes), kLineRows = kBankBytes / kLine;
    return tile + keep_whole(row * kRowBytes + (byte ^ (row / kLineRows * kSpread % kLine)));
  }
  /// The permutation repeats after eight rows.
  template <class Byte>
  static GEMMGATE_DEVICE Byte* address(Byte* tile, TileRow row, unsigned byte) {
    return address(tile, row.first, byte) + row.further * kRowBytes;
  }
};

/// A thread's share of copying one tile after another, in the order of k. In each turn the block
/// copies some whole rows. Nothing may read a tile between start and finish.
template <class Tile, int kThreads>
class TileCopy {
  static constexpr int kRowChunks = Tile::kRowBytes / kChunkBytes;
  static constexpr int kTurnRows = kThreads / kRowChunks;
  static constexpr int kTurns = ceil_div(Tile::kRows, kTurnRows);
  static_assert(kTurnRows >= 1);

 public:
  static constexpr int kBytes = Tile::kBytes;

  explicit GEMMGATE_DEVICE TileCopy(const Region& first_tile)
      : mine_(first_tile.from(first_row(), first_byte())), in_chunks_(first_tile.in_chunks()) {}

  /// Rows that start or end inside a chunk are copied here, at once. Call it before start.
  GEMMGATE_DEVICE void copy_if_ragged(uint8_t* tile) const {
    if (in_chunks_) return;
    GEMMGATE_ROLLED
    for (int turn = 0; turn < kTurns && takes_part(turn); ++turn) {
      const Region from = mine_.from(turn * kTurnRows, 0);
      const int count = from.rows > 0 ? smaller(from.row_bytes, kChunkBytes) : 0;
      uint8_t* const to = target(tile, turn);
      store(to, Chunk{});
      GEMMGATE_ROLLED
      for (int index = 0; index < count; ++index) to[index] = from.start[index];
    }
  }

  GEMMGATE_DEVICE void start(uint8_t* tile, bool wanted) {
    const uint8_t* from = mine_.start;
    const int rows = mine_.row_bytes > 0 ? mine_.rows : 0;
    GEMMGATE_UNROLL
    for (int turn = 0; turn < kTurns; ++turn, from += kTurnRows * mine_.pitch) {
      chunks_[turn].start(target(tile, turn), from, wanted && in_chunks_ && takes_part(turn),
                          rows > turn * kTurnRows);
    }
    mine_ = Tile::kDepthRuns == Depth::kAlongRows ? mine_.from(0, Tile::kRowBytes)
                                                  : mine_.from(Tile::kRows, 0);
  }

  GEMMGATE_DEVICE void finish(uint8_t* tile) const {
    if (!in_chunks_) return;
    GEMMGATE_UNROLL
    for (int turn = 0; turn < kTurns; ++turn) {
      if (takes_part(turn)) chunks_[turn].finish(target(tile, turn));
    }
  }

 private:
  static GEMMGATE_DEVICE unsigned first_row() { return threadIdx.x / kRowChunks; }
  static GEMMGATE_DEVICE unsigned first_byte() { return threadIdx.x % kRowChunks * kChunkBytes; }

  static GEMMGATE_DEVICE bool takes_part(int turn) {
    return (kThreads % kRowChunks == 0 || first_row() < kTurnRows) &&
           (Tile::kRows % kTurnRows == 0 || first_row() + turn * kTurnRows < Tile::kRows);
  }
  static GEMMGATE_DEVICE uint8_t* target(uint8_t* tile, unsigned turn) {
    const unsigned rows = turn * kTurnRows;
    return Tile::address(tile, TileRow{first_row() + rows % 8, rows / 8 * 8}, first_byte());
  }

  Region mine_;  ///< From this thread's first chunk of the next tile on.
  bool in_chunks_;
  ChunkCopy chunks_[larger(kTurns, 1)];
};

}  // namespace gemmgate::kernels
