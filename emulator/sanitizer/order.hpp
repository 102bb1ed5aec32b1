// Which accesses are ordered before which.
//
// Each wave has a clock that ticks whenever its lanes meet. Within a block, barriers and atomics in
// LDS pass on what a wave knows of the others' clocks. Between blocks, a fence followed by an
// integer atomic publishes what the fencing wave knew, and any later atomic on that address picks
// it up. No fence is asked of the receiver, as production split-K kernels have none. A volatile
// flag counts as an atomic.
//
// A barrier does not wait for stores. So a second clock tells which of a wave's stores to LDS have
// landed, and only those are ordered before what other waves do.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <mutex>
#include <unordered_map>
#include <unordered_set>

#include "emulator/runtime/limits.hpp"
#include "emulator/sanitizer/shadow.hpp"

namespace hipemu {

/// For each wave of a block: its accesses before this tick.
using Ticks = std::array<std::uint32_t, kMaxWaves>;

/// One block's published accesses, and everything that its parents hold. Sharing these nodes keeps
/// a counter that thousands of blocks bump from costing quadratic time.
struct History {
  const History* parents[2];
  std::uint32_t block;
  Ticks ticks;
};

/// What the blocks of one launch have published.
struct Publications {
  std::mutex mutex;
  std::deque<History> histories;
  std::unordered_map<std::uintptr_t, const History*> latest;
};

class BlockOrder {
 public:
  void begin(Publications& publications, std::uint32_t block, unsigned wave_count);

  std::uint32_t clock(unsigned wave) const { return views_[wave].known[wave]; }
  void tick(unsigned wave) { ++views_[wave].known[wave]; }
  /// The wave has waited for its stores to LDS.
  void land(unsigned wave) { views_[wave].landed[wave] = ++views_[wave].known[wave]; }
  void arrive(unsigned wave);
  void open_barrier() { opened_ = arrived_; }
  void pass_barrier(unsigned wave);
  void fence(unsigned wave) { views_[wave].fenced = views_[wave].known; }
  /// Whether this wave has fenced, or knows that another wave of its block has.
  bool has_fenced(unsigned wave) const { return views_[wave].fenced != Ticks{}; }

  /// An integer atomic, or a volatile flag. For global memory the caller holds the publications'
  /// mutex.
  void exchange_in_lds(unsigned wave, std::uintptr_t address, bool reads, bool writes);
  void exchange_in_global(unsigned wave, std::uintptr_t address, bool reads, bool writes);
  bool has_read_atomically(std::uintptr_t address) const { return flags_read_.contains(address); }

  /// Whether an access of this block to global memory comes before `now`.
  bool comes_after(const Access& now, const Access& earlier) const {
    return earlier.tick < views_[now.wave].known[earlier.wave] || earlier.thread == now.thread;
  }
  /// Whether an access of this block to LDS comes before `now`.
  bool follows_in_block(const Access& now, const Access& earlier) const {
    const bool same_wave = earlier.wave == now.wave;
    if (earlier.arrival == Arrival::kLoading) return same_wave && now.writes;
    const bool must_land =
        !same_wave && earlier.writes && !earlier.is_atomic && earlier.arrival == Arrival::kStored;
    const View& view = views_[now.wave];
    return earlier.tick < (must_land ? view.landed : view.known)[earlier.wave] ||
           earlier.thread == now.thread;
  }
  /// Whether only a wait is missing for that.
  bool lacks_wait(unsigned wave, const Access& earlier) const {
    return earlier.arrival == Arrival::kLoading || earlier.tick < views_[wave].known[earlier.wave];
  }
  bool follows_other_block(unsigned wave, const Access& earlier);

 private:
  struct View {
    Ticks known, landed, fenced;
    const History* received;
  };
  /// A view's `received`, worked out as far as queries have needed it.
  struct Digest {
    std::unordered_set<const History*> seen;
    std::unordered_map<std::uint32_t, Ticks> blocks;
    const History* up_to = nullptr;
  };

  const History* joined(const History* left, const History* right);
  void absorb(View& view, const View& other);

  Publications* publications_ = nullptr;
  std::uint32_t block_ = 0;
  std::array<View, kMaxWaves> views_ = {};
  std::array<Digest, kMaxWaves> digests_;
  View arrived_ = {}, opened_ = {};
  std::unordered_map<std::uintptr_t, View> lds_flags_;
  std::unordered_set<std::uintptr_t> flags_read_;
};

}  // namespace hipemu
