// Errors, the description of the device, and the calls that have nothing to do on a CPU.
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <map>
#include <utility>

#include "emulator/runtime/host.hpp"
#include "emulator/runtime/kernels.hpp"
#include "emulator/runtime/limits.hpp"
#include "emulator/runtime/reports.hpp"

namespace hipemu {
namespace {

constexpr int kThreadsPerComputeUnit = 2048;

thread_local hipError_t last_error = hipSuccess;

std::size_t bytes_in_pages(int name) { return sysconf(name) * sysconf(_SC_PAGESIZE); }

// Launchers size their grids from these, so they are the same on every host.
hipDeviceProp_t fixed_properties() {
  const std::size_t lds_bytes = target().lds_bytes;
  hipDeviceProp_t known = {.sharedMemPerBlock = lds_bytes,
                           .regsPerBlock = 65536,
                           .warpSize = static_cast<int>(wave_size()),
                           .maxThreadsPerBlock = kMaxBlockThreads,
                           .maxThreadsDim = {kMaxBlockThreads, kMaxBlockThreads, kMaxBlockThreads},
                           .maxGridSize = {0x7FFFFFFF, 65536, 65536},
                           .clockRate = 1000000,
                           .totalConstMem = 0x7FFFFFFF,
                           .major = target().major,
                           .minor = target().minor,
                           .canMapHostMemory = 1,
                           .memoryClockRate = 1000000,
                           .memoryBusWidth = 256,
                           .l2CacheSize = 8 << 20,
                           .maxThreadsPerMultiProcessor = kThreadsPerComputeUnit,
                           .sharedMemPerMultiprocessor = lds_bytes,
                           .managedMemory = 1,
                           .sharedMemPerBlockOptin = lds_bytes,
                           .maxSharedMemoryPerMultiProcessor = lds_bytes};
  const std::string gpu(target().name);
  std::snprintf(known.gcnArchName, sizeof(known.gcnArchName), "%s", gpu.c_str());
  std::snprintf(known.name, sizeof(known.name), "HIP emulator (%s on the CPU)", gpu.c_str());
  return known;
}

std::map<hipDeviceAttribute_t, int> attributes_of(const hipDeviceProp_t& known) {
  const auto lds_bytes = static_cast<int>(known.sharedMemPerBlock);
  return {{hipDeviceAttributeClockRate, known.clockRate},
          {hipDeviceAttributeComputeCapabilityMajor, known.major},
          {hipDeviceAttributeComputeCapabilityMinor, known.minor},
          {hipDeviceAttributeCooperativeLaunch, known.cooperativeLaunch},
          {hipDeviceAttributeL2CacheSize, known.l2CacheSize},
          {hipDeviceAttributeMaxBlockDimX, known.maxThreadsDim[0]},
          {hipDeviceAttributeMaxBlockDimY, known.maxThreadsDim[1]},
          {hipDeviceAttributeMaxBlockDimZ, known.maxThreadsDim[2]},
          {hipDeviceAttributeMaxGridDimX, known.maxGridSize[0]},
          {hipDeviceAttributeMaxGridDimY, known.maxGridSize[1]},
          {hipDeviceAttributeMaxGridDimZ, known.maxGridSize[2]},
          {hipDeviceAttributeMaxRegistersPerBlock, known.regsPerBlock},
          {hipDeviceAttributeMaxSharedMemoryPerBlock, lds_bytes},
          {hipDeviceAttributeMaxSharedMemoryPerMultiprocessor, lds_bytes},
          {hipDeviceAttributeMaxThreadsPerBlock, known.maxThreadsPerBlock},
          {hipDeviceAttributeMaxThreadsPerMultiProcessor, known.maxThreadsPerMultiProcessor},
          {hipDeviceAttributeMemoryBusWidth, known.memoryBusWidth},
          {hipDeviceAttributeMemoryClockRate, known.memoryClockRate},
          {hipDeviceAttributeSharedMemPerBlockOptin, lds_bytes},
          {hipDeviceAttributeSharedMemPerMultiprocessor, lds_bytes},
          {hipDeviceAttributeWallClockRate, known.clockRate},
          {hipDeviceAttributeWarpSize, known.warpSize}};
}

template <class Value>
hipError_t answer(Value* out, const Value& value) {
  if (out == nullptr) return remember(hipErrorInvalidValue);
  *out = value;
  return hipSuccess;
}

std::atomic<std::uint64_t> queries_of_compute_units = 0;

int queried_compute_units() {
  ++queries_of_compute_units;
  return compute_units();
}

}  // namespace

std::uint64_t compute_unit_queries() { return queries_of_compute_units; }

std::unique_lock<std::recursive_mutex> lock_api() {
  static std::recursive_mutex mutex;
  return std::unique_lock(mutex);
}

hipError_t remember(hipError_t error) { return last_error = error; }

std::uint64_t hipemu_clock() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace hipemu

using hipemu::answer;
using hipemu::remember;

hipError_t hipGetLastError() { return std::exchange(hipemu::last_error, hipSuccess); }

hipError_t hipPeekAtLastError() { return hipemu::last_error; }

const char* hipGetErrorName(hipError_t error) {
#define HIPEMU_NAME(name, value, text) \
  if (error == (name)) return #name;
  HIPEMU_ERRORS(HIPEMU_NAME)
  return "hipErrorUnknown";
}

const char* hipGetErrorString(hipError_t error) {
  if (error == hipErrorLaunchFailure && hipemu::has_fault()) return hipemu::fault_text();
#define HIPEMU_TEXT(name, value, text) \
  if (error == (name)) return text;
  HIPEMU_ERRORS(HIPEMU_TEXT)
  return "unknown error";
}

hipError_t hipInit(unsigned /*flags*/) { return hipSuccess; }

hipError_t hipGetDeviceCount(int* count) { return answer(count, 1); }

hipError_t hipGetDevice(int* device) { return answer(device, 0); }

hipError_t hipSetDevice(int device) {
  return device == 0 ? hipSuccess : remember(hipErrorInvalidDevice);
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int device) {
  if (device != 0) return remember(hipErrorInvalidDevice);
  hipDeviceProp_t known = hipemu::fixed_properties();
  known.totalGlobalMem = hipemu::bytes_in_pages(_SC_PHYS_PAGES);
  known.multiProcessorCount = hipemu::queried_compute_units();
  return answer(properties, known);
}

hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t attribute, int device) {
  if (device != 0) return remember(hipErrorInvalidDevice);
  if (attribute == hipDeviceAttributeMultiprocessorCount) {
    return answer(value, hipemu::queried_compute_units());
  }
  static const auto kKnown = hipemu::attributes_of(hipemu::fixed_properties());
  return kKnown.contains(attribute) ? answer(value, kKnown.at(attribute))
                                    : remember(hipErrorInvalidValue);
}

hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* kernel,
                                                        int threads, std::size_t lds_bytes) {
  const hipemu::Kernel* found = hipemu::find_kernel(kernel);
  if (found == nullptr) return remember(hipErrorInvalidDeviceFunction);
  if (threads <= 0) return remember(hipErrorInvalidValue);
  ++hipemu::queries_of_compute_units;
  const int by_lds =
      hipemu::target().lds_bytes / std::max<std::size_t>(found->static_lds_bytes + lds_bytes, 1);
  return answer(blocks, std::min({hipemu::kThreadsPerComputeUnit / threads, by_lds,
                                  hipemu::kBlocksPerComputeUnit}));
}

hipError_t hipDriverGetVersion(int* version) { return answer(version, HIP_VERSION); }

hipError_t hipRuntimeGetVersion(int* version) { return answer(version, HIP_VERSION); }

hipError_t hipDeviceReset() { return hipDeviceSynchronize(); }

hipError_t hipMemGetInfo(std::size_t* available, std::size_t* total) {
  const hipError_t error = answer(available, hipemu::bytes_in_pages(_SC_AVPHYS_PAGES));
  return error != hipSuccess ? error : answer(total, hipemu::bytes_in_pages(_SC_PHYS_PAGES));
}

hipError_t hipDeviceGetStreamPriorityRange(int* least, int* greatest) {
  for (int* priority : {least, greatest}) {
    if (priority != nullptr) *priority = 0;
  }
  return hipSuccess;
}
