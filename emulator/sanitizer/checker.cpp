#include "emulator/sanitizer/checker.hpp"

#include <dlfcn.h>

#include <cstring>
#include <utility>

#include "emulator/runtime/grid.hpp"

#define HIPEMU_HOT __attribute__((always_inline)) inline

namespace hipemu {
namespace {

template <class Object>
AddressRange range_of(const Object* object, std::size_t bytes = sizeof(Object)) {
  return {reinterpret_cast<std::uintptr_t>(object), bytes};
}

// Records `access`. If an earlier one races with it, it sets `conflict` to that, and returns true.
// `is_own` tells the accesses of the same wave, or block, from those of others.
template <class Races, class IsOwn>
HIPEMU_HOT bool visit_cell(Cell& cell, const Access& access, std::optional<Access>& conflict,
                           Races races, IsOwn is_own) {
  bool has_conflict = false;
  if (races(cell.write) && (access.writes || !cell.write.is_repeat)) [[unlikely]] {
    conflict = cell.write;
    has_conflict = true;
  }
  if (access.writes || cell.write.is_atomic) {
    for (const Access& other : cell.others) {
      if ((access.writes || other.writes) && races(other)) [[unlikely]] {
        conflict = other;
        has_conflict = true;
      }
    }
  }
  if (!access.is_atomic && access.writes) {
    cell = {.write = access};
  } else if (access.writes) {
    // An atomic is not ordered after the write that it replaces, so that one must be kept.
    if (!cell.write.is_atomic) cell.others[1] = cell.write;
    if (cell.write.is_atomic && !is_own(cell.write)) cell.others[0] = cell.write;
    cell.write = access;
  } else if (!access.is_atomic) {
    // Of lanes that read together, the first is kept: the later ones are those that can race.
    Access& last = cell.others[0];
    if (!is_own(last)) {
      cell.others[1] = std::exchange(last, access);
    } else if (last.tick != access.tick) {
      last = access;
    }
  }
  return has_conflict;
}

bool is_plain_store(const Access& access) { return access.writes && !access.is_atomic; }

// True of an exchange, which kernels also use as a store.
bool only_replaces(const Atomic& operation) {
  const auto from = [&](std::uint64_t old) {
    return operation.combine(old, operation.operand, operation.expected);
  };
  return operation.combine != nullptr && from(0) == from(1) && from(0) == from(UINT64_MAX);
}

}  // namespace

std::int32_t pack_site(std::uintptr_t site) {
  return static_cast<std::int32_t>(site - reinterpret_cast<std::uintptr_t>(&unpack_site));
}

std::uintptr_t unpack_site(std::int32_t packed) {
  return reinterpret_cast<std::uintptr_t>(&unpack_site) + packed;
}

Checker::Checker(SanitizerState& shared, Block& block) : shared_(shared), block_(block) {}

void Checker::begin_block() {
  number_ = shared_.launch->first_block + block_.linear_index;
  order_.begin(shared_.launch->publications, number_, block_.wave_count);
  lds_arrays_.clear();
  for (unsigned wave = 0; wave < block_.wave_count; ++wave) loadings_[wave].clear();
  recent_.fill({});
}

void Checker::add_lds(const Field& array, bool is_dynamic) {
  Shadow& shadow =
      lds_shadows_
          .try_emplace(is_dynamic ? nullptr : &array, is_dynamic ? target().lds_bytes : array.bytes)
          .first->second;
  lds_arrays_.push_back({.range = range_of(block_.view.lds + array.offset, array.bytes),
                         .lds = &shadow,
                         .name = array.name});
}

void Checker::begin_loading(const Lane& lane, AddressRange range, Ticket ticket) {
  settle();
  for (const Area& array : lds_arrays_) {
    if (!array.range.contains(range.begin, range.bytes)) continue;
    const Loading loading = {.shadow = array.lds,
                             .offset = static_cast<std::uint32_t>(range.begin - array.range.begin),
                             .bytes = static_cast<std::uint32_t>(range.bytes),
                             .ticket = ticket,
                             .tick = order_.clock(lane.wave->index)};
    array.lds->for_each(loading.offset, loading.bytes,
                        [&](Cell& cell, std::size_t) { cell.write.arrival = Arrival::kLoading; });
    loadings_[lane.wave->index].push_back(loading);
  }
}

void Checker::waited(const Wave& wave, Counter counter) {
  if (counter == kLdsCounter) return order_.land(wave.index);
  std::deque<Loading>& loadings = loadings_[wave.index];
  for (; !loadings.empty() && wave.has_waited_for(loadings.front().ticket); loadings.pop_front()) {
    const Loading& done = loadings.front();
    done.shadow->for_each(done.offset, done.bytes, [&](Cell& cell, std::size_t) {
      if (cell.write.wave != wave.index || cell.write.tick != done.tick) return;
      cell.write.arrival = Arrival::kLoaded;
      cell.write.tick = order_.clock(wave.index);
    });
  }
  order_.tick(wave.index);
}

HIPEMU_HOT Access Checker::record_of(const Touch& touch) const {
  const unsigned wave = touch.lane.wave->index;
  return {.block = number_,
          .tick = order_.clock(wave),
          .site = pack_site(touch.site),
          .thread = touch.lane.thread,
          .wave = static_cast<std::uint16_t>(wave),
          .resident = static_cast<std::uint16_t>(block_.resident),
          .writes = touch.writes,
          .is_atomic = touch.is_atomic};
}

HIPEMU_HOT void Checker::check_lds(const Touch& touch, const Area& area) {
  const Access access = record_of(touch);
  const auto races = [&](const Access& earlier) {
    return earlier.block == number_ && !order_.follows_in_block(access, earlier) &&
           !(earlier.is_atomic && touch.is_atomic);
  };
  const auto is_own = [&](const Access& earlier) {
    return earlier.block == number_ && earlier.wave == access.wave;
  };
  bool uninitialized = false;
  std::optional<Access> conflict;
  std::uintptr_t address = touch.address;
  area.lds->for_each(touch.address - area.range.begin, touch.bytes,
                     [&](Cell& cell, std::size_t bytes) __attribute__((always_inline)) {
                       uninitialized |= cell.write.block != number_;
                       if (visit_cell(cell, access, conflict, races, is_own)) [[unlikely]] {
                         overlaps_.push_back({address, bytes});
                       }
                       address += bytes;
                     });
  if (touch.reads && uninitialized) [[unlikely]] {
    report_uninitialized(touch, area);
  }
  if (conflict) [[unlikely]] {
    handle_conflict(touch, area, *conflict);
  }
}

void Checker::check_global(const Touch& touch, const Area& area) {
  const Access access = record_of(touch);
  const Region& region = *area.global;
  const auto races = [&](const Access& earlier) {
    if (!shared_.launch->has_block(earlier.block)) return false;
    // Which of two plain stores lasts would depend on the order in which lanes run here.
    if (earlier.block == number_ && (!is_plain_store(earlier) || !is_plain_store(access) ||
                                     order_.comes_after(access, earlier))) {
      return false;
    }
    // A block that has read a counter atomically may go on to reset it with a plain store.
    if (earlier.is_atomic && (touch.is_atomic || order_.has_read_atomically(touch.address))) {
      return false;
    }
    return !order_.follows_other_block(access.wave, earlier);
  };
  if (touch.writes && !touch.is_atomic) {
    shared_.stores[block_.resident].address.store(touch.address, std::memory_order_relaxed);
    unsettled_ = true;
  }
  const auto is_own = [&](const Access& earlier) { return earlier.block == number_; };
  bool uninitialized = false;
  std::optional<Access> conflict;
  std::uintptr_t address = touch.address;
  region.shadow->for_each(touch.address, touch.bytes, [&](Cell& cell, std::size_t bytes) {
    uninitialized |= cell.write.block < region.undefined_since;
    if (visit_cell(cell, access, conflict, races, is_own)) overlaps_.push_back({address, bytes});
    address += bytes;
  });
  if (touch.reads && uninitialized && region.state == MemoryState::kUndefined) {
    report_uninitialized(touch, area);
    if (region.is_fresh) region.fill_unwritten({touch.address, touch.bytes});
  }
  if (conflict) handle_conflict(touch, area, *conflict);
}

// Threads whose index was clamped store the same value to the same place, and that is no fault.
// Clearing what others have added to is one, even while the sum is still zero.
void Checker::handle_conflict(const Touch& touch, const Area& area, const Access& conflict) {
  std::vector<AddressRange> overlaps = std::exchange(overlaps_, {});
  if (!touch.writes || touch.is_atomic || conflict.is_atomic) {
    return report_race(touch, area, conflict);
  }
  if (conflict.writes && conflict.resident != block_.resident) {
    const auto& in_flight = shared_.stores[conflict.resident].address;
    for (int tries = 0; tries < 100000 && in_flight == touch.address; ++tries) {
      std::this_thread::yield();
    }
  }
  const auto* old_value = reinterpret_cast<const char*>(touch.address);
  suspect_.emplace(
      Suspect{touch, area, conflict, {old_value, old_value + touch.bytes}, std::move(overlaps)});
  unsettled_ = true;
}

void Checker::settle() {
  unsettled_ = false;
  shared_.stores[block_.resident].address.store(0, std::memory_order_release);
  if (!suspect_) return;
  const auto& [touch, area, conflict, old_value, overlaps] = *suspect_;
  const auto mark_repeat = [](Cell& cell, std::size_t) { cell.write.is_repeat = true; };
  for (const auto [address, bytes] : overlaps) {
    const char* old_bytes = &old_value[address - touch.address];
    if (std::memcmp(reinterpret_cast<void*>(address), old_bytes, bytes) != 0) {
      report_race(touch, area, conflict);
    } else if (area.lds != nullptr) {
      area.lds->for_each(address - area.range.begin, bytes, mark_repeat);
    } else {
      area.global->shadow->for_each(address, bytes, mark_repeat);
    }
  }
  suspect_.reset();
}

std::optional<Checker::Area> Checker::find_area(const Touch& touch) {
  for (const Area& array : lds_arrays_) {
    if (array.range.contains(touch.address)) return array;
  }
  if (const Region* region = shared_.memory.find(touch.address)) {
    const bool forbidden = region->state == MemoryState::kNoAccess ||
                           (region->state == MemoryState::kReadOnly && touch.writes);
    if (forbidden) {
      report_forbidden(touch, *region);
      return std::nullopt;
    }
    return Area{.range = region->range,
                .global = region->state == MemoryState::kReadOnly ? nullptr : region};
  }
  const auto& arguments = block_.grid->launch.arguments;
  const AddressRange packed = range_of(arguments.data(), arguments.size() * sizeof(arguments[0]));
  if (packed.contains(touch.address)) return Area{.range = packed};
  // A __device__ variable is part of its library.
  Dl_info library;
  if (dladdr(reinterpret_cast<void*>(touch.address), &library) == 0) report_stray(touch);
  return std::nullopt;
}

void Checker::check_anywhere(Touch touch) {
  for (const std::uintptr_t end = touch.address + touch.bytes; touch.address != end;) {
    if (unsettled_ && !suspect_) settle();
    touch.bytes = end - touch.address;
    const std::optional<Area> area = find_area(touch);
    if (!area) return;
    recent_[touch.site % recent_.size()] = *area;
    touch.bytes = std::min(end, area->range.end()) - touch.address;
    if (area->lds != nullptr) check_lds(touch, *area);
    if (area->global != nullptr) check_global(touch, *area);
    touch.address += touch.bytes;
  }
}

template <bool kWrites>
HIPEMU_HOT void Checker::check(Lane& lane, std::uintptr_t address, std::size_t bytes,
                               std::uintptr_t site) {
  if (unsettled_) settle();
  const Touch touch{lane, address, bytes, site, !kWrites, kWrites, false};
  // One instruction moves at most 16 bytes. See count_plain_accesses().
  const bool in_lds = (address ^ reinterpret_cast<std::uintptr_t>(block_.view.lds)) >> 32 == 0;
  if (in_lds || !kWrites || counts_stores_)
    lane.view.uncounted[in_lds ? kLdsCounter : kGlobalCounter] += (bytes + 15) / 16;
  const Area& area = recent_[site % recent_.size()];
  if (area.range.contains(address, bytes)) [[likely]] {
    if (area.lds != nullptr) return check_lds(touch, area);
    if (area.global != nullptr) return check_global(touch, area);
    if (!kWrites) return;
  }
  check_anywhere(touch);
}

std::uint64_t Checker::synchronize(const Touch& touch, const Area& area, const Atomic& operation) {
  const unsigned wave = touch.lane.wave->index;
  if (area.lds != nullptr) {
    if (operation.is_integer)
      order_.exchange_in_lds(wave, touch.address, touch.reads, touch.writes);
    return perform(operation);
  }
  // A fault on an unmapped page leaves the block, so it must come before the lock is taken.
  static_cast<void>(
      __atomic_load_n(static_cast<const volatile char*>(operation.address), __ATOMIC_RELAXED));
  const std::lock_guard lock(shared_.launch->publications.mutex);
  // The atomic itself comes after what it receives, such as the store that cleared its counter.
  if (operation.is_integer)
    order_.exchange_in_global(wave, touch.address, touch.reads, touch.writes);
  if (area.global != nullptr) check_global(touch, area);
  return perform(operation);
}

std::uint64_t Checker::atomic(Lane& lane, const Atomic& operation, std::uintptr_t site) {
  settle();
  const auto address = reinterpret_cast<std::uintptr_t>(operation.address);
  if (stack_arena.contains(address)) return perform(operation);
  const bool writes = operation.combine != nullptr;
  const Touch touch{lane,   address, operation.bytes,         site, operation.reads,
                    writes, true,    only_replaces(operation)};
  const std::optional<Area> area = find_area(touch);
  if (!area) return perform(operation);
  if (area->lds != nullptr) {
    check_lds(touch, *area);
    // An atomic in LDS needs no fence to publish what its wave did before it.
    if (operation.is_integer && writes) order_.tick(lane.wave->index);
  }
  return synchronize(touch, *area, operation);
}

// A flag's load is a relaxed atomic. So is its store, once a fence has given it something to
// publish. Without one it is a plain store, and races with the load that waits for it.
std::uint64_t Checker::volatile_flag(Lane& lane, const Atomic& operation, std::uintptr_t site) {
  settle();
  const auto address = reinterpret_cast<std::uintptr_t>(operation.address);
  Touch touch{lane, address, operation.bytes, site, operation.reads, !operation.reads, true};
  const std::optional<Area> area = find_area(touch);
  if (!area) return perform(operation);
  const bool in_lds = area->lds != nullptr;
  if (area->range.contains(address, touch.bytes) &&
      (in_lds || touch.reads || order_.has_fenced(lane.wave->index))) {
    if (in_lds) check_lds(touch, *area);
    return synchronize(touch, *area, operation);
  }
  touch.is_atomic = false;
  check_anywhere(touch);
  return perform(operation);
}

namespace {

Checker& checker_of(const Lane& lane) { return static_cast<Checker&>(*lane.wave->block->observer); }

// A thread's own variables are of no interest.
template <bool kWrites>
HIPEMU_HOT void check_plain(const void* pointer, std::size_t bytes, const void* site) {
  const auto address = reinterpret_cast<std::uintptr_t>(pointer);
  if (stack_arena.contains(address) || bytes == 0) return;
  Lane& lane = this_lane();
  checker_of(lane).check<kWrites>(lane, address, bytes, reinterpret_cast<std::uintptr_t>(site));
}

// Loads if there is no `value` to store.
std::uint64_t access_flag(void* flag, unsigned bytes, std::optional<std::uint64_t> value,
                          const void* site) {
  const auto address = reinterpret_cast<std::uintptr_t>(flag);
  if (stack_arena.contains(address) || address % bytes != 0) {
    std::uint64_t word = value.value_or(0);
    value ? check_plain<true>(flag, bytes, site) : check_plain<false>(flag, bytes, site);
    value ? std::memcpy(flag, &word, bytes) : std::memcpy(&word, flag, bytes);
    return word;
  }
  const Combine store = [](std::uint64_t, std::uint64_t operand, std::uint64_t) { return operand; };
  const Atomic operation = {.address = flag,
                            .bytes = bytes,
                            .combine = value ? store : nullptr,
                            .operand = value.value_or(0),
                            .reads = !value,
                            .is_integer = true};
  Lane& lane = this_lane();
  return checker_of(lane).volatile_flag(lane, operation, reinterpret_cast<std::uintptr_t>(site));
}

}  // namespace

void hipemu_read(const void* address, std::uint64_t bytes) {
  check_plain<false>(address, bytes, __builtin_return_address(0));
}

void hipemu_write(const void* address, std::uint64_t bytes) {
  check_plain<true>(address, bytes, __builtin_return_address(0));
}

std::uint64_t hipemu_read_flag(void* address, unsigned bytes) {
  return access_flag(address, bytes, std::nullopt, __builtin_return_address(0));
}

void hipemu_write_flag(void* address, unsigned bytes, std::uint64_t value) {
  access_flag(address, bytes, value, __builtin_return_address(0));
}

void hipemu_loading_lds(const void* address, unsigned bytes, Ticket ticket) {
  const Lane& lane = this_lane();
  checker_of(lane).begin_loading(lane, range_of(address, bytes), ticket);
}

void hipemu_use(Ticket ticket) {
  const Lane& lane = this_lane();
  if (lane.wave->has_waited_for(ticket)) return;
  report_early_use(lane, ticket, reinterpret_cast<std::uintptr_t>(__builtin_return_address(0)));
}

}  // namespace hipemu
