// IEEE half precision.
#pragma once

#include <hip/hip_runtime.h>
#include <hipemu/half_functions.h>

using __half = hipemu::Half<_Float16>;
using __half2 = hipemu::HalfPair<_Float16>;
using __half_raw = hipemu::RawHalf<_Float16>;
using __half2_raw = hipemu::RawHalfPair<_Float16>;
using half = __half;
using half2 = __half2;
using _Float16_2 = hipemu::Vector<_Float16, 2>;

HIPEMU_HALF_FUNCTIONS(__half, __half2)
HIPEMU_HALF_CONVERSIONS(__half, __half2, half)

extern "C" __device__ float __ockl_fdot2(_Float16_2 left, _Float16_2 right, float sum, bool clamp);
HIPEMU_DEVICE float amd_mixed_dot(__half2 left, __half2 right, float sum, bool clamp) {
  return __ockl_fdot2(left.data, right.data, sum, clamp);
}
