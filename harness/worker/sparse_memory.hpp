// In the worker: a range of device addresses that fault until they are mapped.
#pragma once

#include "harness/worker/plugin.hpp"

namespace gemmgate::worker {

class SparseMemory {
 public:
  SparseMemory() = default;
  SparseMemory(const Plugin& plugin, std::uint64_t bytes);

  /// Maps the pages that hold these offsets. Each call must start past the start of the one before.
  /// Returns the pages that are new.
  std::span<std::uint8_t> map(std::uint64_t begin, std::uint64_t end);

  std::uint8_t* data() const { return range_.get(); }

 private:
  const Plugin* plugin_ = nullptr;
  std::shared_ptr<std::uint8_t> range_;
  std::uint64_t page_bytes_ = 0, mapped_end_ = 0;
};

}  // namespace gemmgate::worker
