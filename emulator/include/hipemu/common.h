// HIP's qualifiers, and what the emulator's own HIP headers share.
//
// Kernel headers define short macros (M, T, BK, PAD), so no name in these headers is short and
// upper-case.
#pragma once

#if defined(__HIP__)
#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __managed__ __attribute__((managed))
#define __grid_constant__
#define __forceinline__ inline __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __launch_bounds__(...) HIPEMU_LAUNCH_BOUNDS(__VA_ARGS__, )
#define HIPEMU_LAUNCH_BOUNDS(threads, ...) __attribute__((amdgpu_flat_work_group_size(1, threads)))
#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];

// Without debug information of its own, a wrapper is reported at the line that called it.
#define HIPEMU_DEVICE __device__ inline __attribute__((always_inline, nodebug))
#define HIPEMU_INLINE __host__ HIPEMU_DEVICE

namespace hipemu {

template <class Element, int kCount>
using Vector = Element __attribute__((ext_vector_type(kCount)));

}  // namespace hipemu
#else
#define __host__
#define __device__
#endif
