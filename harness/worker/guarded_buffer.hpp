// In the worker: a device buffer between two guards, which show stray writes and feed poison to
// stray reads.
#pragma once

#include "harness/worker/sparse_memory.hpp"

namespace gemmgate::worker {

struct BufferLayout {
  std::uint64_t bytes = 0;
  bool exists_if_empty = false;  ///< with no bytes it still has an address, and guards
  std::uint64_t pitch = 0;       ///< the guards are deep enough for a tile of rows this long
  std::uint16_t guard = 0;
  Placement placement;      ///< far rows count as the usual placement; see FarRows
  std::uint64_t shift = 0;  ///< it starts this much further into its memory
};

class GuardedBuffer {
 public:
  /// How many words of device memory `queue_checks` reports into.
  static constexpr int kChecks = 3;

  GuardedBuffer(const Plugin& plugin, std::string name)
      : plugin_(&plugin), name_(std::move(name)) {}

  /// The same layout keeps the same address.
  void place(const BufferLayout& layout);
  void fill(std::uint16_t word, void* stream);
  /// Tells a sanitizer what the kernel may do with the buffer: a GEMMGATE_MEMORY_ value.
  void mark(int state, void* stream);

  /// For an input: places it, and keeps a copy of `contents` for `deliver` and for the checks.
  /// `contents` is host or device memory. If it is shorter than the layout, its rows are padded.
  void load(std::span<const std::uint8_t> contents, const BufferLayout& layout);
  void deliver(void* stream);
  /// That copy, in device memory.
  std::span<const std::uint8_t> original() const { return {original_.data(), bytes_}; }

  void queue_checks(std::uint64_t* device_results) const;
  void collect_damage(const std::uint64_t* results, std::vector<Damage>& damage) const;

  /// Null if the buffer does not exist.
  std::uint8_t* data() const { return data_; }
  std::uint64_t size() const { return bytes_; }
  /// Gives its memory back, until it is placed again.
  void release() { *this = {*plugin_, name_}; }

 private:
  /// These set data_ and back_, and return the memory that the buffer and its guards lie in.
  std::span<std::uint8_t> place_in_slab(const BufferLayout& layout);
  std::span<std::uint8_t> place_before_unmapped(const BufferLayout& layout);

  const Plugin* plugin_;
  std::string name_;
  DeviceMemory slab_, original_;
  SparseMemory sparse_;
  std::span<std::uint8_t> pages_;  ///< the mapped part of sparse_
  std::uint8_t* data_ = nullptr;
  std::uint64_t front_ = 0, bytes_ = 0, back_ = 0;
  std::uint16_t word_ = 0;
};

}  // namespace gemmgate::worker
