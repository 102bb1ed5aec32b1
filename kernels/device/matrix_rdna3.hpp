// The lane maps and matrix instructions of RDNA3 (gfx11): WMMA, without fp8.
//
// An instruction wants all of its 16 k in each lane, so the two halves of a wave hold the same
// operands. A step is two instructions, and a lane has one piece of its row for each.
#pragma once

#include "kernels/device/target.hpp"

namespace gemmgate::kernels {

constexpr int kLanePieces = 2, kPieceRowGap = 0;
constexpr int kLaneDepth = 16;

GEMMGATE_DEVICE int lane_row(int /*piece*/) { return lane_index() % 16; }
GEMMGATE_DEVICE int lane_k(int piece) { return piece * kLaneDepth; }
GEMMGATE_DEVICE int sum_row(int element) { return 2 * element + lane_index() / 16; }

/// A step of a fragment takes 16 registers, where RDNA4's fp8 takes 4.
constexpr int held_fragments(int usual) { return usual / 4; }

struct HalfOperand {
  Chunk front, back;
};
struct Bf16Operand {
  Chunk front, back;
};
using ByteOperand = HalfOperand;

template <>
inline constexpr bool kFlushesSubnormals<Bf16Operand> = true;

using Sums = float __attribute__((ext_vector_type(8)));

GEMMGATE_DEVICE Sums multiply_add(const HalfOperand (&activations)[2],
                                  const HalfOperand (&weights)[2], Sums sums) {
  using Halves = _Float16 __attribute__((ext_vector_type(16)));
#pragma unroll
  for (int piece = 0; piece < kLanePieces; ++piece) {
    sums = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(bit_cast<Halves>(activations[piece]),
                                                      bit_cast<Halves>(weights[piece]), sums);
  }
  return sums;
}

GEMMGATE_DEVICE Sums multiply_add(const Bf16Operand (&activations)[2],
                                  const Bf16Operand (&weights)[2], Sums sums) {
  using Bits = short __attribute__((ext_vector_type(16)));
#pragma unroll
  for (int piece = 0; piece < kLanePieces; ++piece) {
    sums = __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32(bit_cast<Bits>(activations[piece]),
                                                       bit_cast<Bits>(weights[piece]), sums);
  }
  return sums;
}

}  // namespace gemmgate::kernels
