// In the worker.
#include "harness/worker/guarded_buffer.hpp"

#include <unistd.h>

#include <algorithm>

namespace gemmgate::worker {
namespace {

constexpr std::uint64_t kFrontGuard = 16 << 10;
constexpr std::uint64_t kDeepestGuard = 16 << 20;
constexpr std::uint64_t kGuardRows = 256;

// compute-sanitizer knows only whole allocations, so guards would hide an overrun from it.
bool under_compute_sanitizer() {
  static const bool found = [] {
    for (char** entry = environ; *entry != nullptr; ++entry) {
      if (std::string_view(*entry).starts_with("NV_SANITIZER_INJECTION")) return true;
    }
    return false;
  }();
  return found;
}

}  // namespace

void GuardedBuffer::place(std::uint64_t bytes, std::uint64_t pitch, std::uint16_t word) {
  const gemmgate_device& device = plugin_->device();
  const bool guarded = bytes > 0 && !under_compute_sanitizer();
  const std::uint64_t used_before = front_ + bytes_;
  front_ = guarded ? kFrontGuard : 0;
  back_ = guarded ? std::min(kFrontGuard + kGuardRows * pitch, kDeepestGuard) : 0;
  bytes_ = bytes;
  word_ = word;
  if (bytes == 0) return;

  const std::uint64_t needed = front_ + bytes + back_;
  std::uint64_t to_close = used_before;
  if (guarded ? needed > slab_.size() : needed != slab_.size()) {
    plugin_->check(device.synchronize());
    slab_ = {};
    slab_ = DeviceMemory(*plugin_, guarded ? needed + needed / 8 : needed);
    to_close = slab_.size();
  }
  if (!guarded) return;
  const std::string label = "the guard of " + name_;
  plugin_->check(device.mark(slab_.data(), to_close, GEMMGATE_MEMORY_NO_ACCESS, label.c_str(),
                             plugin_->stream()));
  plugin_->check(device.fill(slab_.data(), word, front_, plugin_->stream()));
  plugin_->check(device.fill(data() + bytes, word, back_, plugin_->stream()));
}

void GuardedBuffer::fill(std::uint16_t word, void* stream) {
  if (bytes_ > 0) plugin_->check(plugin_->device().fill(data(), word, bytes_, stream));
}

void GuardedBuffer::mark(int state, void* stream) {
  if (bytes_ > 0)
    plugin_->check(plugin_->device().mark(data(), bytes_, state, name_.c_str(), stream));
}

void GuardedBuffer::load(std::span<const std::uint8_t> contents, std::uint64_t pitch,
                         std::uint16_t word) {
  place(contents.size(), pitch, word);
  if (contents.empty()) return;
  if (original_.size() < bytes_) {
    plugin_->check(plugin_->device().synchronize());
    original_ = {};
    original_ = DeviceMemory(*plugin_, bytes_);
  }
  plugin_->check(
      plugin_->device().copy(original_.data(), contents.data(), bytes_, plugin_->stream()));
  mark(GEMMGATE_MEMORY_READ_ONLY, plugin_->stream());
}

void GuardedBuffer::deliver(void* stream) {
  if (bytes_ > 0) plugin_->check(plugin_->device().copy(data(), original_.data(), bytes_, stream));
}

void GuardedBuffer::queue_checks(std::uint64_t* device_results) const {
  if (bytes_ == 0) return;
  const gemmgate_device& device = plugin_->device();
  void* stream = plugin_->stream();
  if (front_ > 0) {
    plugin_->check(device.find_unfilled(slab_.data(), word_, front_, device_results, stream));
    plugin_->check(device.find_unfilled(data() + bytes_, word_, back_, device_results + 1, stream));
  }
  if (original_.size() > 0) {
    plugin_->check(
        device.find_difference(data(), original_.data(), bytes_, device_results + 2, stream));
  }
}

void GuardedBuffer::collect_damage(const std::uint64_t* results,
                                   std::vector<Damage>& damage) const {
  if (results[0] != UINT64_MAX)
    damage.push_back(
        {.buffer = name_, .place = Damage::Place::kBefore, .offset = front_ - results[0]});
  if (results[1] != UINT64_MAX)
    damage.push_back({.buffer = name_, .place = Damage::Place::kAfter, .offset = results[1]});
  if (results[2] != UINT64_MAX)
    damage.push_back({.buffer = name_, .place = Damage::Place::kInside, .offset = results[2]});
}

}  // namespace gemmgate::worker
