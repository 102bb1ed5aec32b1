// What a test harness can ask of the emulator beyond the HIP API.
#pragma once

#include <hip/hip_runtime_api.h>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace hipemu {

/// Queues host work. The sanitizer does not see its accesses.
hipError_t enqueue(hipStream_t stream, std::function<void()> work);

/// Holds `stream` back until no other stream has work that can run.
hipError_t hold_back(hipStream_t stream);

/// hipMemcpy2DAsync, unseen by the sanitizer.
hipError_t copy_unseen(void* to, std::size_t to_pitch, const void* from, std::size_t from_pitch,
                       std::size_t row_bytes, std::size_t rows, hipStream_t stream);

/// While this is on, streams take turns: one fill, one copy or one block of a kernel each. A block
/// that waits for others keeps the turn until they have let it finish.
void interleave_streams(bool on);

/// Sparse memory: addresses that a kernel faults on until they are mapped, in whole pages.
hipError_t reserve(void** range, std::size_t bytes);
hipError_t map(void* first_page, std::size_t bytes);
/// Waits for all queued work, and frees the mapped pages too.
hipError_t unreserve(void* range);
std::size_t page_bytes();

/// What LDS and new device memory hold before they are written, from now on. It starts as 0xFF.
void set_unwritten_byte(unsigned char byte);

/// How often the host has asked for something that depends on the count of compute units.
std::uint64_t compute_unit_queries();

/// What is wrong with the emulator's environment variables, or with the GPUs that the files were
/// compiled for, or nothing. The emulator ends the process when it first needs them.
std::string environment_error();

/// Picks the order of blocks and waves in the launches that run from now on.
void seed_schedule(std::uint64_t seed);

/// How many blocks have started, in all launches. It may be called while one runs.
std::uint64_t blocks_started();

/// By default, faults and findings go to standard error and make the program's exit status 1.
/// After this call they are kept for take_fault() and take_findings().
void collect_reports();

enum class FaultKind {
  kError,
  kDeadlock,
  kOutOfMemory,  ///< The emulator itself ran out, which is not the kernel's doing.
};

/// Why a launch failed, or nothing. No kernel runs between a fault and this call.
std::string take_fault();
/// The kind of the latest fault.
FaultKind fault_kind();

/// The kernel instantiations that ran since the last call, each once.
std::vector<std::string> take_launches();

/// Every kernel instantiation in this program or library, named as take_launches() names it.
std::vector<std::string> compiled_kernels();

/// One piece of work that host code queued. The fields after `kind` are for kernels.
struct Queued {
  enum class Kind { kKernel, kMemset, kCopy, kOther } kind;
  const char* kernel = nullptr;  ///< As take_launches() names it. The pointer stays valid.
  dim3 grid{0, 0, 0}, block{0, 0, 0};
};

/// Calls `host_code`. The work that any thread queues meanwhile goes to `visit`, and never runs.
/// Waits succeed at once, and the ranges of fills and copies are not checked. Returns false if the
/// host code needed results from the device: it copied to host memory, or queued a host function.
bool dry_run(const std::function<void()>& host_code,
             const std::function<void(const Queued&)>& visit);

enum class MemoryState { kDefined, kUndefined, kReadOnly, kNoAccess };

/// Queues a change to what the sanitizer assumes of a range within one allocation.
hipError_t mark(void* memory, std::size_t bytes, MemoryState state, const std::string& label,
                hipStream_t stream);

struct Finding {
  std::string kind, message, kernel, file;
  unsigned line = 0;
  dim3 block{0, 0, 0}, thread{0, 0, 0};
};
/// Reads of unwritten memory come last, because they may be harmless.
std::vector<Finding> take_findings();

/// Whether this program or library was linked with the sanitizer.
bool sanitized();

}  // namespace hipemu
