// In the worker: a device buffer between two guards, which show stray writes and feed poison to
// stray reads.
#pragma once

#include "harness/worker/plugin.hpp"

namespace gemmgate::worker {

class GuardedBuffer {
 public:
  /// How many words of device memory `queue_checks` reports into.
  static constexpr int kChecks = 3;

  GuardedBuffer(const Plugin& plugin, std::string name)
      : plugin_(&plugin), name_(std::move(name)) {}

  /// Makes it `bytes` long, with guards of `word` deep enough for a tile of rows of `pitch` bytes.
  /// The same size keeps the same address.
  void place(std::uint64_t bytes, std::uint64_t pitch, std::uint16_t word);
  void fill(std::uint16_t word, void* stream);
  /// Tells a sanitizer what the kernel may do with the buffer: a GEMMGATE_MEMORY_ value.
  void mark(int state, void* stream);

  /// For an input: places it, and keeps a copy of `contents` for `deliver` and for the checks.
  void load(std::span<const std::uint8_t> contents, std::uint64_t pitch, std::uint16_t word);
  void deliver(void* stream);

  void queue_checks(std::uint64_t* device_results) const;
  void collect_damage(const std::uint64_t* results, std::vector<Damage>& damage) const;

  std::uint8_t* data() const { return bytes_ > 0 ? slab_.data() + front_ : nullptr; }
  std::uint64_t size() const { return bytes_; }

 private:
  const Plugin* plugin_;
  std::string name_;
  DeviceMemory slab_, original_;
  std::uint64_t front_ = 0, bytes_ = 0, back_ = 0;
  std::uint16_t word_ = 0;
};

}  // namespace gemmgate::worker
