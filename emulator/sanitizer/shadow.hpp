// The last accesses to each piece of a range of memory.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace hipemu {

/// How a write gets to LDS.
enum class Arrival : std::uint8_t {
  kStored,   ///< By a store, which other waves can count on once its wave has waited for LDS.
  kLoading,  ///< By a load from global memory that nothing has waited for.
  kLoaded,   ///< By such a load, after the wait.
};

struct Access {
  /// Counts the blocks of all launches from 1, so stale records never need clearing.
  std::uint32_t block;
  std::uint32_t tick;  ///< Its wave's clock.
  std::int32_t site;   ///< The return address, relative to the sanitizer's own code.
  std::uint16_t thread : 10;
  std::uint16_t wave : 6;
  std::uint16_t resident : 11;
  bool writes : 1;
  bool is_atomic : 1;
  bool is_repeat : 1;  ///< A write of the value that was already there.
  Arrival arrival : 2;
};
static_assert(sizeof(Access) == 16);

struct Cell {
  Access write;
  /// The latest read, and the latest by someone else. One of them is not the next writer's own.
  /// Where atomics write, these hold the writes that they replaced.
  Access others[2];
};

/// A cell covers 16 bytes until a narrower access splits all of them. That keeps wide accesses
/// cheap, and never mistakes neighbouring bytes for each other.
class Shadow {
 public:
  explicit Shadow(std::size_t bytes) : cells_((bytes + 15) / 16) {}

  /// Calls visit(cell, its bytes) for [offset, offset + bytes).
  template <class Visit>
  __attribute__((always_inline)) void for_each(std::size_t offset, std::size_t bytes, Visit visit) {
    if (const unsigned needed = std::countr_zero(offset | bytes); needed < shift_) [[unlikely]] {
      refine(needed);
    }
    Cell* cell = &cells_[offset >> shift_];
    for (Cell* const end = cell + (bytes >> shift_); cell != end; ++cell)
      visit(*cell, std::size_t{1} << shift_);
  }

 private:
  __attribute__((noinline)) void refine(unsigned shift) {
    std::vector<Cell> finer(cells_.size() << (shift_ - shift));
    for (std::size_t i = 0; i < finer.size(); ++i) finer[i] = cells_[i >> (shift_ - shift)];
    cells_ = std::move(finer);
    shift_ = shift;
  }

  std::vector<Cell> cells_;
  unsigned shift_ = 4;
};

}  // namespace hipemu
