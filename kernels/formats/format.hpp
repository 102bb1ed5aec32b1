// What the mainloop asks of a weight format, and the parts that formats share.
//
// A format is a class template over the Tiling, with:
//   Activations                       how they lie in LDS and become operands, such as E4m3Rows
//   Codes, codes(problem, n, k)       the LDS tile of a slab's weights, and where they come from
//   Scales, scales(problem, work)     what brings group scales to LDS: a TileCopy or a Gather
//   decode(slab, column, k, ref)      a lane's operand for one weight row, from LDS
//   kScaledDepth, group_scale(...)    the k whose sum is multiplied by one scale, or 0; that scale
//   column_ref(problem, n)            what decode needs to know of a column
//   column_scale(problem, n)          the factor that the epilogue applies to a column
//
// These traits are false unless a format sets them:
//   kReadsFragments   it reads whole fragments, and has read_fragment in place of decode
//   kScalesByRow      group_scale takes a row of the activations, and includes their own scale
//   kAddsBias         the epilogue adds bias(problem, n) to a column, before it rounds
#pragma once

#include "kernels/gemm/problem.hpp"
#include "kernels/gemm/staging.hpp"

namespace gemmgate::kernels {

/// The weights of one slab in LDS.
struct WeightSlab {
  const uint8_t* codes;
  const uint8_t* scales;
};

/// A row-major array with k along the rows and kBits to an element.
template <class Tiling, int kRows, int kBits, int kSpread = bank_spread(kBits)>
struct PackedRows {
  using Tile = LdsTile<kRows, Tiling::kDepth * kBits / 8, Depth::kAlongRows,
                       Tiling::kSwizzled ? kSpread : 0>;

  template <class Integer>
  static GEMMGATE_DEVICE Integer bytes(Integer elements) {
    return kBits < 8 ? elements >> 1 : elements * (kBits / 8);
  }
  static GEMMGATE_DEVICE Region region(const uint8_t* array, int rows, int depth, int64_t stride,
                                       int row, int k) {
    return Region{array, bytes(stride), rows, bytes(depth)}.from(row, bytes(k));
  }
  static GEMMGATE_DEVICE auto read(const uint8_t* tile, TileRow row, int k) {
    return load<Words<kLaneDepth * kBits / 32>>(Tile::address(tile, row, bytes(k)));
  }
};

template <class Tiling>
struct E4m3Rows : PackedRows<Tiling, Tiling::kRows, 8> {
  using Operand = ByteOperand;

  static GEMMGATE_DEVICE void read_fragment(const uint8_t* tile, TileRow top, int step_k,
                                            Operand (&rows)[kLanePieces]) {
    for_lane_pieces(top, step_k, [&](int piece, TileRow row, int k) {
      rows[piece] = operand_from_e4m3(E4m3Rows::read(tile, row, k));
    });
  }
};

/// read_f16 takes one chunk of a row at a time.
template <class Tiling>
struct F16Rows : PackedRows<Tiling, Tiling::kRows, 16, kChunkBytes> {
  using Operand = HalfOperand;

  static GEMMGATE_DEVICE void read_fragment(const uint8_t* tile, TileRow top, int step_k,
                                            Operand (&rows)[kLanePieces]) {
    read_f16<typename F16Rows::Tile, false>(tile, top, step_k, rows);
  }
};

/// 16-bit activations in wave.hpp's order of k, which is the order of weights that a lane decodes.
template <class Tiling, class WideOperand>
struct WideRows : PackedRows<Tiling, Tiling::kRows, 16> {
  using Operand = WideOperand;

  static GEMMGATE_DEVICE void read_fragment(const uint8_t* tile, TileRow top, int step_k,
                                            Operand (&rows)[kLanePieces]) {
    for_lane_pieces(top, step_k, [&](int piece, TileRow row, int k) {
      Chunk chunks[kLaneDepth / 8];
#pragma unroll
      for (int chunk = 0; chunk < kLaneDepth / 8; ++chunk) {
        chunks[chunk] = load<Chunk>(WideRows::Tile::address(tile, row, 2 * (k + 8 * chunk)));
      }
      rows[piece] = bit_cast<Operand>(chunks);
    });
  }
};

/// e4m3 activations, and no scales on the weights.
template <class Tiling>
struct FormatDefaults {
  using Activations = E4m3Rows<Tiling>;
  using Scales = TileCopy<LdsTile<0, kChunkBytes, Depth::kDownColumns>, Tiling::kThreads>;
  static constexpr int kScaledDepth = 0;
  static constexpr bool kReadsFragments = false, kScalesByRow = false, kAddsBias = false;

  static GEMMGATE_DEVICE Scales scales(const Problem& /*problem*/, const Work& /*work*/) {
    return Scales(Region{});
  }
  static GEMMGATE_DEVICE int column_ref(const Problem& /*problem*/, int /*n*/) { return 0; }
  static GEMMGATE_DEVICE float column_scale(const Problem& /*problem*/, int /*n*/) { return 1; }
};

/// Weights stored as [N][K].
template <class Tiling, int kBits, int kSpread = bank_spread(kBits)>
struct RowMajorCodes {
  using CodeRows = PackedRows<Tiling, Tiling::kColumns, kBits, kSpread>;
  using Codes = typename CodeRows::Tile;

  static GEMMGATE_DEVICE Region codes(const Problem& problem, int n, int k) {
    const int row_bytes = CodeRows::bytes(problem.k);
    return Region{problem.w, problem.w_pitch(row_bytes), problem.n, row_bytes}.from(
        n, CodeRows::bytes(k));
  }
  static GEMMGATE_DEVICE auto read_codes(const WeightSlab& slab, TileRow column, int k) {
    return CodeRows::read(slab.codes, column, k);
  }
};

/// One Scale for every kGroup weights of a column, stored as [K / kGroup][N].
template <class Tiling, class Scale, int kGroup>
struct GroupScaled : FormatDefaults<Tiling> {
  static constexpr int kScaleBytes = sizeof(Scale);
  using ScaleTile =
      LdsTile<Tiling::kDepth / kGroup, Tiling::kColumns * kScaleBytes, Depth::kDownColumns>;
  using Scales = TileCopy<ScaleTile, Tiling::kThreads>;
  static_assert(Tiling::kDepth % kGroup == 0);

  static GEMMGATE_DEVICE Scales scales(const Problem& problem, const Work& work) {
    return Scales(dense_array(problem.w_scale, problem.k / kGroup, problem.n * kScaleBytes)
                      .from(work.k / kGroup, work.column * kScaleBytes));
  }
  static GEMMGATE_DEVICE Scale stored_scale(const WeightSlab& slab, TileRow column, unsigned k) {
    const uint8_t* group = slab.scales + k / kGroup * ScaleTile::kRowBytes;
    return (reinterpret_cast<const Scale*>(group) + keep_whole(column.first))[column.further];
  }
};

}  // namespace gemmgate::kernels
