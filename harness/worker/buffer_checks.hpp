// In the worker: what a launch has done to guards, inputs and counters. The device does the
// searching, and only its answers come to the host.
#pragma once

#include "harness/worker/buffer_pool.hpp"

namespace gemmgate::worker {

class BufferChecks {
 public:
  explicit BufferChecks(const Plugin& plugin) : plugin_(plugin) {}

  /// On the plug-in's usual stream. There may be one call, or two.
  void queue(std::span<const PlacedCall> calls);
  /// Once that stream has finished.
  void collect(LaunchReport& report);

 private:
  /// Each is the offset of the first byte that is not as it should be, or else kNone.
  struct alignas(4096) Offsets {
    std::array<std::uint64_t, 2 * kBuffersOfCall * GuardedBuffer::kChecks + 1> all;
  };
  static constexpr std::uint64_t kNone = UINT64_MAX;

  const Plugin& plugin_;
  std::vector<const GuardedBuffer*> buffers_;
  DeviceMemory on_device_;
  bool device_has_none_ = false;
  Offsets on_host_{};  ///< The last is for the first call's counters.
};

}  // namespace gemmgate::worker
