// The words of the sanitizer's findings.
#include "emulator/runtime/grid.hpp"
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

}  // namespace

std::string Checker::describe(const Touch& touch, const Area& area) const {
  if (area.lds == nullptr) return action(touch) + shared_.memory.describe(touch.address);
  return action(touch) + "at offset " + std::to_string(touch.address - area.range.begin) + " of " +
         lds_name(area.name, area.range.bytes);
}

void Checker::report_race(const Touch& touch, const Area& area, const Access& other) const {
  const char* kind = area.lds != nullptr ? "lds-race" : "global-race";
  if (!is_new_finding(kind, touch.site)) return;
  const LaunchShape& shape = block_.grid->shape;
  std::string text = describe(touch, area) + " races with " +
                     (other.is_atomic ? "an atomic"
                      : other.writes  ? "a write"
                                      : "a read") +
                     " at " + describe_site(unpack_site(other.site)) + " by thread " +
                     describe_index(unflatten(other.thread, shape.block));
  if (area.lds == nullptr) {
    text += " of block " +
            describe_index(unflatten(other.block - shared_.launch->first_block, shape.grid)) +
            ": no fence and atomic order them";
  } else if (other.wave() == touch.lane.wave->index) {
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
  // LDS arrays start at multiples of kLdsBytes, and what lies between them is unused.
  const Area* overrun = nullptr;
  const Area* underrun = nullptr;
  for (const Area& array : lds_arrays_) {
    const std::uintptr_t begin = array.range.begin;
    if (AddressRange{begin, kLdsBytes + 1}.contains(touch.address)) overrun = &array;
    if (AddressRange{begin - 4096, 4096}.contains(touch.address)) underrun = &array;
  }
  const bool harmless = overrun != nullptr &&
                        touch.address % kLdsBytes + touch.bytes <= kLdsBytes &&
                        touch.address - overrun->range.begin < kLdsBytes;
  if (harmless && !is_new_finding("out-of-bounds", touch.site)) return;

  const bool before = underrun != nullptr && (overrun == nullptr || underrun->range.bytes != 0);
  const Area* array = before ? underrun : overrun;
  const std::string what =
      action(touch) + (array != nullptr
                           ? describe_overrun(touch.address, array->range,
                                              lds_name(array->name, array->range.bytes))
                           : "outside every allocation and LDS array");
  add_finding("out-of-bounds", what, touch.lane, touch.site);
  if (!harmless) abandon(touch.lane, describe_site(touch.site) + ": " + what);
}

}  // namespace hipemu
