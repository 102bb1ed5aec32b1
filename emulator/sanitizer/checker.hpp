// Checks the loads, stores and atomics of the blocks that run on one host thread.
#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "emulator/runtime/observer.hpp"
#include "emulator/sanitizer/memory_map.hpp"
#include "emulator/sanitizer/order.hpp"

namespace hipemu {

/// What the blocks of one launch share. Races are looked for only among them.
struct LaunchState {
  std::uint32_t first_block = 0;  ///< The number of its block 0.
  std::uint32_t block_count = 0;
  Publications publications;

  bool has_block(std::uint32_t number) const { return number - first_block < block_count; }
};

/// What all checkers share.
struct SanitizerState {
  MemoryMap memory;
  LaunchState* launch = nullptr;  ///< The one whose turn it is.
  std::uint32_t next_block = 1;
  /// For each resident block: a global store that has been recorded, and may not have landed yet.
  struct alignas(64) InFlight {
    std::atomic<std::uintptr_t> address = 0;
  };
  std::array<InFlight, kMaxResidentBlocks> stores;
};

/// One access, as it is about to happen.
struct Touch {
  const Lane& lane;
  std::uintptr_t address;
  std::size_t bytes;
  std::uintptr_t site;
  bool reads, writes, is_atomic;
  bool only_replaces = false;  ///< An atomic whose new value owes nothing to the old one.
};

class Checker final : public BlockObserver {
 public:
  Checker(SanitizerState& shared, Block& block);

  /// A plain load or store.
  template <bool kWrites>
  void check(Lane& lane, std::uintptr_t address, std::size_t bytes, std::uintptr_t site);

  /// Checks and performs a volatile load or store of an integer that may be a flag.
  std::uint64_t volatile_flag(Lane& lane, const Atomic& operation, std::uintptr_t site);

  /// See hipemu_loading_lds().
  void begin_loading(const Lane& lane, AddressRange range, Ticket ticket);

  void begin_block() override;
  void end_block() override { settle(); }
  void add_lds(const Field& array, bool is_dynamic) override;
  void waited(const Wave& wave, Counter counter) override;
  void wave_met(const Wave& wave) override { order_.tick(wave.index); }
  void arrive(const Wave& wave) override { order_.arrive(wave.index); }
  void open_barrier() override { order_.open_barrier(); }
  void pass_barrier(const Wave& wave) override { order_.pass_barrier(wave.index); }
  void fence(const Wave& wave) override { order_.fence(wave.index); }
  std::uint64_t atomic(Lane& lane, const Atomic& operation, std::uintptr_t site) override;

 private:
  /// A range in which every access is checked in the same way. With neither shadow, any read is
  /// fine.
  struct Area {
    AddressRange range;
    Shadow* lds = nullptr;
    const Region* global = nullptr;
    const char* name = nullptr;  ///< Of an LDS array.
  };

  /// A store that races unless it turns out to write the value that was there.
  struct Suspect {
    Touch touch;
    Area area;
    Access conflict;
    std::vector<char> old_value;
    std::vector<AddressRange> overlaps;  ///< The parts of the store that conflict.
  };

  /// A load on its way to LDS.
  struct Loading {
    Shadow* shadow;
    std::uint32_t offset, bytes;
    Ticket ticket;
    std::uint32_t tick;
  };

  Access record_of(const Touch& touch) const;
  void check_anywhere(Touch touch);
  std::optional<Area> find_area(const Touch& touch);
  void check_lds(const Touch& touch, const Area& area);
  void check_global(const Touch& touch, const Area& area);
  std::uint64_t synchronize(const Touch& touch, const Area& area, const Atomic& operation);
  void handle_conflict(const Touch& touch, const Area& area, const Access& conflict);
  /// Finishes with the last store, which has landed by now.
  void settle();

  // In messages.cpp.
  std::string describe(const Touch& touch, const Area& area) const;
  void report_race(const Touch& touch, const Area& area, const Access& conflict) const;
  void report_uninitialized(const Touch& touch, const Area& area) const;
  void report_forbidden(const Touch& touch, const Region& region) const;
  /// Ends the launch unless the access is sure to hit harmless memory.
  void report_stray(const Touch& touch) const;

  SanitizerState& shared_;
  Block& block_;
  const bool counts_stores_ = target().is_cdna();  ///< RDNA has another counter for global stores.
  BlockOrder order_;
  std::uint32_t number_ = 0;
  bool unsettled_ = false;
  std::optional<Suspect> suspect_;
  std::vector<AddressRange> overlaps_;  ///< Of the access that is being checked.
  std::vector<Area> lds_arrays_;
  std::map<const Field*, Shadow> lds_shadows_;  ///< Null stands for every dynamic array.
  std::array<std::deque<Loading>, kMaxWaves> loadings_;
  /// Indexed by call site: one instruction mostly stays within one buffer.
  std::array<Area, 128> recent_;
};

/// In messages.cpp.
void report_early_use(const Lane& lane, Ticket ticket, std::uintptr_t site);

std::int32_t pack_site(std::uintptr_t site);
std::uintptr_t unpack_site(std::int32_t packed);

}  // namespace hipemu
