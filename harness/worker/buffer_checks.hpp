// In the worker: what a launch has done to guards, inputs and counters. The device does the
// searching, and only its answers come to the host.
#pragma once

#include "harness/worker/output_taker.hpp"

namespace gemmgate::worker {

class BufferChecks {
 public:
  explicit BufferChecks(const Plugin& plugin) : plugin_(plugin) {}

  /// On the plug-in's usual stream. There may be one call, or two.
  void queue(const Request& request, std::span<const PlacedCall> calls, OutputTaker& outputs);
  /// Once that stream has finished.
  void collect(LaunchReport& report);
  bool output_differs() const { return on_host_.all[kOutput] != kNone; }

 private:
  /// The buffers' checks come first, and then the first call's counters and its output.
  static constexpr std::size_t kCounters = 2 * kBuffersOfCall * GuardedBuffer::kChecks,
                               kOutput = kCounters + 1;
  /// Each is the offset of the first byte that is not as it should be, or else kNone. They have a
  /// page to themselves, which is pinned.
  struct alignas(4096) Offsets {
    std::array<std::uint64_t, kOutput + 1> all;
  };
  static constexpr std::uint64_t kNone = UINT64_MAX;

  const Plugin& plugin_;
  std::vector<const GuardedBuffer*> buffers_;
  DeviceMemory on_device_;
  bool device_has_none_ = false;
  Offsets on_host_{};
};

}  // namespace gemmgate::worker
