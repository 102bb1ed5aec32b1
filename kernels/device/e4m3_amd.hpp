// How OCP e4m3 codes reach the matrix instructions of each AMD GPU, and how a number becomes one.
// Every way is exact for all 256 codes.
#pragma once

#include "kernels/device/matrix_amd.hpp"

namespace gemmgate::kernels {

using E4m3Codes = Words<kLaneDepth / 4>;

#if defined(__gfx942__)

// Its fp8 is e4m3fnuz, in which a code has half of its OCP value. The codes stay as they are, and
// the sums are multiplied by 4. Halving loses nothing, even for subnormals and the largest codes.
template <>
inline constexpr int kSumFactor<ByteOperand> = 4;

/// Three codes differ. OCP's -0 (0x80) is fnuz's NaN, and becomes 0. OCP's NaNs (0x7F and 0xFF) are
/// numbers in fnuz, and become 0x80.
GEMMGATE_DEVICE ByteOperand operand_from_e4m3(E4m3Codes codes) {
#pragma unroll
  for (uint32_t& word : codes.word) {
    const uint32_t magnitudes = word & 0x7F7F7F7FU;
    const uint32_t signs_unless_zero = word & (magnitudes + 0x7F7F7F7FU) & 0x80808080U;
    const uint32_t one_if_nan = (magnitudes + 0x01010101U) >> 7 & 0x01010101U;
    word = (magnitudes + one_if_nan) | signs_unless_zero;
  }
  return {codes};
}

/// Rounds to nearest. The values must be finite and in range.
GEMMGATE_DEVICE uint32_t pair_to_e4m3(float first, float second) {
  return __builtin_amdgcn_cvt_pk_fp8_f32(first / 2, second / 2, 0, false) & 0xFFFFU;
}

#elif defined(__gfx90a__) || defined(__GFX11__)

// They have no fp8, so the codes become f16. All are normal there, which matters because gfx90a's
// matrix instructions flush subnormals.

/// Takes a code in the high byte of each half. Its seven low bits, placed in an f16, give its
/// magnitude times 2^-8.
GEMMGATE_DEVICE uint32_t e4m3_pair_to_f16(uint32_t codes) {
  const uint32_t magnitudes = codes >> 1 & 0x3F803F80U;
  // Only 0x7F carries into the exponent's top bit, which makes it a NaN.
  const uint32_t top_bit_if_nan = (magnitudes + 0x00800080U) & 0x40004000U;
  const uint32_t small = (codes & 0x80008000U) | top_bit_if_nan | magnitudes;
  return bit_cast<uint32_t>(bit_cast<HalfPair>(small) * HalfPair{256, 256});
}

GEMMGATE_DEVICE ByteOperand operand_from_e4m3(E4m3Codes codes) {
  uint32_t pairs[kLaneDepth / 2];
#pragma unroll
  for (int pair = 0; pair < kLaneDepth / 2; ++pair) {
    const uint32_t bytes = pair % 2 == 0 ? 0x01010000U : 0x03030202U;
    pairs[pair] = e4m3_pair_to_f16(__builtin_amdgcn_perm(0, codes.word[pair / 2], bytes));
  }
  return bit_cast<ByteOperand>(pairs);
}

/// Rounds to nearest. The values must be finite and in range.
GEMMGATE_DEVICE uint32_t pair_to_e4m3(float first, float second) {
  const auto round = [](float value) {
    const uint32_t bits = bit_cast<uint32_t>(value) & 0x7FFFFFFFU;
    const uint32_t normal = ((bits + 0x7FFFFU + (bits >> 20 & 1U)) >> 20) - (120 << 3);
    // The last place of 2^14 is 2^-9, which is the step between subnormals.
    const uint32_t subnormal = bit_cast<uint32_t>(bit_cast<float>(bits) + 0x1p14F) & 0xFU;
    return (bit_cast<float>(bits) < 0x1p-6F ? subnormal : normal) | (value < 0 ? 0x80U : 0U);
  };
  return round(first) | round(second) << 8;
}

#else

GEMMGATE_DEVICE ByteOperand operand_from_e4m3(E4m3Codes codes) { return {codes}; }

/// Rounds to nearest. The values must be finite and in range.
GEMMGATE_DEVICE uint32_t pair_to_e4m3(float first, float second) {
  return __builtin_amdgcn_cvt_pk_fp8_f32(first, second, 0, false) & 0xFFFFU;
}

#endif

}  // namespace gemmgate::kernels
