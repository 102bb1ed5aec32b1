// Errors, the description of the device, and the calls that have nothing to do on a CPU.
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <utility>

#include "emulator/runtime/host.hpp"
#include "emulator/runtime/limits.hpp"
#include "emulator/runtime/reports.hpp"

namespace hipemu {
namespace {

thread_local hipError_t last_error = hipSuccess;

std::size_t bytes_in_pages(int name) { return sysconf(name) * sysconf(_SC_PAGESIZE); }

// Launchers size their grids from these, so they are the same on every host.
constexpr hipDeviceProp_t kProperties = {
    .name = "HIP emulator (gfx1201 on the CPU)",
    .gcnArchName = "gfx1201",
    .totalConstMem = 0x7FFFFFFF,
    .sharedMemPerBlock = kLdsBytes,
    .sharedMemPerBlockOptin = kLdsBytes,
    .sharedMemPerMultiprocessor = kLdsBytes,
    .maxSharedMemoryPerMultiProcessor = kLdsBytes,
    .regsPerBlock = 65536,
    .warpSize = kWaveSize,
    .maxThreadsPerBlock = kMaxBlockThreads,
    .maxThreadsPerMultiProcessor = 2048,
    .maxThreadsDim = {kMaxBlockThreads, kMaxBlockThreads, kMaxBlockThreads},
    .maxGridSize = {0x7FFFFFFF, 65536, 65536},
    .clockRate = 1000000,
    .memoryClockRate = 1000000,
    .memoryBusWidth = 256,
    .major = 12,
    .l2CacheSize = 8 << 20,
    .managedMemory = 1,
    .canMapHostMemory = 1};

constexpr std::pair<hipDeviceAttribute_t, int> kAttributes[] = {
    {hipDeviceAttributeClockRate, kProperties.clockRate},
    {hipDeviceAttributeComputeCapabilityMajor, kProperties.major},
    {hipDeviceAttributeComputeCapabilityMinor, kProperties.minor},
    {hipDeviceAttributeCooperativeLaunch, kProperties.cooperativeLaunch},
    {hipDeviceAttributeL2CacheSize, kProperties.l2CacheSize},
    {hipDeviceAttributeMaxBlockDimX, kProperties.maxThreadsDim[0]},
    {hipDeviceAttributeMaxBlockDimY, kProperties.maxThreadsDim[1]},
    {hipDeviceAttributeMaxBlockDimZ, kProperties.maxThreadsDim[2]},
    {hipDeviceAttributeMaxGridDimX, kProperties.maxGridSize[0]},
    {hipDeviceAttributeMaxGridDimY, kProperties.maxGridSize[1]},
    {hipDeviceAttributeMaxGridDimZ, kProperties.maxGridSize[2]},
    {hipDeviceAttributeMaxRegistersPerBlock, kProperties.regsPerBlock},
    {hipDeviceAttributeMaxSharedMemoryPerBlock, kLdsBytes},
    {hipDeviceAttributeMaxSharedMemoryPerMultiprocessor, kLdsBytes},
    {hipDeviceAttributeMaxThreadsPerBlock, kProperties.maxThreadsPerBlock},
    {hipDeviceAttributeMaxThreadsPerMultiProcessor, kProperties.maxThreadsPerMultiProcessor},
    {hipDeviceAttributeMemoryBusWidth, kProperties.memoryBusWidth},
    {hipDeviceAttributeMemoryClockRate, kProperties.memoryClockRate},
    {hipDeviceAttributeSharedMemPerBlockOptin, kLdsBytes},
    {hipDeviceAttributeWallClockRate, kProperties.clockRate},
    {hipDeviceAttributeWarpSize, kProperties.warpSize}};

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

hipError_t check_function_attribute(hipFuncAttribute attribute, int value) {
  const bool too_much = attribute == hipFuncAttributeMaxDynamicSharedMemorySize &&
                        static_cast<std::size_t>(value) > kLdsBytes;
  return too_much ? remember(hipErrorInvalidValue) : hipSuccess;
}

hipError_t blocks_per_multiprocessor(int* blocks, int threads, std::size_t lds_bytes) {
  if (threads <= 0) return remember(hipErrorInvalidValue);
  ++queries_of_compute_units;
  const int by_lds = kLdsBytes / std::max<std::size_t>(lds_bytes, 1);
  return answer(blocks, std::min({kProperties.maxThreadsPerMultiProcessor / threads, by_lds,
                                  kBlocksPerComputeUnit}));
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
  hipDeviceProp_t known = hipemu::kProperties;
  known.totalGlobalMem = hipemu::bytes_in_pages(_SC_PHYS_PAGES);
  known.multiProcessorCount = hipemu::queried_compute_units();
  return answer(properties, known);
}

hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t attribute, int device) {
  if (device != 0) return remember(hipErrorInvalidDevice);
  if (attribute == hipDeviceAttributeMultiprocessorCount) {
    return answer(value, hipemu::queried_compute_units());
  }
  for (const auto& [name, known] : hipemu::kAttributes) {
    if (name == attribute) return answer(value, known);
  }
  return remember(hipErrorInvalidValue);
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
