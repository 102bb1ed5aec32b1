// MXFP4 weights, decoded to bf16 for activations that are bf16 already.
#pragma once

#include "kernels/formats/mxfp4.hpp"

namespace gemmgate::kernels {

/// Still true MXFP4 for every scale byte. Scaled weights reach from 2^-128 to 6 * 2^127, so a
/// quarter of each is exact in bf16, which reaches from 2^-133 to just below 2^128. Where the
/// matrix instructions would flush the smallest of those, each block's sum is scaled instead.
template <class Tiling>
struct WidenedMxfp4 : Mxfp4<Tiling> {
  using Activations = WideRows<Tiling, Bf16Operand>;
  static constexpr bool kScalesWeights = !kFlushesSubnormals<Bf16Operand>;
  static constexpr int kScaledDepth = kScalesWeights ? 0 : Mxfp4<Tiling>::kScaledDepth;

  static GEMMGATE_DEVICE auto decode(const WeightSlab& slab, TileRow column, int k, int /*ref*/) {
    const float scale = kScalesWeights ? WidenedMxfp4::group_scale(slab, column, k) : 1;
    const auto nibbles = WidenedMxfp4::read_codes(slab, column, k);
    uint32_t pairs[kLaneDepth / 2];
#pragma unroll
    for (int pair = 0; pair < kLaneDepth / 2; ++pair) {
      // The low and the high bytes of 0, 0.125, 0.25, 0.375, 0.5, 0.75, 1 and 1.5.
      const Words<2> low = look_up(nibbles.word[pair / 4], {{0xC0800000U, 0xC0804000U}});
      const Words<2> high = look_up_signed(nibbles.word[pair / 4], {{0x3E3E3E00U, 0x3F3F3F3FU}});
      const Words<2> quarters = interleave(low.word[pair / 2 % 2], high.word[pair / 2 % 2]);
      pairs[pair] = multiply_bf16(quarters.word[pair % 2], scale);
    }
    return bit_cast<Bf16Operand>(pairs);
  }
  static GEMMGATE_DEVICE float column_scale(const Problem& /*problem*/, int /*n*/) { return 4; }
};

}  // namespace gemmgate::kernels
