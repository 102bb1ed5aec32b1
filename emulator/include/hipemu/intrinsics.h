// HIP's integer intrinsics, bit casts and conversions.
#pragma once

#include <hipemu/common.h>

#include <cstdint>
#include <limits>

HIPEMU_INLINE unsigned __popc(unsigned bits) { return __builtin_popcount(bits); }
HIPEMU_INLINE unsigned __popcll(unsigned long long bits) { return __builtin_popcountll(bits); }
HIPEMU_INLINE int __clz(int bits) { return bits == 0 ? 32 : __builtin_clz(bits); }
HIPEMU_INLINE int __clzll(long long bits) { return bits == 0 ? 64 : __builtin_clzll(bits); }
HIPEMU_INLINE unsigned __ffs(int bits) { return __builtin_ffs(bits); }
HIPEMU_INLINE unsigned __ffsll(long long bits) { return __builtin_ffsll(bits); }
HIPEMU_INLINE unsigned __brev(unsigned bits) { return __builtin_bitreverse32(bits); }
HIPEMU_INLINE unsigned long long __brevll(unsigned long long bits) {
  return __builtin_bitreverse64(bits);
}

HIPEMU_INLINE unsigned __umul24(unsigned left, unsigned right) {
  return (left & 0xFFFFFF) * (right & 0xFFFFFF);
}
HIPEMU_INLINE int __mul24(int left, int right) {
  return static_cast<int>(__builtin_amdgcn_sbfe(left, 0, 24) * __builtin_amdgcn_sbfe(right, 0, 24));
}
HIPEMU_INLINE unsigned __umulhi(unsigned left, unsigned right) {
  return std::uint64_t{left} * right >> 32;
}
HIPEMU_INLINE int __mulhi(int left, int right) { return std::int64_t{left} * right >> 32; }
HIPEMU_INLINE unsigned long long __umul64hi(unsigned long long left, unsigned long long right) {
  return __uint128_t{left} * right >> 64;
}
HIPEMU_INLINE long long __mul64hi(long long left, long long right) {
  return __int128_t{left} * right >> 64;
}
HIPEMU_INLINE int __hadd(int left, int right) { return (std::int64_t{left} + right) >> 1; }
HIPEMU_INLINE int __rhadd(int left, int right) { return (std::int64_t{left} + right + 1) >> 1; }
HIPEMU_INLINE unsigned __usad(unsigned left, unsigned right, unsigned sum) {
  return sum + (left > right ? left - right : right - left);
}
HIPEMU_INLINE unsigned __sad(int left, int right, unsigned sum) {
  return __usad(left ^ 0x80000000, right ^ 0x80000000, sum);
}

HIPEMU_INLINE unsigned __byte_perm(unsigned low, unsigned high, unsigned nibbles) {
  return __builtin_amdgcn_perm(
      high, low,
      (nibbles & 7) | (nibbles & 0x70) << 4 | (nibbles & 0x700) << 8 | (nibbles & 0x7000) << 12);
}
HIPEMU_INLINE unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return (std::uint64_t{high} << 32 | low) >> (shift & 31);
}
HIPEMU_INLINE unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
  return (std::uint64_t{high} << 32 | low) << (shift & 31) >> 32;
}
HIPEMU_INLINE unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned shift) {
  return shift >= 32 ? high : __funnelshift_r(low, high, shift);
}
HIPEMU_INLINE unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned shift) {
  return shift >= 32 ? low : __funnelshift_l(low, high, shift);
}
HIPEMU_INLINE unsigned __bitextract_u32(unsigned word, unsigned offset, unsigned width) {
  return __builtin_amdgcn_ubfe(word, offset, width);
}

#define HIPEMU_BIT_CAST(name, From, To) \
  HIPEMU_INLINE To name(From value) { return __builtin_bit_cast(To, value); }
HIPEMU_BIT_CAST(__float_as_int, float, int)
HIPEMU_BIT_CAST(__float_as_uint, float, unsigned)
HIPEMU_BIT_CAST(__int_as_float, int, float)
HIPEMU_BIT_CAST(__uint_as_float, unsigned, float)
HIPEMU_BIT_CAST(__double_as_longlong, double, long long)
HIPEMU_BIT_CAST(__longlong_as_double, long long, double)
#undef HIPEMU_BIT_CAST

namespace hipemu {

/// A GPU's conversions saturate, and give zero for NaN.
template <class Integer>
HIPEMU_INLINE Integer saturate(double whole) {
  using Limits = std::numeric_limits<Integer>;
  if (__builtin_isnan(whole)) return 0;
  if (whole <= static_cast<double>((Limits::min)())) return (Limits::min)();
  if (whole >= static_cast<double>((Limits::max)())) return (Limits::max)();
  return static_cast<Integer>(whole);
}

}  // namespace hipemu

#define HIPEMU_ROUND_TO(name, From, To, mode, round) \
  HIPEMU_INLINE To name##_##mode(From value) { return hipemu::saturate<To>(round((double)value)); }
#define HIPEMU_TO_INTEGER(name, From, To)              \
  HIPEMU_ROUND_TO(name, From, To, rn, __builtin_rint)  \
  HIPEMU_ROUND_TO(name, From, To, rz, __builtin_trunc) \
  HIPEMU_ROUND_TO(name, From, To, ru, __builtin_ceil)  \
  HIPEMU_ROUND_TO(name, From, To, rd, __builtin_floor)
HIPEMU_TO_INTEGER(__float2int, float, int)
HIPEMU_TO_INTEGER(__float2uint, float, unsigned)
HIPEMU_TO_INTEGER(__float2ll, float, long long)
HIPEMU_TO_INTEGER(__float2ull, float, unsigned long long)
HIPEMU_TO_INTEGER(__double2int, double, int)

HIPEMU_INLINE float __int2float_rn(int value) { return static_cast<float>(value); }
HIPEMU_INLINE float __uint2float_rn(unsigned value) { return static_cast<float>(value); }
HIPEMU_INLINE float __ll2float_rn(long long value) { return static_cast<float>(value); }
HIPEMU_INLINE float __ull2float_rn(unsigned long long value) { return static_cast<float>(value); }
HIPEMU_INLINE float __double2float_rn(double value) { return static_cast<float>(value); }
HIPEMU_INLINE double __int2double_rn(int value) { return value; }

template <class Value>
HIPEMU_INLINE Value __ldg(const Value* address) {
  return *address;
}
