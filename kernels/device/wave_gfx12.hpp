// wave.hpp for AMD gfx12, and for the emulator. The weights are WMMA's second operand.
#pragma once

#include "kernels/device/target.hpp"

namespace gemmgate::kernels {

constexpr int kLaneRows = 1;
constexpr int kLaneDepth = 16;
/// Copies pass through registers, which hold one slab, so further LDS stages would stay empty.
constexpr int kMostStages = 2;
constexpr int kMostLdsBytes = 64 * 1024;

GEMMGATE_DEVICE int lane_row(int /*owned*/) { return lane_index() % 16; }
GEMMGATE_DEVICE int lane_k() { return lane_index() / 16 * kLaneDepth; }
GEMMGATE_DEVICE int sum_row(int element) { return lane_index() / 16 * 8 + element; }
GEMMGATE_DEVICE constexpr int sum_owner(int /*element*/) { return 0; }

/// Neighbouring lanes read different rows, so rows must start a chunk apart in the banks.
constexpr int bank_spread(int /*bits*/) { return kChunkBytes; }

GEMMGATE_DEVICE unsigned keep_whole(unsigned offset) { return offset; }

// Numbers.

GEMMGATE_DEVICE float f16_to_float(uint16_t bits) {
  // On the emulator the conversion is a call. A normal number only needs its exponent moved.
  const uint32_t magnitude = bits & 0x7FFFU;
  if (kEmulated && magnitude - 0x400U < 0x7800U) {
    return bit_cast<float>((bits & 0x8000U) << 16 | ((magnitude << 13) + 0x38000000U));
  }
  return bit_cast<_Float16>(bits);
}

GEMMGATE_DEVICE uint16_t float_to_f16(float value) {
  return bit_cast<uint16_t>(static_cast<_Float16>(value));
}

/// Rounds to nearest, ties to even. gfx12 has no instruction for it.
GEMMGATE_DEVICE uint16_t float_to_bf16(float value) {
  const auto bits = bit_cast<uint32_t>(value);
  const bool is_nan = (bits & 0x7FFFFFFFU) > 0x7F800000U;
  return static_cast<uint16_t>(is_nan ? 0x7FC0U : (bits + 0x7FFFU + ((bits >> 16) & 1U)) >> 16);
}

/// Each word's two halves are added in f16, and the two sums are rounded to e4m3 codes.
GEMMGATE_DEVICE uint32_t add_halves_to_e4m3(uint32_t first, uint32_t second) {
  const auto add = [](uint32_t halves) {
    return f16_to_float(float_to_f16(f16_to_float(halves & 0xFFFFU) + f16_to_float(halves >> 16)));
  };
  return __builtin_amdgcn_cvt_pk_fp8_f32(add(first), add(second), 0, false) & 0xFFFFU;
}

/// Bytes of `even` and `odd` in turn.
GEMMGATE_DEVICE Words<2> interleave(uint32_t even, uint32_t odd) {
  return {{__builtin_amdgcn_perm(odd, even, 0x05010400U),
           __builtin_amdgcn_perm(odd, even, 0x07030602U)}};
}

/// One byte for each nibble, whose bits 0 to 2 pick it from `table`.
GEMMGATE_DEVICE Words<2> look_up(uint32_t nibbles, Words<2> table) {
  return interleave(
      __builtin_amdgcn_perm(table.word[1], table.word[0], nibbles & 0x07070707U),
      __builtin_amdgcn_perm(table.word[1], table.word[0], nibbles >> 4 & 0x07070707U));
}

/// A pair of bf16 times one. The products must be exact.
GEMMGATE_DEVICE uint32_t multiply_bf16(uint32_t pair, float factor) {
  const float low = bit_cast<float>(pair << 16) * factor;
  const float high = bit_cast<float>(pair & 0xFFFF0000U) * factor;
  return bit_cast<uint32_t>(low) >> 16 | (bit_cast<uint32_t>(high) & 0xFFFF0000U);
}

// Operands: a lane's part of one row.

struct ByteOperand {
  Words<4> codes;
};
struct HalfOperand {
  Chunk front, back;
};
struct Bf16Operand {
  Chunk front, back;
};

GEMMGATE_DEVICE ByteOperand operand_from_e4m3(Words<4> codes) { return {codes}; }

/// Reads a step of an f16 fragment.
template <class Tile, bool kIsWeights>
GEMMGATE_DEVICE void read_f16(const uint8_t* tile, TileRow top, int k, HalfOperand (&rows)[1]) {
  const TileRow row{top.first + lane_row(0), top.further};
  const int byte = 2 * (k + lane_k());
  rows[0] = {load<Chunk>(Tile::address(tile, row, byte)),
             load<Chunk>(Tile::address(tile, row, byte + kChunkBytes))};
}

/// Each nibble minus 8. All of -8 to 7 are e4m3 values.
GEMMGATE_DEVICE ByteOperand operand_from_int4(Words<2> nibbles) {
  const auto to_e4m3 = [](uint32_t low) {
    const uint32_t negative = __builtin_amdgcn_perm(0xB8C0C4C8U, 0xCACCCED0U, low & 0x07070707U);
    const uint32_t positive = __builtin_amdgcn_perm(0x4E4C4A48U, 0x44403800U, low & 0x07070707U);
    const uint32_t is_positive = (low >> 3 & 0x01010101U) * 0xFFU;
    return (positive & is_positive) | (negative & ~is_positive);
  };
  const Words<2> front = interleave(to_e4m3(nibbles.word[0]), to_e4m3(nibbles.word[0] >> 4));
  const Words<2> back = interleave(to_e4m3(nibbles.word[1]), to_e4m3(nibbles.word[1] >> 4));
  return {{{front.word[0], front.word[1], back.word[0], back.word[1]}}};
}

/// Each nibble minus a zero point, which comes from biased_zero_point.
GEMMGATE_DEVICE HalfOperand operand_from_u4(Words<2> nibbles, uint32_t zero) {
  using Pair = _Float16 __attribute__((ext_vector_type(2)));
  uint32_t halves[8];
#pragma unroll
  for (int pair = 0; pair < 8; ++pair) {
    const uint32_t twice = __builtin_amdgcn_perm(0, nibbles.word[pair / 4], pair % 4 * 0x01010101U);
    const uint32_t biased = (twice & kNibbleMask) | kNibbleBases;
    halves[pair] = bit_cast<uint32_t>(bit_cast<Pair>(biased) - bit_cast<Pair>(zero));
  }
  return bit_cast<HalfOperand>(halves);
}

// Products.

using Sums = float __attribute__((ext_vector_type(8)));

/// Has `sums` worked out by this point. Otherwise clang puts off a slab's arithmetic until all of
/// its LDS reads are done, and spills their results.
GEMMGATE_DEVICE void settle([[maybe_unused]] Sums& sums) {
#ifndef __HIP_EMULATOR__
  asm volatile("" : "+v"(sums) : : "memory");
#endif
}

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

// Copies from memory to LDS. gfx12 has no direct path: a chunk waits in registers between start
// and finish, so that the load is in flight while the wave multiplies.

class ChunkCopy {
 public:
  /// Copies zeros, and leaves `from` unread, unless `wanted` and `present`.
  GEMMGATE_DEVICE void start(uint8_t* /*to*/, const uint8_t* from, bool wanted, bool present) {
    held_ = wanted && present ? load<Held>(from) : Held{};
  }
  GEMMGATE_DEVICE void finish(uint8_t* to) const { store(to, held_); }

 private:
  using Held = uint32_t __attribute__((ext_vector_type(4)));
  Held held_;
};

GEMMGATE_DEVICE void close_copy_group() {}
template <int kStillOpen>
GEMMGATE_DEVICE void await_copy_groups() {}

/// gfx12 needs no permission to use all of its LDS.
template <class Kernel>
void allow_lds(Kernel /*kernel*/, int /*bytes*/) {}

}  // namespace gemmgate::kernels
