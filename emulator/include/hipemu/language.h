// HIP's built-in variables, launch macros, and the C library's functions that kernels may call.
#pragma once

#include <hip/hip_runtime_api.h>
#include <hipemu/common.h>

// HIP's own headers bring these in, and kernels count on it.
#include <algorithm>
#include <array>
#include <cassert>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <tuple>
#include <type_traits>
#include <utility>

extern "C" {
__device__ std::size_t __ockl_get_local_id(unsigned axis);
__device__ std::size_t __ockl_get_group_id(unsigned axis);
__device__ std::size_t __ockl_get_local_size(unsigned axis);
__device__ std::size_t __ockl_get_num_groups(unsigned axis);

__device__ int printf(const char* format, ...);
[[noreturn]] __device__ void __assert_fail(const char* condition, const char* file, unsigned line,
                                           const char* function) noexcept;
}

namespace hipemu {

enum class Coordinate { kThreadIdx, kBlockIdx, kBlockDim, kGridDim };

// Not macros, because host code may have variables of its own called gridDim and blockDim.
template <Coordinate kWhich>
struct Coordinates {
  __declspec(property(get = get_x)) unsigned x;
  __declspec(property(get = get_y)) unsigned y;
  __declspec(property(get = get_z)) unsigned z;

  HIPEMU_DEVICE static unsigned get(unsigned axis) {
    if constexpr (kWhich == Coordinate::kThreadIdx) return __ockl_get_local_id(axis);
    if constexpr (kWhich == Coordinate::kBlockIdx) return __ockl_get_group_id(axis);
    if constexpr (kWhich == Coordinate::kBlockDim) return __ockl_get_local_size(axis);
    return __ockl_get_num_groups(axis);
  }
  HIPEMU_DEVICE static unsigned get_x() { return get(0); }
  HIPEMU_DEVICE static unsigned get_y() { return get(1); }
  HIPEMU_DEVICE static unsigned get_z() { return get(2); }
  HIPEMU_DEVICE operator dim3() const { return {get(0), get(1), get(2)}; }
};

}  // namespace hipemu

static constexpr hipemu::Coordinates<hipemu::Coordinate::kThreadIdx> threadIdx{};
static constexpr hipemu::Coordinates<hipemu::Coordinate::kBlockIdx> blockIdx{};
static constexpr hipemu::Coordinates<hipemu::Coordinate::kBlockDim> blockDim{};
static constexpr hipemu::Coordinates<hipemu::Coordinate::kGridDim> gridDim{};
static constexpr int warpSize = __AMDGCN_WAVEFRONT_SIZE__;

#define hipThreadIdx_x (::threadIdx.x)
#define hipThreadIdx_y (::threadIdx.y)
#define hipThreadIdx_z (::threadIdx.z)
#define hipBlockIdx_x (::blockIdx.x)
#define hipBlockIdx_y (::blockIdx.y)
#define hipBlockIdx_z (::blockIdx.z)
#define hipBlockDim_x (::blockDim.x)
#define hipBlockDim_y (::blockDim.y)
#define hipBlockDim_z (::blockDim.z)
#define hipGridDim_x (::gridDim.x)
#define hipGridDim_y (::gridDim.y)
#define hipGridDim_z (::gridDim.z)

#define HIP_KERNEL_NAME(...) __VA_ARGS__
#define HIPEMU_LAUNCH(kernel, grid, block, lds_bytes, stream, ...) \
  kernel<<<(grid), (block), (lds_bytes), (stream)>>>(__VA_ARGS__)
#define hipLaunchKernelGGL(kernel, ...) HIPEMU_LAUNCH((kernel), __VA_ARGS__)

static HIPEMU_DEVICE void* memcpy(void* to, const void* from, std::size_t bytes) {
  return __builtin_memcpy(to, from, bytes);
}
static HIPEMU_DEVICE void* memset(void* to, int byte, std::size_t bytes) {
  return __builtin_memset(to, byte, bytes);
}

[[noreturn]] HIPEMU_DEVICE void __trap() { __builtin_trap(); }
[[noreturn]] HIPEMU_DEVICE void abort() { __builtin_trap(); }
HIPEMU_DEVICE long long clock64() { return __builtin_readcyclecounter(); }
HIPEMU_DEVICE long long wall_clock64() { return clock64(); }
