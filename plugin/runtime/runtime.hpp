// What the parts of a plug-in's runtime share. They are compiled without the user's flags.
#pragma once

#include <gemmgate/abi.h>
#include <hip/hip_runtime_api.h>

#include <cstdint>
#include <string>

namespace gemmgate::runtime {

/// Keeps `message` for last_message, and returns `status`.
int refuse(std::string message, int status = GEMMGATE_FAILED);

/// Turns a HIP error into a status and a message, and clears it.
int check(hipError_t error, const char* action);

inline hipStream_t as_stream(void* stream) { return static_cast<hipStream_t>(stream); }

const gemmgate_device* device();

// The rest is what a GPU (gpu.hip) and the emulator (emulator.cpp) do differently.

struct BackendInfo {
  const char* name;
  bool sanitized;
};
BackendInfo backend_info();

/// Sets fill, the two searches and delay, and replaces whatever else differs. An AMD GPU's describe
/// fills in the device and then declines, if the plug-in has no code for it.
void complete_device(gemmgate_device& operations);

/// The device operations may hold work back. It must be on its stream before the user's code runs.
int queue_waiting_work();

/// A GPU's reserve, map and unreserve, in sparse_memory_gpu.cpp.
int reserve_on_gpu(std::uint64_t bytes, void** range, std::uint64_t* page_bytes);
int map_on_gpu(void* first_page, std::uint64_t bytes);
int unreserve_on_gpu(void* range);

}  // namespace gemmgate::runtime

/// The compiler of the user's sources. The build recipe defines it.
extern "C" const char gemmgate_compiler[];
