// The words of the sanitizer's findings.
#include "emulator/runtime/grid.hpp"
#include "emulator/runtime/lds.hpp"
#include "emulator/runtime/reports.hpp"
#include "emulator/sanitizer/checker.hpp"

namespace hipemu {
namespace {

std::string action(const Touch& touch) {
  const char* verb = touch.is_atomic ? "an atomic" : touch.writes ? "a write" : "a read";
  return verb + (" of " + std::to_string(touch.bytes)) + (touch.bytes == 1 ? " byte " : " bytes ");
}

std::string lds_name(const char* name, std::size_t bytes) {
  return std::string("the LDS array ") + name + " (" + std::to_string(bytes) + " bytes)";
}

std::string counter_name(unsigned counter) {
  if (target().family == Family::kRdna4) return counter == kLdsCounter ? "dscnt" : "loadcnt";
  return counter == kLdsCounter ? "lgkmcnt" : "vmcnt";
}

}  // namespace

void report_early_use(const Lane& lane, Ticket ticket, std::uintptr_t site) {
  if (!is_new_finding("missing-wait", site)) return;
  add_finding("missing-wait",
              "the result of a load in assembly is used before a wait for " +
                  counter_name(ticket % 2) + " covers it",
              lane, site);
}

std::string Checker::describe(const Touch& touch, const Area& area) const {
  if (area.lds == nullptr) return action(touch) + shared_.memory.describe(touch.address);
  return action(touch) + "at offset " + std::to_string(touch.address - area.range.begin) + " of " +
         lds_name(area.name, area.range.bytes);
}

void Checker::report_race(const Touch& touch, const Area& area, const Access& other) const {
  const bool lacks_wait = area.lds != nullptr && order_.lacks_wait(touch.lane.wave->index, other);
  const char* kind = lacks_wait ? "missing-wait" : area.lds != nullptr ? "lds-race" : "global-race";
  if (!is_new_finding(kind, touch.site)) return;
  const LaunchShape& shape = block_.grid->shape;
  std::string text = describe(touch, area) + " races with " +
                     (other.is_atomic ? "an atomic"
                      : other.writes  ? "a write"
                                      : "a read") +
                     " at " + describe_site(unpack_site(other.site)) + " by thread " +
                     describe_index(unflatten(other.thread, shape.block));
  if (other.block != number_) {
    text += " of block " +
            describe_index(unflatten(other.block - shared_.launch->first_block, shape.grid)) +
            ": no fence and atomic order them";
  } else if (lacks_wait && other.arrival == Arrival::kStored) {
    text += ": a bare barrier does not wait for that store, so it needs a fence or a wait for " +
            counter_name(kLdsCounter) + " first";
  } else if (lacks_wait) {
    text += ": that is a load to LDS, and its wave has not waited for it with " +
            counter_name(kGlobalCounter);
  } else if (other.wave == touch.lane.wave->index) {
    text += " of the same wave: no wave-wide operation, such as wave_barrier, orders them";
  } else {
    text += ": no barrier orders them";
  }
  add_finding(kind, text, touch.lane, touch.site);
}

void Checker::report_uninitialized(const Touch& touch, const Area& area) const {
  const char* kind =
      touch.is_atomic && !touch.only_replaces ? "uninitialized-flag" : "uninitialized";
  if (!is_new_finding(kind, touch.site)) return;
  add_finding(kind, describe(touch, area) + ", which nothing has written", touch.lane, touch.site);
}

void Checker::report_forbidden(const Touch& touch, const Region& region) const {
  const bool read_only = region.state == MemoryState::kReadOnly;
  const char* kind = read_only ? "read-only" : "out-of-bounds";
  if (!is_new_finding(kind, touch.site)) return;
  add_finding(kind, describe(touch, {}) + (read_only ? ", which is read-only" : ""), touch.lane,
              touch.site);
}

void Checker::report_stray(const Touch& touch) const {
  // LDS arrays lie far apart, and what lies between them is unused.
  const auto lds = reinterpret_cast<std::uintptr_t>(block_.view.lds);
  const bool harmless = AddressRange{lds - kLdsMargin, kLdsMargin + kLdsAddresses}.contains(
      touch.address, touch.bytes);
  if (harmless && !is_new_finding("out-of-bounds", touch.site)) return;

  const Area* array = nullptr;
  for (const Area& candidate : lds_arrays_) {
    const std::uintptr_t reach = candidate.range.bytes != 0 || array == nullptr ? 4096 : 0;
    if (harmless && touch.address + reach >= candidate.range.begin) array = &candidate;
  }
  const std::string what =
      action(touch) + (array != nullptr
                           ? describe_overrun(touch.address, array->range,
                                              lds_name(array->name, array->range.bytes))
                           : "outside every allocation and LDS array");
  add_finding("out-of-bounds", what, touch.lane, touch.site);
  if (!harmless) abandon(touch.lane, describe_site(touch.site) + ": " + what);
}

}  // namespace hipemu
