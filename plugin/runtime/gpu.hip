// The device operations that are kernels on a GPU.
#include <hip/hip_runtime.h>

#include <algorithm>
#include <map>
#include <utility>

#include "memory_tasks.hpp"

namespace gemmgate::runtime {
namespace {

using std::uint64_t;

TaskQueue tasks;
gemmgate_device direct;  // the operations as they are without that queue
// The device memory that these operations have given out, as its sizes by address.
std::map<const Byte*, uint64_t> device_ranges;

bool is_on_device(const void* address) {
  const auto* byte = static_cast<const Byte*>(address);
  const auto next = device_ranges.upper_bound(byte);
  return next != device_ranges.begin() && byte < std::prev(next)->first + std::prev(next)->second;
}

int allocate(uint64_t bytes, void** memory) {
  const int status = direct.allocate(bytes, memory);
  if (status == GEMMGATE_OK) device_ranges[static_cast<Byte*>(*memory)] = bytes;
  return status;
}

int reserve(uint64_t bytes, void** range, uint64_t* page_bytes) {
  const int status = reserve_on_gpu(bytes, range, page_bytes);
  if (status == GEMMGATE_OK) device_ranges[static_cast<Byte*>(*range)] = bytes;
  return status;
}

template <auto Free>
int forget_range(void* memory) {
  device_ranges.erase(static_cast<Byte*>(memory));
  const int flushed = tasks.flush();
  const int freed = (direct.*Free)(memory);
  return flushed != GEMMGATE_OK ? flushed : freed;
}

template <auto Operation, class... Parameters>
int after_tasks(Parameters... arguments) {
  const int status = tasks.flush();
  return status != GEMMGATE_OK ? status : (direct.*Operation)(arguments...);
}

template <auto... Operations>
void make_wait_for_tasks(gemmgate_device& operations) {
  ((operations.*Operations = after_tasks<Operations>), ...);
}

int fill(void* memory, std::uint16_t word, uint64_t bytes, void* stream) {
  return tasks.add({static_cast<Byte*>(memory), bytes, nullptr, nullptr, word * 0x10001U}, stream);
}

int copy(void* to, const void* from, uint64_t bytes, void* stream) {
  const MemoryTask task{static_cast<Byte*>(to), bytes, static_cast<const Byte*>(from)};
  if (is_on_device(to) && is_on_device(from)) return tasks.add(task, stream);
  const int status = tasks.make_way_for(task, stream);
  return status != GEMMGATE_OK ? status : direct.copy(to, from, bytes, stream);
}

int search(const void* left, const void* right, std::uint16_t word, uint64_t bytes, uint64_t* first,
           void* stream) {
  return tasks.add(
      {static_cast<Byte*>(const_cast<void*>(left)), bytes, static_cast<const Byte*>(right),
       reinterpret_cast<unsigned long long*>(first), word * 0x10001U},
      stream);
}

int find_unfilled(const void* memory, std::uint16_t word, uint64_t bytes, uint64_t* first,
                  void* stream) {
  return search(memory, nullptr, word, bytes, first, stream);
}

int find_difference(const void* left, const void* right, uint64_t bytes, uint64_t* first,
                    void* stream) {
  return search(left, right, 0, bytes, first, stream);
}

__device__ uint64_t ticks() {
#if defined(__AMDGCN__) && (defined(__GFX11__) || defined(__GFX12__))
  constexpr unsigned kGetRealTime = 0x83;  // Older compilers lack __builtin_readsteadycounter.
  return __builtin_amdgcn_s_sendmsg_rtnl(kGetRealTime);
#else
  return clock64();
#endif
}

// `cut` lies in host memory. It has the number of a delay above the ticks that are left of it.
__global__ void delay_kernel(uint64_t duration, std::uint32_t number,
                             const volatile uint64_t* cut) {
  const uint64_t start = ticks();
  for (uint64_t passed = 0; passed < duration; passed = ticks() - start) {
    const uint64_t asked = *cut;
    const uint64_t end = passed + static_cast<std::uint32_t>(asked);
    if (asked >> 32 == number && end < duration) duration = end;
  }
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

uint64_t in_ticks(uint64_t microseconds) {
  static const uint64_t rate = ticks_per_microsecond();
  return microseconds * rate;
}

std::uint32_t last_delay = 0;
void* cut_word = nullptr;

int delay(uint64_t microseconds, void* stream) {
  if (cut_word == nullptr) {
    const hipError_t error = hipHostMalloc(&cut_word, sizeof(uint64_t), hipHostMallocDefault);
    if (error != hipSuccess) return check(error, "delaying a stream");
    *static_cast<uint64_t*>(cut_word) = 0;
  }
  hipLaunchKernelGGL(delay_kernel, dim3(1), dim3(1), 0, as_stream(stream), in_ticks(microseconds),
                     ++last_delay, static_cast<volatile uint64_t*>(cut_word));
  return check(hipGetLastError(), "delaying a stream");
}

int cut_delay(uint64_t microseconds) {
  if (cut_word != nullptr)
    *static_cast<volatile uint64_t*>(cut_word) =
        uint64_t{last_delay} << 32 | std::min<uint64_t>(in_ticks(microseconds), UINT32_MAX);
  return GEMMGATE_OK;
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
  operations.delay = delay;
  operations.cut_delay = cut_delay;
  operations.map = map_on_gpu;
  operations.unreserve = unreserve_on_gpu;

  using Device = gemmgate_device;
  direct = operations;
  operations.allocate = allocate;
  operations.reserve = reserve;
  operations.release = forget_range<&Device::release>;
  operations.unreserve = forget_range<&Device::unreserve>;
  operations.fill = fill;
  operations.copy = copy;
  operations.find_unfilled = find_unfilled;
  operations.find_difference = find_difference;
  make_wait_for_tasks<&Device::copy_rows, &Device::synchronize, &Device::delay,
                      &Device::record_event, &Device::begin_capture, &Device::end_capture,
                      &Device::launch_graph, &Device::cut_delay>(operations);
}

int queue_waiting_work() { return tasks.flush(); }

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
