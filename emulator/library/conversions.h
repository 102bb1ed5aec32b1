// Conversions to and from narrow floating-point formats, and their dot products.
#pragma once

#include <hipemu/minifloat.h>

#include "common.h"
#include "integers.h"

namespace hipemu {

// What the instructions call fp8 and bf8.
#if defined(__gfx942__)
inline constexpr Minifloat kFp8 = kE4m3Fnuz, kBf8 = kE5m2Fnuz;
#else
inline constexpr Minifloat kFp8 = kE4m3, kBf8 = kE5m2;
#endif

/// Codes 2 * `pair` and the next of a word.
HIPEMU_HELPER Floats2 decode_pair(Minifloat format, uint32_t word, uint32_t pair) {
  const uint32_t bits = format.exponent_bits + format.mantissa_bits + 1, mask = (1U << bits) - 1;
  const uint32_t codes = word >> (2 * bits * pair);
  return {decode(format, codes & mask), decode(format, codes >> bits & mask)};
}

/// `old` with that pair replaced. In the hardware's default mode only fp4 saturates, so kernels
/// clamp first.
HIPEMU_HELPER uint32_t encode_pair(Minifloat format, double first, double second, uint32_t old,
                                   uint32_t pair) {
  const uint32_t bits = format.exponent_bits + format.mantissa_bits + 1, shift = 2 * bits * pair;
  const uint32_t codes = encode(format, first, bits == 4) | encode(format, second, bits == 4)
                                                                << bits;
  return (old & ~(((1U << 2 * bits) - 1) << shift)) | codes << shift;
}

#define HIPEMU_BYTE_CONVERSIONS(name, format)                                                     \
  HIPEMU_DEFINE float llvm_amdgcn_cvt_f32_##name(uint32_t word, int byte) {                       \
    return decode(format, word >> (8 * byte) & 0xFF);                                             \
  }                                                                                               \
  HIPEMU_DEFINE Floats2 llvm_amdgcn_cvt_pk_f32_##name(uint32_t word, uint32_t high) {             \
    return decode_pair(format, word, high);                                                       \
  }                                                                                               \
  HIPEMU_DEFINE uint32_t llvm_amdgcn_cvt_pk_##name##_f32(float first, float second, uint32_t old, \
                                                         uint32_t high) {                         \
    return encode_pair(format, first, second, old, high);                                         \
  }                                                                                               \
  HIPEMU_DEFINE float llvm_amdgcn_cvt_scalef32_f32_##name(uint32_t word, float scale, int byte) { \
    return llvm_amdgcn_cvt_f32_##name(word, byte) * power_of(scale);                              \
  }

/// gfx950's scaled conversions read only the exponent field of their scale, as an E8M0 code.
HIPEMU_HELPER float power_of(float scale) {
  return decode_e8m0(__builtin_bit_cast(uint32_t, scale) >> 23 & 0xFF);
}

HIPEMU_BYTE_CONVERSIONS(fp8, kFp8)
HIPEMU_BYTE_CONVERSIONS(bf8, kBf8)

#define HIPEMU_SCALED_CONVERSIONS(name, format)                                                    \
  HIPEMU_DEFINE Floats2 llvm_amdgcn_cvt_scalef32_pk_f32_##name(uint32_t word, float scale,         \
                                                               uint32_t pair) {                    \
    return decode_pair(format, word, pair) * power_of(scale);                                      \
  }                                                                                                \
  HIPEMU_DEFINE Halves2 llvm_amdgcn_cvt_scalef32_pk_f16_##name(uint32_t word, float scale,         \
                                                               uint32_t pair) {                    \
    return __builtin_convertvector(decode_pair(format, word, pair) * power_of(scale), Halves2);    \
  }                                                                                                \
  HIPEMU_DEFINE uint32_t llvm_amdgcn_cvt_scalef32_pk_bf16_##name(uint32_t word, float scale,       \
                                                                 uint32_t pair) {                  \
    const Floats2 values = decode_pair(format, word, pair) * power_of(scale);                      \
    return to_bf16(values[0]) | to_bf16(values[1]) << 16;                                          \
  }                                                                                                \
  HIPEMU_DEFINE uint32_t llvm_amdgcn_cvt_scalef32_pk_##name##_f32(                                 \
      uint32_t old, float first, float second, float scale, uint32_t pair) {                       \
    const double divisor = power_of(scale);                                                        \
    return encode_pair(format, first / divisor, second / divisor, old, pair);                      \
  }                                                                                                \
  HIPEMU_DEFINE uint32_t llvm_amdgcn_cvt_scalef32_pk_##name##_f16(uint32_t old, Halves2 values,    \
                                                                  float scale, uint32_t pair) {    \
    return llvm_amdgcn_cvt_scalef32_pk_##name##_f32(old, values[0], values[1], scale, pair);       \
  }                                                                                                \
  HIPEMU_DEFINE uint32_t llvm_amdgcn_cvt_scalef32_pk_##name##_bf16(uint32_t old, uint32_t codes,   \
                                                                   float scale, uint32_t pair) {   \
    return llvm_amdgcn_cvt_scalef32_pk_##name##_f32(old, from_bf16(codes), from_bf16(codes >> 16), \
                                                    scale, pair);                                  \
  }
HIPEMU_SCALED_CONVERSIONS(fp8, kFp8)
HIPEMU_SCALED_CONVERSIONS(bf8, kBf8)
HIPEMU_SCALED_CONVERSIONS(fp4, kE2m1)

HIPEMU_DEFINE uint32_t __ocml_cvtrtz_f16_f32(float value) {
  return encode(kBinary16, value, false, Rounding::kTowardZero);
}
HIPEMU_DEFINE uint32_t __ocml_cvtrtp_f16_f32(float value) {
  return encode(kBinary16, value, false, Rounding::kUp);
}
HIPEMU_DEFINE uint32_t __ocml_cvtrtn_f16_f32(float value) {
  return encode(kBinary16, value, false, Rounding::kDown);
}

HIPEMU_DEFINE uint32_t llvm_amdgcn_cvt_pkrtz(float first, float second) {
  return __ocml_cvtrtz_f16_f32(first) | __ocml_cvtrtz_f16_f32(second) << 16;
}

HIPEMU_DEFINE uint32_t llvm_amdgcn_cvt_pk_u8_f32(float value, uint32_t byte, uint32_t old) {
  const auto code =
      static_cast<uint32_t>(__builtin_rintf(__builtin_fminf(__builtin_fmaxf(value, 0), 255)));
  const uint32_t shift = byte % 4 * 8;
  return (old & ~(0xFFU << shift)) | code << shift;
}

/// A signed 4-bit integer, in sixteenths.
HIPEMU_DEFINE float llvm_amdgcn_cvt_off_f32_i4(uint32_t word) {
  return llvm_amdgcn_sbfe_i32(word, 0, 4) / 16.0F;
}

// AMD does not say how a dot product rounds. These round once.
HIPEMU_HELPER float pair_dot(Floats2 left, Floats2 right, float sum, bool clamp) {
  const auto total =
      static_cast<float>(double{left[0]} * right[0] + double{left[1]} * right[1] + sum);
  return clamp ? __builtin_fminf(__builtin_fmaxf(total, 0), 1) : total;
}

HIPEMU_DEFINE float llvm_amdgcn_fdot2(Halves2 left, Halves2 right, float sum, bool clamp) {
  return pair_dot(__builtin_convertvector(left, Floats2), __builtin_convertvector(right, Floats2),
                  sum, clamp);
}
HIPEMU_DEFINE float __ockl_fdot2(Halves2 left, Halves2 right, float sum, bool clamp) {
  return llvm_amdgcn_fdot2(left, right, sum, clamp);
}
HIPEMU_DEFINE float llvm_amdgcn_fdot2_f32_bf16(uint32_t left, uint32_t right, float sum,
                                               bool clamp) {
  return pair_dot(Floats2{from_bf16(left), from_bf16(left >> 16)},
                  Floats2{from_bf16(right), from_bf16(right >> 16)}, sum, clamp);
}
HIPEMU_DEFINE float llvm_amdgcn_fdot2c_f32_bf16(uint32_t left, uint32_t right, float sum,
                                                bool clamp) {
  return llvm_amdgcn_fdot2_f32_bf16(left, right, sum, clamp);
}

#define HIPEMU_DOT4(types, left_format, right_format)                                              \
  HIPEMU_DEFINE float llvm_amdgcn_dot4_f32_##types(uint32_t left, uint32_t right, float sum) {     \
    double total = sum;                                                                            \
    for (int shift = 0; shift < 32; shift += 8) {                                                  \
      total +=                                                                                     \
          decode(left_format, left >> shift & 0xFF) * decode(right_format, right >> shift & 0xFF); \
    }                                                                                              \
    return static_cast<float>(total);                                                              \
  }
HIPEMU_DOT4(fp8_fp8, kFp8, kFp8)
HIPEMU_DOT4(fp8_bf8, kFp8, kBf8)
HIPEMU_DOT4(bf8_fp8, kBf8, kFp8)
HIPEMU_DOT4(bf8_bf8, kBf8, kBf8)

}  // namespace hipemu
