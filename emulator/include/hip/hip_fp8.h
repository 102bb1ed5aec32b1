// The 8-bit floating-point types: OCP, and fnuz, which gfx942 uses.
#pragma once

#include <hip/hip_bf16.h>
#include <hipemu/minifloat.h>

#include <type_traits>

// Device code has the types that its GPU's instructions take, if it has any.
#if defined(__gfx942__)
#define HIP_FP8_TYPE_OCP 0
#define HIP_FP8_TYPE_FNUZ 1
#elif defined(__GFX12__) || defined(__gfx950__)
#define HIP_FP8_TYPE_OCP 1
#define HIP_FP8_TYPE_FNUZ 0
#else
#define HIP_FP8_TYPE_OCP 1
#define HIP_FP8_TYPE_FNUZ 1
#endif

enum __hip_fp8_interpretation_t { __HIP_E4M3, __HIP_E5M2, __HIP_E4M3_FNUZ, __HIP_E5M2_FNUZ };
enum __hip_saturation_t { __HIP_NOSAT, __HIP_SATFINITE };

using __hip_fp8_storage_t = unsigned char;
using __hip_fp8x2_storage_t = unsigned short;
using __hip_fp8x4_storage_t = unsigned;

namespace hipemu {

HIPEMU_INLINE constexpr Minifloat fp8_format(__hip_fp8_interpretation_t kind) {
  if (kind == __HIP_E4M3 || kind == __HIP_E5M2) return kind == __HIP_E4M3 ? kE4m3 : kE5m2;
  return kind == __HIP_E4M3_FNUZ ? kE4m3Fnuz : kE5m2Fnuz;
}

HIPEMU_INLINE float fp8_value(unsigned codes, int index, __hip_fp8_interpretation_t kind) {
  return decode(fp8_format(kind), codes >> (8 * index) & 0xFF);
}

}  // namespace hipemu

/// HIP saturates finite values only. An infinity stays one, or becomes NaN.
HIPEMU_INLINE __hip_fp8_storage_t __hip_cvt_double_to_fp8(double value, __hip_saturation_t mode,
                                                          __hip_fp8_interpretation_t kind) {
  return hipemu::encode(hipemu::fp8_format(kind), value,
                        mode == __HIP_SATFINITE && !__builtin_isinf(value));
}

#define HIPEMU_TO_FP8(one, One, two, Two, Pair)                                                  \
  HIPEMU_INLINE __hip_fp8_storage_t __hip_cvt_##one##_to_fp8(One value, __hip_saturation_t mode, \
                                                             __hip_fp8_interpretation_t kind) {  \
    return __hip_cvt_double_to_fp8(float(decltype(Pair::x)(value)), mode, kind);                 \
  }                                                                                              \
  HIPEMU_INLINE __hip_fp8x2_storage_t __hip_cvt_##two##_to_fp8x2(                                \
      Two values, __hip_saturation_t mode, __hip_fp8_interpretation_t kind) {                    \
    const Pair pair = values;                                                                    \
    return __hip_cvt_double_to_fp8(float(pair.x), mode, kind) |                                  \
           __hip_cvt_double_to_fp8(float(pair.y), mode, kind) << 8;                              \
  }
HIPEMU_TO_FP8(float, float, float2, float2, float2)
HIPEMU_TO_FP8(halfraw, __half_raw, halfraw2, __half2_raw, __half2)
HIPEMU_TO_FP8(bfloat16raw, __hip_bfloat16_raw, bfloat16raw2, __hip_bfloat162_raw, __hip_bfloat162)
#undef HIPEMU_TO_FP8

HIPEMU_INLINE __half_raw __hip_cvt_fp8_to_halfraw(__hip_fp8_storage_t code,
                                                  __hip_fp8_interpretation_t kind) {
  return __half(hipemu::fp8_value(code, 0, kind));
}
HIPEMU_INLINE __half2_raw __hip_cvt_fp8x2_to_halfraw2(__hip_fp8x2_storage_t codes,
                                                      __hip_fp8_interpretation_t kind) {
  return __half2(hipemu::fp8_value(codes, 0, kind), hipemu::fp8_value(codes, 1, kind));
}

namespace hipemu {

template <__hip_fp8_interpretation_t kKind>
struct Fp8Traits {
  static constexpr __hip_saturation_t __default_saturation = __HIP_SATFINITE;
  static constexpr __hip_fp8_interpretation_t __default_interpret = kKind;
};

template <__hip_fp8_interpretation_t kKind>
struct Fp8 : Fp8Traits<kKind> {
  Fp8() = default;
  template <class Value, std::enable_if_t<std::is_convertible_v<Value, float>, int> = 0>
  HIPEMU_INLINE Fp8(Value value)
      : __x(__hip_cvt_double_to_fp8(static_cast<double>(value), __HIP_SATFINITE, kKind)) {}

  HIPEMU_INLINE operator float() const { return fp8_value(__x, 0, kKind); }
  template <class Native>
  HIPEMU_INLINE operator Half<Native>() const {
    return fp8_value(__x, 0, kKind);
  }

  __hip_fp8_storage_t __x;
};

template <__hip_fp8_interpretation_t kKind>
struct Fp8x2 : Fp8Traits<kKind> {
  Fp8x2() = default;
  HIPEMU_INLINE Fp8x2(float2 pair) : __x(__hip_cvt_float2_to_fp8x2(pair, __HIP_SATFINITE, kKind)) {}
  template <class Native>
  HIPEMU_INLINE Fp8x2(HalfPair<Native> pair) : Fp8x2(float2(float(pair.x), float(pair.y))) {}

  HIPEMU_INLINE operator float2() const {
    return {fp8_value(__x, 0, kKind), fp8_value(__x, 1, kKind)};
  }
  HIPEMU_INLINE operator __half2() const { return __hip_cvt_fp8x2_to_halfraw2(__x, kKind); }

  __hip_fp8x2_storage_t __x;
};

template <__hip_fp8_interpretation_t kKind>
struct Fp8x4 : Fp8Traits<kKind> {
  Fp8x4() = default;
  HIPEMU_INLINE Fp8x4(float4 values)
      : __x(Fp8x2<kKind>(float2(values.x, values.y)).__x |
            unsigned{Fp8x2<kKind>(float2(values.z, values.w)).__x} << 16) {}
  template <class Native>
  HIPEMU_INLINE Fp8x4(HalfPair<Native> low, HalfPair<Native> high)
      : __x(Fp8x2<kKind>(low).__x | unsigned{Fp8x2<kKind>(high).__x} << 16) {}

  HIPEMU_INLINE operator float4() const {
    return {fp8_value(__x, 0, kKind), fp8_value(__x, 1, kKind), fp8_value(__x, 2, kKind),
            fp8_value(__x, 3, kKind)};
  }

  __hip_fp8x4_storage_t __x;
};

}  // namespace hipemu

// Structs and not aliases, because libraries declare them ahead.
#define HIPEMU_FP8_TYPE(name, Base, kind) \
  struct name : hipemu::Base<kind> {      \
    using Base::Base;                     \
  };
#define HIPEMU_FP8_TYPES(name, kind)               \
  HIPEMU_FP8_TYPE(__hip_fp8_##name, Fp8, kind)     \
  HIPEMU_FP8_TYPE(__hip_fp8x2_##name, Fp8x2, kind) \
  HIPEMU_FP8_TYPE(__hip_fp8x4_##name, Fp8x4, kind)
HIPEMU_FP8_TYPES(e4m3, __HIP_E4M3)
HIPEMU_FP8_TYPES(e5m2, __HIP_E5M2)
HIPEMU_FP8_TYPES(e4m3_fnuz, __HIP_E4M3_FNUZ)
HIPEMU_FP8_TYPES(e5m2_fnuz, __HIP_E5M2_FNUZ)
#undef HIPEMU_FP8_TYPES
#undef HIPEMU_FP8_TYPE
