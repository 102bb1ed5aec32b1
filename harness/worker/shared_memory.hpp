// In both the parent and the worker: the memory in which operands and outputs travel.
#pragma once

#include <cstdint>
#include <span>

namespace gemmgate::worker {

/// Memory that gemmgate shares with its workers. It only grows, and growing may move it.
class SharedMemory {
 public:
  /// A new, empty area.
  SharedMemory();
  /// An area that another process made.
  explicit SharedMemory(int descriptor) : descriptor_(descriptor) {}
  ~SharedMemory();
  SharedMemory(const SharedMemory&) = delete;
  SharedMemory& operator=(const SharedMemory&) = delete;

  int descriptor() const { return descriptor_; }
  std::span<std::uint8_t> mapped() const { return mapped_; }

  /// For the owner: makes room for `bytes`.
  std::uint8_t* reserve(std::uint64_t bytes);
  /// For the others: maps the area at its present size.
  void follow();

 private:
  void map(std::uint64_t bytes);

  int descriptor_;
  std::span<std::uint8_t> mapped_;
};

}  // namespace gemmgate::worker
