// In the worker: a copy of a buffer whose rows lie far apart. Only the pages around the rows are
// mapped, so that offsets of gigabytes take megabytes.
#pragma once

#include "harness/worker/sparse_memory.hpp"

namespace gemmgate::worker {

class FarRows {
 public:
  /// `dense` is device memory, in rows of `row_bytes`. What lies around the far rows holds `word`.
  FarRows(const Plugin& plugin, std::span<std::uint8_t> dense, std::uint64_t row_bytes,
          std::uint64_t stride, std::uint16_t word, bool maps_between);

  std::uint8_t* data() const { return first_row_; }
  /// Copies the dense rows to the far ones.
  void spread(void* stream) const;
  /// Copies them back, so that the dense buffer shows what a kernel has done to them.
  void gather(void* stream) const;

 private:
  const Plugin* plugin_;
  std::span<std::uint8_t> dense_;
  std::uint64_t row_bytes_, rows_, stride_;
  SparseMemory memory_;
  std::uint8_t* first_row_;
};

}  // namespace gemmgate::worker
