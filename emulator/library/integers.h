// Bit fields, byte permutes and integer dot products.
#pragma once

#include "common.h"

namespace hipemu {

HIPEMU_HELPER uint32_t selected_byte(uint64_t bytes, uint32_t selector) {
  if (selector < 8) return bytes >> (8 * selector) & 0xFF;
  if (selector < 12) return (bytes >> (16 * (selector - 8) + 15) & 1) * 0xFF;
  return selector == 12 ? 0 : 0xFF;
}

HIPEMU_DEFINE uint32_t llvm_amdgcn_perm(uint32_t high, uint32_t low, uint32_t selectors) {
  const uint64_t bytes = uint64_t{high} << 32 | low;
  return selected_byte(bytes, selectors & 0xFF) | selected_byte(bytes, selectors >> 8 & 0xFF) << 8 |
         selected_byte(bytes, selectors >> 16 & 0xFF) << 16 |
         selected_byte(bytes, selectors >> 24) << 24;
}

HIPEMU_HELPER uint32_t align_bits(uint32_t high, uint32_t low, uint32_t shift) {
  return (uint64_t{high} << 32 | low) >> (shift & 31);
}
HIPEMU_DEFINE uint32_t llvm_amdgcn_alignbyte(uint32_t high, uint32_t low, uint32_t bytes) {
  return align_bits(high, low, bytes * 8);
}

HIPEMU_DEFINE uint32_t llvm_amdgcn_ubfe_i32(uint32_t word, uint32_t offset, uint32_t width) {
  return word >> (offset & 31) & ((1U << (width & 31)) - 1);
}
HIPEMU_DEFINE int llvm_amdgcn_sbfe_i32(uint32_t word, uint32_t offset, uint32_t width) {
  if ((width & 31) == 0) return 0;
  const uint32_t unused = 32 - (width & 31);
  const uint32_t field = static_cast<int>(word) >> (offset & 31);
  return static_cast<int>(field << unused) >> unused;
}

HIPEMU_DEFINE uint32_t __ockl_mul24_u32(uint32_t left, uint32_t right) {
  return (left & 0xFFFFFF) * (right & 0xFFFFFF);
}
HIPEMU_DEFINE uint32_t __ockl_mul24_i32(uint32_t left, uint32_t right) {
  return int64_t{llvm_amdgcn_sbfe_i32(left, 0, 24)} * llvm_amdgcn_sbfe_i32(right, 0, 24);
}
HIPEMU_DEFINE uint32_t __ockl_mul_hi_u32(uint32_t left, uint32_t right) {
  return uint64_t{left} * right >> 32;
}
HIPEMU_DEFINE int __ockl_mul_hi_i32(int left, int right) { return int64_t{left} * right >> 32; }
HIPEMU_DEFINE uint32_t __ockl_clz_u32(uint32_t bits) {
  return bits == 0 ? 32 : __builtin_clz(bits);
}
HIPEMU_DEFINE uint64_t __ockl_clz_u64(uint64_t bits) {
  return bits == 0 ? 64 : __builtin_clzll(bits);
}
HIPEMU_DEFINE uint32_t __ockl_sadd_u32(uint32_t left, uint32_t right, uint32_t sum) {
  return sum + (left > right ? left - right : right - left);
}

/// Element `index` of a word of `bits`-bit integers.
HIPEMU_HELPER int64_t packed(uint32_t word, int bits, int index, bool is_signed) {
  return is_signed ? int64_t{llvm_amdgcn_sbfe_i32(word, bits * index, bits)}
                   : llvm_amdgcn_ubfe_i32(word, bits * index, bits);
}

template <int kBits, class Sum>
HIPEMU_HELPER Sum integer_dot(bool left_signed, uint32_t left, bool right_signed, uint32_t right,
                              Sum sum, bool saturate) {
  int64_t total = sum;
  for (int i = 0; i < 32 / kBits; ++i) {
    total += packed(left, kBits, i, left_signed) * packed(right, kBits, i, right_signed);
  }
  if (!saturate || total == static_cast<Sum>(total)) return static_cast<Sum>(total);
  if (Sum(-1) > 0) return static_cast<Sum>(UINT32_MAX);
  return total < 0 ? INT32_MIN : INT32_MAX;
}

#define HIPEMU_INTEGER_DOT(prefix, count)                                                         \
  HIPEMU_DEFINE int prefix##_sdot##count(uint32_t left, uint32_t right, int sum, bool saturate) { \
    return integer_dot<32 / (count)>(true, left, true, right, sum, saturate);                     \
  }                                                                                               \
  HIPEMU_DEFINE uint32_t prefix##_udot##count(uint32_t left, uint32_t right, uint32_t sum,        \
                                              bool saturate) {                                    \
    return integer_dot<32 / (count)>(false, left, false, right, sum, saturate);                   \
  }
HIPEMU_INTEGER_DOT(llvm_amdgcn, 2)
HIPEMU_INTEGER_DOT(llvm_amdgcn, 4)
HIPEMU_INTEGER_DOT(llvm_amdgcn, 8)
HIPEMU_INTEGER_DOT(__ockl, 2)
HIPEMU_INTEGER_DOT(__ockl, 4)
HIPEMU_INTEGER_DOT(__ockl, 8)

HIPEMU_DEFINE int llvm_amdgcn_sudot4(bool left_signed, uint32_t left, bool right_signed,
                                     uint32_t right, int sum, bool saturate) {
  return integer_dot<8>(left_signed, left, right_signed, right, sum, saturate);
}
HIPEMU_DEFINE int llvm_amdgcn_sudot8(bool left_signed, uint32_t left, bool right_signed,
                                     uint32_t right, int sum, bool saturate) {
  return integer_dot<4>(left_signed, left, right_signed, right, sum, saturate);
}

}  // namespace hipemu
