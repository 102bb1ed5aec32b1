// The device operations that are kernels on a GPU.
#include <hip/hip_runtime.h>

#include <algorithm>
#include <utility>

#include "runtime.hpp"

namespace gemmgate::runtime {
namespace {

using std::uint64_t;
using Byte = unsigned char;

constexpr unsigned kThreads = 256;
constexpr uint64_t kPiece = sizeof(uint4);

// Calls visit(offset, bytes) for pieces of [memory, memory + bytes) that are cut at multiples of 16
// in the address, so that every full piece is aligned.
template <class Visit>
__device__ void for_each_piece(const Byte* memory, uint64_t bytes, Visit visit) {
  const uint64_t lead = reinterpret_cast<std::uintptr_t>(memory) % kPiece;
  const uint64_t step = uint64_t{gridDim.x} * kThreads * kPiece;
  for (uint64_t at = (uint64_t{blockIdx.x} * kThreads + threadIdx.x) * kPiece; at < lead + bytes;
       at += step) {
    const uint64_t begin = at < lead ? 0 : at - lead;
    const uint64_t end = at + kPiece - lead;
    visit(begin, (end < bytes ? end : bytes) - begin);
  }
}

__device__ Byte fill_byte(const Byte* address, unsigned words) {
  return words >> (reinterpret_cast<std::uintptr_t>(address) % 2 * 8);
}

__device__ bool same(uint4 left, uint4 right) {
  return left.x == right.x && left.y == right.y && left.z == right.z && left.w == right.w;
}

__global__ void fill_kernel(Byte* memory, unsigned words, uint64_t bytes) {
  for_each_piece(memory, bytes, [&](uint64_t offset, uint64_t count) {
    Byte* piece = memory + offset;
    if (count == kPiece) {
      *reinterpret_cast<uint4*>(piece) = make_uint4(words, words, words, words);
    } else {
      for (uint64_t i = 0; i < count; ++i) piece[i] = fill_byte(piece + i, words);
    }
  });
}

// Compares with `right`, or with the fill if that is null.
__global__ void search_kernel(const Byte* left, const Byte* right, unsigned words, uint64_t bytes,
                              unsigned long long* first) {
  const bool in_step = right == nullptr || (left - right) % kPiece == 0;
  bool found = false;
  for_each_piece(left, bytes, [&](uint64_t offset, uint64_t count) {
    if (found) return;
    if (count == kPiece && in_step) {
      const uint4 wanted = right != nullptr ? *reinterpret_cast<const uint4*>(right + offset)
                                            : make_uint4(words, words, words, words);
      if (same(*reinterpret_cast<const uint4*>(left + offset), wanted)) return;
    }
    for (uint64_t i = offset; i < offset + count && !found; ++i) {
      found = left[i] != (right != nullptr ? right[i] : fill_byte(left + i, words));
      if (found) atomicMin(first, static_cast<unsigned long long>(i));
    }
  });
}

__device__ uint64_t ticks() {
#if defined(__AMDGCN__) && (defined(__GFX11__) || defined(__GFX12__))
  constexpr unsigned kGetRealTime = 0x83;  // Older compilers lack __builtin_readsteadycounter.
  return __builtin_amdgcn_s_sendmsg_rtnl(kGetRealTime);
#else
  return clock64();
#endif
}

__global__ void delay_kernel(uint64_t duration) {
  const uint64_t start = ticks();
  while (ticks() - start < duration) {
  }
}

template <class... Parameters, class... Arguments>
int launch_over(uint64_t bytes, void* stream, void (*kernel)(Parameters...),
                Arguments... arguments) {
  if (bytes == 0) return GEMMGATE_OK;
  const auto blocks =
      static_cast<unsigned>(std::min<uint64_t>(bytes / kPiece / kThreads + 1, 4096));
  hipLaunchKernelGGL(kernel, dim3(blocks), dim3(kThreads), 0, as_stream(stream), arguments...);
  return check(hipGetLastError(), "filling or searching memory");
}

int fill(void* memory, std::uint16_t word, uint64_t bytes, void* stream) {
  return launch_over(bytes, stream, fill_kernel, static_cast<Byte*>(memory), word * 0x10001U,
                     bytes);
}

int search(const void* left, const void* right, std::uint16_t word, uint64_t bytes, uint64_t* first,
           void* stream) {
  return launch_over(bytes, stream, search_kernel, static_cast<const Byte*>(left),
                     static_cast<const Byte*>(right), word * 0x10001U, bytes,
                     reinterpret_cast<unsigned long long*>(first));
}

int find_unfilled(const void* memory, std::uint16_t word, uint64_t bytes, uint64_t* first,
                  void* stream) {
  return search(memory, nullptr, word, bytes, first, stream);
}

int find_difference(const void* left, const void* right, uint64_t bytes, uint64_t* first,
                    void* stream) {
  return search(left, right, 0, bytes, first, stream);
}

// RDNA's steady counter runs at 100 MHz. Other GPUs count shader cycles.
uint64_t ticks_per_microsecond() {
  int index = 0;
  int kilohertz = 0;
  static_cast<void>(hipGetDevice(&index));
#if !defined(__CUDACC__)
  hipDeviceProp_t properties;
  if (hipGetDeviceProperties(&properties, index) == hipSuccess && properties.major >= 11)
    return 100;
#endif
  static_cast<void>(hipDeviceGetAttribute(&kilohertz, hipDeviceAttributeClockRate, index));
  return std::max(kilohertz / 1000, 1000);
}

int delay(uint64_t microseconds, void* stream) {
  static const uint64_t rate = ticks_per_microsecond();
  hipLaunchKernelGGL(delay_kernel, dim3(1), dim3(1), 0, as_stream(stream), microseconds * rate);
  return check(hipGetLastError(), "delaying a stream");
}

#if !defined(__CUDACC__)
int (*describe_any_device)(gemmgate_device_info*) = nullptr;

// HIP finds a GPU whether or not the plug-in has code for it. Every launch would then fail, and the
// kernels would get the blame.
int describe_if_built_for(gemmgate_device_info* info) {
  if (const int status = describe_any_device(info); status != GEMMGATE_OK) return status;
  hipFuncAttributes attributes;
  const hipError_t error =
      hipFuncGetAttributes(&attributes, reinterpret_cast<const void*>(delay_kernel));
  if (error == hipSuccess) return GEMMGATE_OK;
  static_cast<void>(hipGetLastError());
  return refuse(hipGetErrorString(error), GEMMGATE_DECLINED);
}

// Before HIP 7, any call that succeeds clears the last error, so a launcher's second launch would
// hide that its first had failed. This keeps a launch's error until it is asked for, as HIP 7 does.
thread_local hipError_t failed_launch = hipSuccess;

hipError_t keep_failure(hipError_t error) {
  if (error != hipSuccess) failed_launch = error;
  return error;
}
#endif

}  // namespace

BackendInfo backend_info() {
#if defined(__CUDACC__)
  return {"cuda", false};
#else
  return {"hip", false};
#endif
}

void complete_device(gemmgate_device& operations) {
#if !defined(__CUDACC__)
  describe_any_device = std::exchange(operations.describe, describe_if_built_for);
#endif
  operations.fill = fill;
  operations.find_unfilled = find_unfilled;
  operations.find_difference = find_difference;
  operations.delay = delay;
  operations.reserve = reserve_on_gpu;
  operations.map = map_on_gpu;
  operations.unreserve = unreserve_on_gpu;
}

#if !defined(__CUDACC__)
// The link has --wrap for these functions, so the plug-in's calls pass through here.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the linker's names.
extern "C" {
hipError_t __real_hipLaunchKernel(const void*, dim3, dim3, void**, size_t, hipStream_t);
hipError_t __real_hipExtLaunchKernel(const void*, dim3, dim3, void**, size_t, hipStream_t,
                                     hipEvent_t, hipEvent_t, int);
hipError_t __real_hipGetLastError();

hipError_t __wrap_hipLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                                  size_t lds_bytes, hipStream_t stream) {
  return keep_failure(__real_hipLaunchKernel(kernel, grid, block, arguments, lds_bytes, stream));
}

hipError_t __wrap_hipExtLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                                     size_t lds_bytes, hipStream_t stream, hipEvent_t start,
                                     hipEvent_t stop, int flags) {
  return keep_failure(__real_hipExtLaunchKernel(kernel, grid, block, arguments, lds_bytes, stream,
                                                start, stop, flags));
}

hipError_t __wrap_hipGetLastError() {
  const hipError_t last = __real_hipGetLastError();
  const hipError_t kept = std::exchange(failed_launch, hipSuccess);
  return last != hipSuccess ? last : kept;
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
#endif

}  // namespace gemmgate::runtime
