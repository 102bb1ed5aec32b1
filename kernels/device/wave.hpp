// The matrix instructions of a wave, behind names that are the same on every back end.
//
// Operands. In a step, a lane holds kLanePieces pieces of a fragment. Piece p is kLaneDepth
// consecutive k, from lane_k(p) on, of row lane_row(p) = lane_row(0) + p * kPieceRowGap. That is
// not every instruction's own order of k, but both operands share it, so the sum is the same and a
// piece takes one wide read.
//
// Results. Element e of a lane's Sums is the output of activation row sum_row(e) and weight row
// lane_row(sum_owner(e)). So a lane scales exactly the weight rows that it decoded.
//
// Registers. held_fragments(n) is how many fragments a wave can hold where RDNA4's can hold n.
#pragma once

#ifdef __CUDACC__
#include "kernels/device/wave_nvidia.hpp"
#else
#include "kernels/device/wave_amd.hpp"
#endif

namespace gemmgate::kernels {

constexpr int kLaneSums = kFragment * kFragment / kWaveSize;

/// Calls visit(piece, row, k) for each of this lane's pieces of the fragment that starts at `top`.
template <class Visit>
GEMMGATE_DEVICE void for_lane_pieces(TileRow top, int k, Visit visit) {
#pragma unroll
  for (int piece = 0; piece < kLanePieces; ++piece) {
    visit(piece, TileRow{top.first + lane_row(0), top.further + kPieceRowGap * piece},
          k + lane_k(piece));
  }
}

/// Turns what multiply_add has summed into the sums of the operands' true products.
template <class Operand>
GEMMGATE_DEVICE void apply_sum_factor([[maybe_unused]] Sums& sums) {
  if constexpr (kSumFactor<Operand> != 1) {
#pragma unroll
    for (int element = 0; element < kLaneSums; ++element) sums[element] *= kSumFactor<Operand>;
  }
}

/// kNibbleBases plus a zero point, for operand_from_u4. Exact from -1024 to 1024.
GEMMGATE_DEVICE uint32_t biased_zero_point(int zero) {
  const auto value = static_cast<float>(zero);
  return float_to_f16(1024 + value) | uint32_t{float_to_f16(64 + value)} << 16;
}

/// Like look_up, and bit 3 of each nibble becomes bit 7 of its byte.
GEMMGATE_DEVICE Words<2> look_up_signed(uint32_t nibbles, Words<2> magnitudes) {
  const Words<2> bytes = look_up(nibbles, magnitudes);
  const Words<2> signs = interleave(nibbles << 4, nibbles);
  return {{bytes.word[0] | (signs.word[0] & 0x80808080U),
           bytes.word[1] | (signs.word[1] & 0x80808080U)}};
}

}  // namespace gemmgate::kernels
