// wave.hpp for AMD's GPUs, real or emulated. What differs between them is in matrix_amd.hpp and
// e4m3_amd.hpp.
#pragma once

#include "kernels/device/e4m3_amd.hpp"

namespace gemmgate::kernels {

/// Copies pass through registers, which hold one slab, so further LDS stages would stay empty.
constexpr int kMostStages = 2;
constexpr int kMostLdsBytes = 64 * 1024;

GEMMGATE_DEVICE constexpr int sum_owner(int /*element*/) { return 0; }

/// Neighbouring lanes read different rows, so rows must start a chunk apart in the banks.
constexpr int bank_spread(int /*bits*/) { return kChunkBytes; }

GEMMGATE_DEVICE unsigned keep_whole(unsigned offset) { return offset; }

// Numbers.

GEMMGATE_DEVICE float f16_to_float(uint16_t bits) { return bit_cast<_Float16>(bits); }

GEMMGATE_DEVICE uint16_t float_to_f16(float value) {
  return bit_cast<uint16_t>(static_cast<_Float16>(value));
}

/// Rounds to nearest, ties to even. Of these GPUs, only gfx950 has an instruction for it.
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
  return pair_to_e4m3(add(first), add(second));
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

// Operands: one of a lane's pieces.

/// Reads a step of an f16 fragment.
template <class Tile, bool kIsWeights>
GEMMGATE_DEVICE void read_f16(const uint8_t* tile, TileRow top, int k,
                              HalfOperand (&pieces)[kLanePieces]) {
  const TileRow row{top.first + lane_row(0), top.further};
#pragma unroll
  for (int piece = 0; piece < kLanePieces; ++piece) {
    const int byte = 2 * (k + lane_k(piece));
    Chunk chunks[kLaneDepth / 8];
#pragma unroll
    for (int chunk = 0; chunk < kLaneDepth / 8; ++chunk) {
      chunks[chunk] = load<Chunk>(Tile::address(tile, row, byte + chunk * kChunkBytes));
    }
    pieces[piece] = bit_cast<HalfOperand>(chunks);
  }
}

using Nibbles = Words<kLaneDepth / 8>;

/// Each nibble minus a zero point, which comes from biased_zero_point.
GEMMGATE_DEVICE HalfOperand operand_from_u4(Nibbles nibbles, uint32_t zero) {
  uint32_t halves[kLaneDepth / 2];
#pragma unroll
  for (int pair = 0; pair < kLaneDepth / 2; ++pair) {
    const uint32_t twice = __builtin_amdgcn_perm(0, nibbles.word[pair / 4], pair % 4 * 0x01010101U);
    const uint32_t biased = (twice & kNibbleMask) | kNibbleBases;
    halves[pair] = bit_cast<uint32_t>(bit_cast<HalfPair>(biased) - bit_cast<HalfPair>(zero));
  }
  return bit_cast<HalfOperand>(halves);
}

/// Each nibble minus 8. All of -8 to 7 are e4m3 values. It is a template only so that the branch
/// for another GPU need not compile.
template <class Operand = ByteOperand>
GEMMGATE_DEVICE Operand operand_from_int4(Nibbles nibbles) {
  if constexpr (std::is_same_v<Operand, HalfOperand>) {
    return operand_from_u4(nibbles, kNibbleBases | (0x88888888U & kNibbleMask));
  } else {
    const auto to_e4m3 = [](uint32_t low) {
      const uint32_t negative = __builtin_amdgcn_perm(0xB8C0C4C8U, 0xCACCCED0U, low & 0x07070707U);
      const uint32_t positive = __builtin_amdgcn_perm(0x4E4C4A48U, 0x44403800U, low & 0x07070707U);
      const uint32_t is_positive = (low >> 3 & 0x01010101U) * 0xFFU;
      return (positive & is_positive) | (negative & ~is_positive);
    };
    Words<2> codes[kLaneDepth / 8];
#pragma unroll
    for (int word = 0; word < kLaneDepth / 8; ++word) {
      codes[word] = interleave(to_e4m3(nibbles.word[word]), to_e4m3(nibbles.word[word] >> 4));
    }
    return bit_cast<Operand>(codes);  // None is -0 or NaN, so gfx942 takes them as they are.
  }
}

// Products.

/// Has `sums` worked out by this point. Otherwise clang puts off a slab's arithmetic until all of
/// its LDS reads are done, and spills their results.
GEMMGATE_DEVICE void settle([[maybe_unused]] Sums& sums) {
#ifndef __HIP_EMULATOR__
  asm volatile("" : "+v"(sums) : : "memory");
#endif
}

// Copies from memory to LDS. RDNA has no direct path, so a chunk waits in registers between start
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

/// An AMD GPU needs no permission to use all of its LDS.
template <class Kernel>
void allow_lds(Kernel /*kernel*/, int /*bytes*/) {}

}  // namespace gemmgate::kernels
