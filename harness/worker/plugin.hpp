// In the worker: a loaded plug-in, and its device operations with errors as exceptions.
#pragma once

#include <gemmgate/abi.h>

#include <memory>
#include <stdexcept>

#include "base/files.hpp"
#include "harness/subject.hpp"

namespace gemmgate::worker {

/// Ends a request early because of something that the plug-in's own code did.
struct KernelStopped {
  Outcome outcome;
  std::string message;
};

/// Where a call has the address of an operand. The interface has them in two arrays.
inline void*& address_of(gemmgate_call& call, int operand) {
  return operand < GEMMGATE_OPERAND_COUNT ? call.operands[operand]
                                          : call.more_operands[operand - GEMMGATE_OPERAND_COUNT];
}

class Plugin {
 public:
  explicit Plugin(const Path& path);

  SubjectInfo describe() const;
  /// Has a GPU's runtime make its context, which may take seconds.
  void start_device() const;
  const gemmgate_device& device() const { return device_; }
  gemmgate_kernel kernel(std::uint64_t index) const;

  // These run the user's own code, for the configuration with this index.

  /// Sets the call's workspace_bytes and counters_bytes. Throws KernelStopped.
  void size_buffers(std::uint64_t index, gemmgate_call& call) const;
  /// The bytes live until the next call. Throws KernelStopped.
  std::span<const std::uint8_t> repack(std::uint64_t index, int operand,
                                       const gemmgate_call& host) const;
  /// Throws KernelStopped.
  void register_scratch(std::uint64_t index, const gemmgate_call& call) const;
  /// Returns a status, for check_user.
  int launch(std::uint64_t index, const gemmgate_call& call) const;
  bool has_dry_runs() const { return table_.dry_run != nullptr; }
  /// Returns a status.
  int dry_run(std::uint64_t index, gemmgate_call& call, const gemmgate_tracer& tracer) const;

  /// For the status of a device operation, whose failure is not the kernel's fault. Throws Error.
  void check(int status) const;
  /// For the status of the user's code. Throws KernelStopped.
  void check_user(int status) const;
  /// Waits for work that includes the user's. Throws KernelStopped.
  void finish_user_work() const;
  /// Why the last call gave a status other than OK.
  std::string last_message() const;

  /// The stream of most launches.
  void* stream() const;
  /// The stream of the others, and of a second call that overlaps the first.
  void* second_stream() const;

 private:
  gemmgate_plugin table_{};
  gemmgate_device device_{};
  mutable void* stream_ = nullptr;
  mutable void* second_stream_ = nullptr;
};

/// Owns some device memory.
class DeviceMemory {
 public:
  DeviceMemory() = default;
  DeviceMemory(const Plugin& plugin, std::uint64_t bytes);

  std::uint8_t* data() const { return memory_.get(); }
  std::uint64_t size() const { return size_; }

 private:
  std::shared_ptr<std::uint8_t> memory_;
  std::uint64_t size_ = 0;
};

}  // namespace gemmgate::worker
