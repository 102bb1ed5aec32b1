// In the worker: a copy of a buffer whose rows lie far apart. Only the pages around the rows are
// mapped, so that offsets of gigabytes take megabytes.
#pragma once

#include "harness/worker/sparse_memory.hpp"

namespace gemmgate::worker {

struct FarLayout {
  std::uint64_t rows = 0, row_bytes = 0, stride = 0;
  bool maps_between = false;

  auto operator<=>(const FarLayout&) const = default;
};

class FarRows {
 public:
  FarRows(const Plugin& plugin, const FarLayout& layout);

  /// Makes this the copy of `dense`, which is device memory. What lies around the rows gets `word`.
  void stand_in_for(std::uint8_t* dense, std::uint16_t word);
  /// Copies the dense rows to the far ones.
  void spread(void* stream) const;
  /// Copies them back, so that the dense buffer shows what a kernel has done to them.
  void gather(void* stream) const;

  std::uint8_t* data() const { return first_row_; }
  std::uint64_t mapped_bytes() const;

 private:
  const Plugin* plugin_;
  FarLayout layout_;
  SparseMemory memory_;
  std::uint8_t* first_row_;
  std::vector<std::span<std::uint8_t>> pages_;
  std::uint8_t* dense_ = nullptr;
};

}  // namespace gemmgate::worker
