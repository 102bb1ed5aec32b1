// Brings scales that are stored as [rows][groups] to LDS. A slab needs only one or two from each
// row, which is too little to copy in chunks, so each thread loads those of one row and group.
#pragma once

#include "kernels/gemm/tiling.hpp"

namespace gemmgate::kernels {

/// The start of one row of a [rows][ceil(K / kGroup)] array.
template <class Element, int kGroup>
GEMMGATE_DEVICE const Element* row_of_groups(const void* array, int row, int depth) {
  return static_cast<const Element*>(array) + int64_t{row} * ceil_div(depth, kGroup);
}

/// A thread's share of gathering, used like a TileCopy. The Source is made for one of the tile's
/// kRows, and has:
///   kGroup                  the k that one group covers
///   Loaded, load(group)     what memory holds for a group
///   Entry, entry(loaded)    what the mainloop wants in its place
///   rows_left(...)          how many rows the array has, from the tile's first on
/// Rows and groups outside the array get the entry of zeros.
template <class Tiling, int kRows, class Source>
class Gather {
  using Entry = typename Source::Entry;
  using Loaded = typename Source::Loaded;
  static constexpr int kGroup = Source::kGroup;
  static constexpr int kEntries = Tiling::kDepth / kGroup * kRows;
  static_assert(Tiling::kDepth % kGroup == 0 && kEntries <= Tiling::kThreads);

 public:
  static constexpr int kBytes = kEntries * sizeof(Entry);

  GEMMGATE_DEVICE Gather(const Problem& problem, const Work& work)
      : source_(problem, work, thread_index() % kRows),
        group_(work.k / kGroup + thread_index() / kRows) {
    const bool inside = takes_part() && thread_index() % kRows < Source::rows_left(problem, work);
    groups_ = inside ? ceil_div(problem.k, kGroup) : 0;
  }

  GEMMGATE_DEVICE void copy_if_ragged(uint8_t* /*tile*/) const {}

  /// Nothing uses the values before finish, so the loads are in flight while the wave multiplies.
  GEMMGATE_DEVICE void start(uint8_t* /*tile*/, bool wanted) {
    loaded_ = wanted && group_ < groups_ ? source_.load(group_) : Loaded{};
    group_ += Tiling::kDepth / kGroup;
  }

  GEMMGATE_DEVICE void finish(uint8_t* tile) const {
    if (takes_part()) reinterpret_cast<Entry*>(tile)[thread_index()] = Source::entry(loaded_);
  }

  /// `row` counts from the start of the tile, and `k` from the start of the slab.
  static GEMMGATE_DEVICE const Entry& read(const uint8_t* tile, unsigned row, unsigned k) {
    return reinterpret_cast<const Entry*>(tile)[k / kGroup * kRows + row];
  }

 private:
  static GEMMGATE_DEVICE bool takes_part() { return thread_index() < kEntries; }

  Source source_;
  int group_;   ///< The next that this thread loads.
  int groups_;  ///< 0 for a thread that has no row.
  Loaded loaded_;
};

}  // namespace gemmgate::kernels
