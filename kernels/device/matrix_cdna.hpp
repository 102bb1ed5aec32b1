// The lane maps and matrix instructions of CDNA (gfx90a, gfx942, gfx950): MFMA, in waves of 64.
#pragma once

#include "kernels/device/target.hpp"

namespace gemmgate::kernels {

constexpr int kLanePieces = 1, kPieceRowGap = 0;
constexpr int kLaneDepth = 8;

GEMMGATE_DEVICE int lane_row(int /*piece*/) { return lane_index() % 16; }
GEMMGATE_DEVICE int lane_k(int /*piece*/) { return lane_index() / 16 * kLaneDepth; }
GEMMGATE_DEVICE int sum_row(int element) { return lane_index() / 16 * 4 + element; }

/// Twice the lanes share a fragment.
constexpr int held_fragments(int usual) { return 2 * usual; }

struct HalfOperand {
  Words<2> front, back;
};
struct Bf16Operand {
  Words<2> front, back;
};

using Sums = float __attribute__((ext_vector_type(4)));

#if defined(__gfx90a__)

using ByteOperand = HalfOperand;

template <>
inline constexpr bool kFlushesSubnormals<HalfOperand> = true;
template <>
inline constexpr bool kFlushesSubnormals<Bf16Operand> = true;

#else

struct ByteOperand {
  Words<2> codes;
};

GEMMGATE_DEVICE Sums multiply_add(const ByteOperand (&activations)[1],
                                  const ByteOperand (&weights)[1], Sums sums) {
  return __builtin_amdgcn_mfma_f32_16x16x32_fp8_fp8(bit_cast<int64_t>(activations[0]),
                                                    bit_cast<int64_t>(weights[0]), sums, 0, 0, 0);
}

#endif

#if defined(__gfx950__)

GEMMGATE_DEVICE Sums multiply_add(const HalfOperand (&activations)[1],
                                  const HalfOperand (&weights)[1], Sums sums) {
  using Halves = _Float16 __attribute__((ext_vector_type(8)));
  return __builtin_amdgcn_mfma_f32_16x16x32_f16(bit_cast<Halves>(activations[0]),
                                                bit_cast<Halves>(weights[0]), sums, 0, 0, 0);
}

GEMMGATE_DEVICE Sums multiply_add(const Bf16Operand (&activations)[1],
                                  const Bf16Operand (&weights)[1], Sums sums) {
  using Numbers = __bf16 __attribute__((ext_vector_type(8)));
  return __builtin_amdgcn_mfma_f32_16x16x32_bf16(bit_cast<Numbers>(activations[0]),
                                                 bit_cast<Numbers>(weights[0]), sums, 0, 0, 0);
}

#else

GEMMGATE_DEVICE Sums multiply_add(const HalfOperand (&activations)[1],
                                  const HalfOperand (&weights)[1], Sums sums) {
  using Halves = _Float16 __attribute__((ext_vector_type(4)));
  sums = __builtin_amdgcn_mfma_f32_16x16x16f16(bit_cast<Halves>(activations[0].front),
                                               bit_cast<Halves>(weights[0].front), sums, 0, 0, 0);
  return __builtin_amdgcn_mfma_f32_16x16x16f16(bit_cast<Halves>(activations[0].back),
                                               bit_cast<Halves>(weights[0].back), sums, 0, 0, 0);
}

GEMMGATE_DEVICE Sums multiply_add(const Bf16Operand (&activations)[1],
                                  const Bf16Operand (&weights)[1], Sums sums) {
  using Bits = short __attribute__((ext_vector_type(4)));
  sums = __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(bit_cast<Bits>(activations[0].front),
                                                   bit_cast<Bits>(weights[0].front), sums, 0, 0, 0);
  return __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(bit_cast<Bits>(activations[0].back),
                                                   bit_cast<Bits>(weights[0].back), sums, 0, 0, 0);
}

#endif

}  // namespace gemmgate::kernels
