// Launches, and what HIP tells of a kernel.
#include <algorithm>
#include <cstring>
#include <vector>

#include "emulator/runtime/host.hpp"
#include "emulator/runtime/kernels.hpp"
#include "emulator/runtime/limits.hpp"

namespace hipemu {
namespace {

struct Configuration {
  LaunchShape shape;
  hipStream_t stream;
};

// <<<>>> pushes one, and then computes the arguments, which may launch other kernels.
thread_local std::vector<Configuration> configurations;

bool is_launchable(const LaunchShape& shape) {
  const auto fits = [](std::uint64_t blocks, std::uint64_t threads) {
    return blocks > 0 && threads > 0 && threads <= kMaxBlockThreads && blocks * threads <= ~0U;
  };
  return fits(shape.grid.x, shape.block.x) && fits(shape.grid.y, shape.block.y) &&
         fits(shape.grid.z, shape.block.z) &&
         shape.block.x * shape.block.y * shape.block.z <= kMaxBlockThreads;
}

// A kernel whose own arrays are too large is no error of the launch's. It gets its own message.
std::size_t free_lds(const Kernel& kernel) {
  const std::size_t all = target().lds_bytes;
  return kernel.static_lds_bytes <= all ? all - kernel.static_lds_bytes : 0;
}

std::vector<KernelLaunch::Line> pack(const Kernel& kernel, void** arguments) {
  std::vector<KernelLaunch::Line> packed;
  for (std::uint32_t i = 0; i < kernel.argument_count; ++i) {
    const Field& field = kernel.arguments[i];
    packed.resize((field.offset + field.bytes) / sizeof(KernelLaunch::Line) + 1);
    std::memcpy(reinterpret_cast<char*>(packed.data()) + field.offset, arguments[i], field.bytes);
  }
  return packed;
}

}  // namespace
}  // namespace hipemu

using hipemu::remember;

hipError_t __hipPushCallConfiguration(dim3 grid, dim3 block, std::size_t lds_bytes,
                                      hipStream_t stream) {
  hipemu::configurations.push_back({{grid, block, lds_bytes}, stream});
  return hipSuccess;
}

extern "C" hipError_t __hipPopCallConfiguration(dim3* grid, dim3* block, std::size_t* lds_bytes,
                                                hipStream_t* stream) {
  const hipemu::Configuration last = hipemu::configurations.back();
  hipemu::configurations.pop_back();
  *grid = last.shape.grid;
  *block = last.shape.block;
  *lds_bytes = last.shape.dynamic_lds;
  *stream = last.stream;
  return hipSuccess;
}

hipError_t hipLaunchKernel(const void* function, dim3 grid, dim3 block, void** arguments,
                           std::size_t lds_bytes, hipStream_t stream) {
  const hipemu::Kernel* kernel = hipemu::find_kernel(function);
  const hipemu::LaunchShape shape = {grid, block, lds_bytes};
  if (kernel == nullptr) return remember(hipErrorInvalidDeviceFunction);
  if (!hipemu::is_launchable(shape)) return remember(hipErrorInvalidConfiguration);
  if (lds_bytes > hipemu::free_lds(*kernel)) return remember(hipErrorInvalidValue);
  auto launch = std::make_shared<const hipemu::KernelLaunch>(
      hipemu::KernelLaunch{kernel, shape, hipemu::pack(*kernel, arguments)});
  return hipemu::submit(stream, {.kind = hipemu::Work::Kind::kKernel, .launch = std::move(launch)});
}

// AMD's hip_ext.h calls this.
extern "C" hipError_t hipExtLaunchKernel(const void* function, dim3 grid, dim3 block,
                                         void** arguments, std::size_t lds_bytes,
                                         hipStream_t stream, hipEvent_t start, hipEvent_t stop,
                                         int /*flags*/) {
  hipError_t error = start != nullptr ? hipEventRecord(start, stream) : hipSuccess;
  if (error == hipSuccess)
    error = hipLaunchKernel(function, grid, block, arguments, lds_bytes, stream);
  return error == hipSuccess && stop != nullptr ? hipEventRecord(stop, stream) : error;
}

hipError_t hipFuncSetAttribute(const void* function, hipFuncAttribute attribute, int value) {
  const hipemu::Kernel* kernel = hipemu::find_kernel(function);
  if (kernel == nullptr) return remember(hipErrorInvalidDeviceFunction);
  const bool too_much = attribute == hipFuncAttributeMaxDynamicSharedMemorySize &&
                        static_cast<std::size_t>(value) > hipemu::free_lds(*kernel);
  return too_much ? remember(hipErrorInvalidValue) : hipSuccess;
}

hipError_t hipFuncSetCacheConfig(const void* /*function*/, hipFuncCache_t /*preference*/) {
  return hipSuccess;
}

hipError_t hipFuncGetAttributes(hipFuncAttributes* attributes, const void* function) {
  const hipemu::Kernel* kernel = hipemu::find_kernel(function);
  if (kernel == nullptr) return remember(hipErrorInvalidDeviceFunction);
  if (attributes == nullptr) return remember(hipErrorInvalidValue);
  *attributes = {.maxDynamicSharedSizeBytes = static_cast<int>(hipemu::free_lds(*kernel)),
                 .maxThreadsPerBlock = static_cast<int>(kernel->most_threads),
                 .sharedSizeBytes = kernel->static_lds_bytes};
  return hipSuccess;
}
