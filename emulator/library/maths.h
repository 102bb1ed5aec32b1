// Maths instructions, and AMD's maths library. The hardware's are accurate to about one ulp. These
// are the C library's, so their last bits differ.
#pragma once

#include "common.h"

namespace hipemu {

// The f16 forms go through f32.
#define HIPEMU_HALF_FORMS(name)                                          \
  HIPEMU_DEFINE _Float16 __ocml_##name##_f16(_Float16 value) {           \
    return static_cast<_Float16>(__ocml_##name##_f32(value));            \
  }                                                                      \
  HIPEMU_DEFINE Halves2 __ocml_##name##_2f16(Halves2 pair) {             \
    return {__ocml_##name##_f16(pair[0]), __ocml_##name##_f16(pair[1])}; \
  }
// A function that the C library has under the same name.
#define HIPEMU_UNARY(name)                                                               \
  HIPEMU_DEFINE float name##f(float);                                                    \
  HIPEMU_DEFINE double name(double);                                                     \
  HIPEMU_DEFINE float __ocml_##name##_f32(float value) { return name##f(value); }        \
  HIPEMU_DEFINE float __ocml_native_##name##_f32(float value) { return name##f(value); } \
  HIPEMU_DEFINE double __ocml_##name##_f64(double value) { return name(value); }         \
  HIPEMU_HALF_FORMS(name)
#define HIPEMU_BINARY(name)                                                   \
  HIPEMU_DEFINE float name##f(float, float);                                  \
  HIPEMU_DEFINE double name(double, double);                                  \
  HIPEMU_DEFINE float __ocml_##name##_f32(float left, float right) {          \
    return name##f(left, right);                                              \
  }                                                                           \
  HIPEMU_DEFINE double __ocml_##name##_f64(double left, double right) {       \
    return name(left, right);                                                 \
  }                                                                           \
  HIPEMU_DEFINE _Float16 __ocml_##name##_f16(_Float16 left, _Float16 right) { \
    return static_cast<_Float16>(name##f(left, right));                       \
  }

// clang-format off
HIPEMU_UNARY(acos) HIPEMU_UNARY(acosh) HIPEMU_UNARY(asin) HIPEMU_UNARY(asinh) HIPEMU_UNARY(atan)
HIPEMU_UNARY(atanh) HIPEMU_UNARY(cbrt) HIPEMU_UNARY(ceil) HIPEMU_UNARY(cos) HIPEMU_UNARY(cosh)
HIPEMU_UNARY(erf) HIPEMU_UNARY(erfc) HIPEMU_UNARY(exp) HIPEMU_UNARY(exp10) HIPEMU_UNARY(exp2)
HIPEMU_UNARY(expm1) HIPEMU_UNARY(fabs) HIPEMU_UNARY(floor) HIPEMU_UNARY(lgamma) HIPEMU_UNARY(log)
HIPEMU_UNARY(log10) HIPEMU_UNARY(log1p) HIPEMU_UNARY(log2) HIPEMU_UNARY(logb) HIPEMU_UNARY(rint)
HIPEMU_UNARY(round) HIPEMU_UNARY(sin) HIPEMU_UNARY(sinh) HIPEMU_UNARY(sqrt) HIPEMU_UNARY(tan)
HIPEMU_UNARY(tanh) HIPEMU_UNARY(tgamma) HIPEMU_UNARY(trunc)
HIPEMU_BINARY(atan2) HIPEMU_BINARY(fdim) HIPEMU_BINARY(fmax) HIPEMU_BINARY(fmin) HIPEMU_BINARY(fmod)
HIPEMU_BINARY(hypot) HIPEMU_BINARY(nextafter) HIPEMU_BINARY(pow) HIPEMU_BINARY(remainder)

HIPEMU_DEFINE double __ocml_rsqrt_f64(double value) { return 1 / __builtin_sqrt(value); }
// clang-format on
HIPEMU_DEFINE float __ocml_rsqrt_f32(float value) {
  return static_cast<float>(__ocml_rsqrt_f64(value));
}
HIPEMU_HALF_FORMS(rsqrt)

HIPEMU_DEFINE int ilogbf(float);
HIPEMU_DEFINE int ilogb(double);
HIPEMU_DEFINE int __ocml_ilogb_f32(float value) { return ilogbf(value); }
HIPEMU_DEFINE int __ocml_ilogb_f64(double value) { return ilogb(value); }
HIPEMU_DEFINE float __ocml_pown_f32(float base, int power) {
  return static_cast<float>(pow(base, power));
}
HIPEMU_DEFINE double __ocml_pown_f64(double base, int power) { return pow(base, power); }

HIPEMU_DEFINE float __ocml_sincos_f32(float angle, float* cosine) {
  *cosine = cosf(angle);
  return sinf(angle);
}
HIPEMU_DEFINE float __ocml_modf_f32(float value, float* whole) {
  *whole = truncf(value);
  return __builtin_copysignf(__builtin_isinf(value) ? 0 : value - *whole, value);
}

HIPEMU_DEFINE float __ocml_fma_f32(float left, float right, float sum) {
  return __builtin_fmaf(left, right, sum);
}
HIPEMU_DEFINE double __ocml_fma_f64(double left, double right, double sum) {
  return __builtin_fma(left, right, sum);
}
HIPEMU_DEFINE _Float16 __ocml_fma_f16(_Float16 left, _Float16 right, _Float16 sum) {
  return __builtin_elementwise_fma(left, right, sum);
}
HIPEMU_DEFINE Halves2 __ocml_fma_2f16(Halves2 left, Halves2 right, Halves2 sum) {
  return __builtin_elementwise_fma(left, right, sum);
}
HIPEMU_DEFINE int __ocml_isnan_f16(_Float16 value) { return __builtin_isnan(value); }
HIPEMU_DEFINE int __ocml_isinf_f16(_Float16 value) { return __builtin_isinf(value); }

HIPEMU_DEFINE float llvm_amdgcn_rcp_f32(float value) { return 1 / value; }
HIPEMU_DEFINE double llvm_amdgcn_rcp_f64(double value) { return 1 / value; }
HIPEMU_DEFINE _Float16 llvm_amdgcn_rcp_f16(_Float16 value) { return 1 / value; }
HIPEMU_DEFINE float llvm_amdgcn_sqrt_f32(float value) { return __builtin_sqrtf(value); }
HIPEMU_DEFINE float llvm_amdgcn_rsq_f32(float value) { return 1 / __builtin_sqrtf(value); }
HIPEMU_DEFINE float llvm_amdgcn_exp2_f32(float value) { return exp2f(value); }
HIPEMU_DEFINE float llvm_amdgcn_log_f32(float value) { return log2f(value); }

HIPEMU_DEFINE float frexpf(float, int*);
HIPEMU_DEFINE float llvm_amdgcn_frexp_mant_f32(float value) {
  int power = 0;
  return frexpf(value, &power);
}
HIPEMU_DEFINE int llvm_amdgcn_frexp_exp_i32_f32(float value) {
  int power = 0;
  frexpf(value, &power);
  return power;
}

HIPEMU_DEFINE float llvm_amdgcn_fmed3_f32(float first, float second, float third) {
  const float low = __builtin_fminf(first, second);
  if (__builtin_isnan(first) || __builtin_isnan(second) || __builtin_isnan(third)) {
    return __builtin_fminf(low, third);
  }
  return __builtin_fmaxf(low, __builtin_fminf(__builtin_fmaxf(first, second), third));
}

}  // namespace hipemu
