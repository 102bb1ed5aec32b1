// What the files of the host API share.
#pragma once

#include <hipemu/control.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>

#include "emulator/runtime/launch.hpp"

namespace hipemu {

/// Held during each API call, and so while kernels run.
std::unique_lock<std::recursive_mutex> lock_api();

/// Keeps an error for hipGetLastError, and returns it.
hipError_t remember(hipError_t error);

/// What a stream can be given to do.
struct Work {
  enum class Kind {
    kKernel,
    kMemset,
    kCopy,
    kHostFunction,
    kInternal,  ///< The emulator's or a test harness's own, such as taking an event's time.
    kDelay,
  };
  Kind kind = Kind::kInternal;
  std::function<void()> action;                ///< For anything but a kernel. It may be empty.
  std::shared_ptr<const KernelLaunch> launch;  ///< For a kernel.
  bool reaches_host = false;                   ///< Host code can see its result.
};

/// Adds `work` to the stream's capture, or reports it to the dry run, or else queues it.
hipError_t submit(hipStream_t stream, Work work);

bool is_capturing(hipStream_t stream);

/// Runs what a stream that is not capturing holds.
hipError_t finish_stream(hipStream_t stream);

/// Whether no stream has queued work.
bool streams_idle();
/// Runs what every stream holds.
void finish_queued_work();

/// Whether a kernel may use this memory: allocated or registered through HIP.
enum class Placement { kPageable, kDevice, kOverrun };
Placement placement(const void* memory, std::size_t bytes);

/// Whether this address is pageable, pinned or registered.
bool is_host_memory(const void* memory);

}  // namespace hipemu
