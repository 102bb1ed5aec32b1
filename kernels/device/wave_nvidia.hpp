// wave.hpp for NVIDIA, sm_80 and later. The weights are mma.sync's first operand.
//
// Hopper runs fp8 mma.sync as conversions and f16 instructions. Here every operand is converted to
// f16 once, exactly, and then serves a whole row or column of the wave's fragments.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include "kernels/device/target.hpp"

namespace gemmgate::kernels {

constexpr int kLanePieces = 2, kPieceRowGap = 8;
constexpr int kLaneDepth = 8;
constexpr int kMostStages = 8;
/// What a block may have on every card from sm_80 on.
constexpr int kMostLdsBytes = 99 * 1024;

GEMMGATE_DEVICE int lane_row(int piece) { return lane_index() / 4 + 8 * piece; }
GEMMGATE_DEVICE int lane_k(int /*piece*/) { return lane_index() % 4 * kLaneDepth; }
GEMMGATE_DEVICE int sum_row(int element) {
  return element / 4 * 8 + lane_index() % 4 * 2 + element % 2;
}
GEMMGATE_DEVICE constexpr int sum_owner(int element) { return element / 2 % 2; }

constexpr int held_fragments(int usual) { return usual; }

/// Four neighbouring lanes read one row, so rows must start that far apart in the banks.
constexpr int bank_spread(int bits) { return 4 * kLaneDepth * bits / 8; }

/// Hides how an offset was made. nvcc would otherwise merge later constants into it with an OR,
/// which an instruction's own offset field cannot absorb.
GEMMGATE_DEVICE unsigned keep_whole(unsigned offset) {
  asm("" : "+r"(offset));
  return offset;
}

// Numbers.

GEMMGATE_DEVICE float f16_to_float(uint16_t bits) { return __half2float(__ushort_as_half(bits)); }
GEMMGATE_DEVICE uint16_t float_to_f16(float value) {
  return __half_as_ushort(__float2half_rn(value));
}
GEMMGATE_DEVICE uint16_t float_to_bf16(float value) {
  return __bfloat16_as_ushort(__float2bfloat16_rn(value));
}

/// Each word's two halves are added in f16, and the two sums are rounded to e4m3 codes.
GEMMGATE_DEVICE uint32_t add_halves_to_e4m3(uint32_t first, uint32_t second) {
  const __half2 sums = __hadd2(bit_cast<__half2>(__byte_perm(first, second, 0x5410)),
                               bit_cast<__half2>(__byte_perm(first, second, 0x7632)));
  return __nv_cvt_halfraw2_to_fp8x2(sums, __NV_SATFINITE, __NV_E4M3);
}

/// One byte for each nibble, whose bits 0 to 2 pick it from `table`.
GEMMGATE_DEVICE Words<2> look_up(uint32_t nibbles, Words<2> table) {
  const uint32_t selectors = nibbles & 0x77777777U;
  Words<2> bytes;
  GEMMGATE_UNROLL
  for (int word = 0; word < 2; ++word) {  // Not __byte_perm, which would mask the selector again.
    asm("prmt.b32 %0, %1, %2, %3;"
        : "=r"(bytes.word[word])
        : "r"(table.word[0]), "r"(table.word[1]), "r"(selectors >> (16 * word)));
  }
  return bytes;
}

/// Bytes of `even` and `odd` in turn.
GEMMGATE_DEVICE Words<2> interleave(uint32_t even, uint32_t odd) {
  return {{__byte_perm(even, odd, 0x5140), __byte_perm(even, odd, 0x7362)}};
}

/// A pair of bf16 times one. The products must be exact.
GEMMGATE_DEVICE uint32_t multiply_bf16(uint32_t pair, float factor) {
  const uint32_t factors = __byte_perm(bit_cast<uint32_t>(factor), 0, 0x3232);
  return bit_cast<uint32_t>(
      __hmul2(bit_cast<__nv_bfloat162>(pair), bit_cast<__nv_bfloat162>(factors)));
}

// Operands: a lane's part of one row, as four pairs of 16-bit numbers.

using Operand = Words<4>;
using ByteOperand = Operand;
using HalfOperand = Operand;
struct Bf16Operand : Words<4> {};

GEMMGATE_DEVICE Operand operand_from_e4m3(Words<2> codes) {
  Operand halves;
  GEMMGATE_UNROLL
  for (int word = 0; word < 2; ++word) {
    uint16_t two_codes[2];  // Split by mov, which the conversion absorbs. A shift would stay.
    asm("mov.b32 {%0, %1}, %2;" : "=h"(two_codes[0]), "=h"(two_codes[1]) : "r"(codes.word[word]));
    GEMMGATE_UNROLL
    for (int half = 0; half < 2; ++half) {
      halves.word[2 * word + half] =
          bit_cast<uint32_t>(__nv_cvt_fp8x2_to_halfraw2(two_codes[half], __NV_E4M3));
    }
  }
  return halves;
}

/// Reads a step of an f16 fragment. Unlike a plain read, ldmatrix leaves the words in the registers
/// that mma.sync wants, and those differ between its two operands.
template <class Tile, bool kIsWeights>
GEMMGATE_DEVICE void read_f16(const uint8_t* tile, TileRow top, int k, Operand (&rows)[2]) {
  // Each eight lanes name the rows of one 8 x 8 matrix.
  const unsigned matrix = lane_index() / 8;
  const unsigned lower = kIsWeights ? matrix % 2 : matrix / 2;
  const unsigned later = kIsWeights ? matrix / 2 : matrix % 2;
  const TileRow row{top.first + lane_index() % 8 + 8 * lower, top.further};
  GEMMGATE_UNROLL
  for (int pair = 0; pair < 4; pair += 2) {
    const uint8_t* from = Tile::address(tile, row, 2 * k + kChunkBytes * (pair + later));
    uint32_t& second = kIsWeights ? rows[1].word[pair] : rows[0].word[pair + 1];
    uint32_t& third = kIsWeights ? rows[0].word[pair + 1] : rows[1].word[pair];
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(rows[0].word[pair]), "=r"(second), "=r"(third), "=r"(rows[1].word[pair + 1])
                 : "r"(static_cast<uint32_t>(__cvta_generic_to_shared(from)))
                 : "memory");
  }
}

/// (bits & mask) | set in one instruction. With two constants, nvcc makes two.
GEMMGATE_DEVICE uint32_t mask_and_set(uint32_t bits, uint32_t mask, uint32_t set) {
  asm("lop3.b32 %0, %0, %1, %2, 0xEA;" : "+r"(bits) : "r"(mask), "r"(set));
  return bits;
}

/// Each nibble minus a zero point, which comes from biased_zero_point.
GEMMGATE_DEVICE Operand operand_from_u4(Words<1> nibbles, uint32_t zero) {
  Operand halves;
  GEMMGATE_UNROLL
  for (int pair = 0; pair < 4; ++pair) {
    const uint32_t twice = __byte_perm(nibbles.word[0], 0, 0x1111 * pair);
    const uint32_t biased = mask_and_set(twice, kNibbleMask, kNibbleBases);
    halves.word[pair] =
        bit_cast<uint32_t>(__hsub2(bit_cast<__half2>(biased), bit_cast<__half2>(zero)));
  }
  return halves;
}

/// Each nibble minus 8.
GEMMGATE_DEVICE Operand operand_from_int4(Words<1> nibbles) {
  return operand_from_u4(nibbles, kNibbleBases | (0x88888888U & kNibbleMask));
}

// Products.

struct Sums {
  float element[8];
  GEMMGATE_DEVICE float& operator[](int index) { return element[index]; }
  GEMMGATE_DEVICE float operator[](int index) const { return element[index]; }
};

/// ptxas weighs the registers itself when it orders instructions.
GEMMGATE_DEVICE void settle(Sums& /*sums*/) {}

#define GEMMGATE_MMA(type)                                                                      \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                                    \
      ".f32 "                                                                                   \
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                         \
      : "+f"(four[0]), "+f"(four[1]), "+f"(four[2]), "+f"(four[3])                              \
      : "r"(weights[0].word[pair]), "r"(weights[1].word[pair]), "r"(weights[0].word[pair + 1]), \
        "r"(weights[1].word[pair + 1]), "r"(activations[half].word[pair]),                      \
        "r"(activations[half].word[pair + 1]))

template <class Row>
GEMMGATE_DEVICE Sums multiply_add(const Row (&activations)[2], const Row (&weights)[2], Sums sums) {
  GEMMGATE_UNROLL
  for (int pair = 0; pair < 4; pair += 2) {
    GEMMGATE_UNROLL
    for (int half = 0; half < 2; ++half) {
      float* four = sums.element + 4 * half;
      if constexpr (std::is_same_v<Row, Bf16Operand>) {
        GEMMGATE_MMA("bf16");
      } else {
        GEMMGATE_MMA("f16");
      }
    }
  }
  return sums;
}
#undef GEMMGATE_MMA

// Copies from memory to LDS, which run on their own until their group is awaited.

class ChunkCopy {
 public:
  /// Does nothing unless `wanted`. Copies zeros, and leaves `from` unread, unless `present`. There
  /// is no branch, so that the compiler can place the copy among matrix instructions.
  GEMMGATE_DEVICE void start(uint8_t* to, const uint8_t* from, bool wanted, bool present) {
    asm volatile(
        "{ .reg .pred wanted; setp.ne.b32 wanted, %3, 0;"
        "  @wanted cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2; }"
        :
        : "r"(static_cast<uint32_t>(__cvta_generic_to_shared(to))), "l"(from),
          "r"(present ? kChunkBytes : 0), "r"(static_cast<int>(wanted))
        : "memory");
  }
  GEMMGATE_DEVICE void finish(uint8_t* /*to*/) const {}
};

GEMMGATE_DEVICE void close_copy_group() { asm volatile("cp.async.commit_group;" ::: "memory"); }

template <int kStillOpen>
GEMMGATE_DEVICE void await_copy_groups() {
  asm volatile("cp.async.wait_group %0;" : : "n"(kStillOpen) : "memory");
}

/// A kernel gets more than 48 KB only on request. If that fails, so does its launch.
template <class Kernel>
void allow_lds(Kernel kernel, int bytes) {
  if (bytes > 48 * 1024) {
    cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
  }
}

}  // namespace gemmgate::kernels
