// In the worker.
#include "harness/worker/buffer_checks.hpp"

#include <algorithm>
#include <utility>

namespace gemmgate::worker {

void BufferChecks::queue(const Request& request, std::span<const PlacedCall> calls,
                         OutputTaker& outputs) {
  buffers_.clear();
  for (const PlacedCall& call : calls) {
    for (const GuardedBuffer* buffer : call.buffers) {
      if (std::ranges::count(buffers_, buffer) == 0) buffers_.push_back(buffer);
    }
  }
  const gemmgate_device& device = plugin_.device();
  void* stream = plugin_.stream();
  if (on_device_.size() == 0) {
    on_device_ = DeviceMemory(plugin_, sizeof on_host_.all);
    device.pin(&on_host_, sizeof on_host_);  // If it cannot, the copy is only slower.
  }
  auto* offsets = reinterpret_cast<std::uint64_t*>(on_device_.data());
  if (!std::exchange(device_has_none_, false))
    plugin_.check(device.fill(offsets, 0xFFFF, on_device_.size(), stream));
  for (std::size_t i = 0; i < buffers_.size(); ++i)
    buffers_[i]->queue_checks(offsets + i * GuardedBuffer::kChecks);
  if (const GuardedBuffer& counters = *buffers_[kCountersBuffer]; counters.size() > 0) {
    plugin_.check(
        device.find_unfilled(counters.data(), 0, counters.size(), offsets + kCounters, stream));
  }
  outputs.queue_comparison(request, offsets + kOutput);
  plugin_.check(device.copy(on_host_.all.data(), offsets, on_device_.size(), stream));
}

void BufferChecks::collect(LaunchReport& report) {
  device_has_none_ = std::ranges::min(on_host_.all) == kNone;
  for (std::size_t i = 0; i < buffers_.size(); ++i)
    buffers_[i]->collect_damage(&on_host_.all[i * GuardedBuffer::kChecks], report.damage);
  report.counters_left_set = on_host_.all[kCounters] != kNone;
}

}  // namespace gemmgate::worker
