// In the worker.
#include "harness/worker/guarded_buffer.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/parallel.hpp"

namespace gemmgate::worker {
namespace {

constexpr std::uint64_t kFrontGuard = 16 << 10;
constexpr std::uint64_t kDeepestGuard = 16 << 20;
constexpr std::uint64_t kGuardRows = 256;
constexpr std::uint64_t kUnmappedBytes = 64 << 20;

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

void GuardedBuffer::place(const BufferLayout& layout) {
  data_ = nullptr;
  bytes_ = 0;
  if (layout.bytes == 0 && !layout.exists_if_empty) return;
  front_ = under_compute_sanitizer() ? 0 : kFrontGuard;
  word_ = layout.guard;
  const std::span<std::uint8_t> memory = layout.placement.kind == Placement::Kind::kBeforeUnmapped
                                             ? place_before_unmapped(layout)
                                             : place_in_slab(layout);
  bytes_ = layout.bytes;
  if (front_ == 0) return;

  const gemmgate_device& device = plugin_->device();
  void* stream = plugin_->stream();
  const std::string label = "the guard of " + name_;
  plugin_->check(
      device.mark(memory.data(), memory.size(), GEMMGATE_MEMORY_NO_ACCESS, label.c_str(), stream));
  plugin_->check(device.fill(data_ - front_, word_, front_, stream));
  plugin_->check(device.fill(data_ + bytes_, word_, back_, stream));
}

std::span<std::uint8_t> GuardedBuffer::place_in_slab(const BufferLayout& layout) {
  const bool guarded = front_ > 0;
  back_ = guarded ? std::min(kFrontGuard + kGuardRows * layout.pitch, kDeepestGuard) : 0;
  // The address is `residue` more than a multiple of `period`. A slab's is a multiple of 256.
  const std::uint64_t alignment = layout.placement.alignment;
  const std::uint64_t residue =
      layout.placement.kind == Placement::Kind::kLeastAligned ? alignment : 0;
  const std::uint64_t period = alignment + residue;
  const std::uint64_t lead = front_ + layout.shift;
  const std::uint64_t slack = period > kUsualAlignment ? period : residue;

  const std::uint64_t needed = std::max<std::uint64_t>(lead + slack + layout.bytes + back_, 1);
  if (guarded ? needed > slab_.size() : needed != slab_.size()) {
    plugin_->check(plugin_->device().synchronize());
    slab_ = {};
    slab_ = DeviceMemory(*plugin_, guarded ? needed + needed / 8 : needed);
  }
  std::uint8_t* earliest = slab_.data() + lead;
  data_ = earliest + (residue - reinterpret_cast<std::uintptr_t>(earliest)) % period;
  return {slab_.data(), slab_.size()};
}

std::span<std::uint8_t> GuardedBuffer::place_before_unmapped(const BufferLayout& layout) {
  const std::uint64_t rounded = round_up(layout.bytes, layout.placement.alignment);
  if (front_ + rounded > pages_.size()) {
    pages_ = {};
    sparse_ = {};
    sparse_ = SparseMemory(*plugin_, front_ + rounded + kUnmappedBytes);
    pages_ = sparse_.map(0, front_ + rounded);
  }
  data_ = pages_.data() + pages_.size() - rounded;
  back_ = rounded - layout.bytes;
  return pages_;
}

void GuardedBuffer::fill(std::uint16_t word, void* stream) {
  if (bytes_ > 0) plugin_->check(plugin_->device().fill(data(), word, bytes_, stream));
}

void GuardedBuffer::mark(int state, void* stream) {
  if (bytes_ > 0)
    plugin_->check(plugin_->device().mark(data(), bytes_, state, name_.c_str(), stream));
}

void GuardedBuffer::load(std::span<const std::uint8_t> contents, const BufferLayout& layout) {
  const gemmgate_device& device = plugin_->device();
  void* stream = plugin_->stream();
  place(layout);
  if (contents.empty()) return;
  if (original_.size() < bytes_) {
    plugin_->check(device.synchronize());
    original_ = {};
    original_ = DeviceMemory(*plugin_, bytes_);
  }
  if (contents.size() == bytes_) {
    plugin_->check(device.copy(original_.data(), contents.data(), bytes_, stream));
  } else {
    const std::uint64_t rows = bytes_ / layout.pitch;
    const std::uint64_t row_bytes = contents.size() / rows;
    plugin_->check(device.fill(original_.data(), layout.guard, bytes_, stream));
    plugin_->check(device.copy_rows(original_.data(), layout.pitch, contents.data(), row_bytes,
                                    row_bytes, rows, stream));
  }
  mark(GEMMGATE_MEMORY_READ_ONLY, stream);
}

void GuardedBuffer::deliver(void* stream) {
  if (bytes_ > 0) plugin_->check(plugin_->device().copy(data(), original_.data(), bytes_, stream));
}

void GuardedBuffer::queue_checks(std::uint64_t* device_results) const {
  if (data_ == nullptr) return;
  const gemmgate_device& device = plugin_->device();
  void* stream = plugin_->stream();
  if (front_ > 0) {
    plugin_->check(device.find_unfilled(data_ - front_, word_, front_, device_results, stream));
    plugin_->check(device.find_unfilled(data() + bytes_, word_, back_, device_results + 1, stream));
  }
  if (original_.size() > 0 && bytes_ > 0) {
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
