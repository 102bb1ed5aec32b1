// The matrix instructions of a wave, behind names that are the same on every back end.
//
// Operands. In a step, a lane holds kLaneDepth consecutive k, from lane_k() on, of each of the
// fragment's rows lane_row(0 .. kLaneRows - 1). That is not the k order of either instruction set,
// but both operands share it, so the sum is the same and a row takes one wide read.
//
// Results. Element e of a lane's Sums is the output of activation row sum_row(e) and weight row
// lane_row(sum_owner(e)). So a lane scales exactly the weight rows that it decoded.
#pragma once

#ifdef __CUDACC__
#include "kernels/device/wave_nvidia.hpp"
#else
#include "kernels/device/wave_gfx12.hpp"
#endif

namespace gemmgate::kernels {

constexpr int kLaneSums = kFragment * kFragment / kWaveSize;

/// Calls visit(owned, row, k) for each of this lane's rows of the fragment that starts at `top`.
template <class Visit>
GEMMGATE_DEVICE void for_lane_rows(TileRow top, int k, Visit visit) {
#pragma unroll
  for (int owned = 0; owned < kLaneRows; ++owned) {
    visit(owned, TileRow{top.first + lane_row(0), top.further + 8 * owned}, k + lane_k());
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
