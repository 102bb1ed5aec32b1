// The lane maps and matrix instructions of RDNA4 (gfx1200, gfx1201): WMMA, with fp8.
#pragma once

#include "kernels/device/target.hpp"

namespace gemmgate::kernels {

constexpr int kLanePieces = 1, kPieceRowGap = 0;
constexpr int kLaneDepth = 16;

GEMMGATE_DEVICE int lane_row(int /*piece*/) { return lane_index() % 16; }
GEMMGATE_DEVICE int lane_k(int /*piece*/) { return lane_index() / 16 * kLaneDepth; }
GEMMGATE_DEVICE int sum_row(int element) { return lane_index() / 16 * 8 + element; }

constexpr int held_fragments(int usual) { return usual; }

struct ByteOperand {
  Words<4> codes;
};
struct HalfOperand {
  Chunk front, back;
};
struct Bf16Operand {
  Chunk front, back;
};

using Sums = float __attribute__((ext_vector_type(8)));

GEMMGATE_DEVICE Sums multiply_add(const ByteOperand (&activations)[1],
                                  const ByteOperand (&weights)[1], Sums sums) {
  using Codes = int __attribute__((ext_vector_type(2)));
  struct Pair {
    Codes front, back;
  };
  const auto left = bit_cast<Pair>(activations[0]);
  const auto right = bit_cast<Pair>(weights[0]);
  sums = __builtin_amdgcn_wmma_f32_16x16x16_fp8_fp8_w32_gfx12(left.front, right.front, sums);
  return __builtin_amdgcn_wmma_f32_16x16x16_fp8_fp8_w32_gfx12(left.back, right.back, sums);
}

GEMMGATE_DEVICE Sums multiply_add(const HalfOperand (&activations)[1],
                                  const HalfOperand (&weights)[1], Sums sums) {
  using Halves = _Float16 __attribute__((ext_vector_type(8)));
  sums = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(bit_cast<Halves>(activations[0].front),
                                                          bit_cast<Halves>(weights[0].front), sums);
  return __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(bit_cast<Halves>(activations[0].back),
                                                          bit_cast<Halves>(weights[0].back), sums);
}

GEMMGATE_DEVICE Sums multiply_add(const Bf16Operand (&activations)[1],
                                  const Bf16Operand (&weights)[1], Sums sums) {
  using Bits = short __attribute__((ext_vector_type(8)));
  sums = __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12(bit_cast<Bits>(activations[0].front),
                                                           bit_cast<Bits>(weights[0].front), sums);
  return __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12(bit_cast<Bits>(activations[0].back),
                                                           bit_cast<Bits>(weights[0].back), sums);
}

}  // namespace gemmgate::kernels
