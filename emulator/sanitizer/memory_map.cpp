#include "emulator/sanitizer/memory_map.hpp"

#include <link.h>

#include <algorithm>
#include <span>

#include "emulator/runtime/reports.hpp"

namespace hipemu {
namespace {

struct Segment {
  AddressRange range;
  bool writable;
};

// The loaded segments of the program or library that this code is in.
std::vector<Segment> own_segments() {
  std::vector<Segment> segments;
  dl_iterate_phdr(
      [](dl_phdr_info* module, std::size_t, void* result) {
        auto& found = *static_cast<std::vector<Segment>*>(result);
        found.clear();
        for (const auto& header : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
          if (header.p_type != PT_LOAD) continue;
          found.push_back(
              {{module->dlpi_addr + header.p_vaddr, header.p_memsz}, (header.p_flags & PF_W) != 0});
        }
        return static_cast<int>(std::ranges::any_of(found, [](const Segment& segment) {
          return segment.range.contains(reinterpret_cast<std::uintptr_t>(&own_segments));
        }));
      },
      &segments);
  return segments;
}

}  // namespace

PagedShadow::Page* PagedShadow::add_table(std::size_t index) {
  Page* const made = new Page[std::min(kTablePages, page_count_ - index * kTablePages)];
  Page* other = nullptr;
  if (tables_[index].compare_exchange_strong(other, made)) return made;
  delete[] made;
  return other;
}

void Region::fill_unwritten(AddressRange part) const {
  for (std::uintptr_t address = part.begin; address < part.end(); ++address) {
    shadow->for_each(address, 1, [&](const Cell& cell, std::size_t) {
      if (cell.write.block >= undefined_since) return;
      *reinterpret_cast<unsigned char*>(address) = unwritten_byte();
    });
  }
}

MemoryMap::MemoryMap() {
  for (const auto& [range, writable] : own_segments()) {
    add(range, 0, MemoryState::kDefined, 0);
    mark(range, writable ? MemoryState::kDefined : MemoryState::kReadOnly,
         writable ? "the __device__ variables" : "the constants", 0);
  }
}

void MemoryMap::add(AddressRange range, std::size_t margin, MemoryState state,
                    std::uint32_t next_block) {
  const AddressRange whole{range.begin - margin, range.bytes + 2 * margin};
  const auto first = split_at(whole.begin);
  regions_.erase(first, split_at(whole.end()));
  regions_[whole.begin] = {.range = whole,
                           .state = MemoryState::kNoAccess,
                           .shadow = std::make_shared<PagedShadow>(whole)};
  mark(range, state, "an allocation of " + std::to_string(range.bytes) + " bytes", next_block);
  regions_[range.begin].is_fresh = true;
}

void MemoryMap::remove(std::uintptr_t begin) {
  const Region* region = find(begin);
  if (region == nullptr) return;
  const auto is_part = [&](Regions::iterator at) { return at->second.shadow == region->shadow; };
  auto first = regions_.find(region->range.begin);
  auto end = first;
  while (first != regions_.begin() && is_part(std::prev(first))) --first;
  while (end != regions_.end() && is_part(end)) ++end;
  regions_.erase(first, end);
}

MemoryMap::Regions::iterator MemoryMap::split_at(std::uintptr_t address) {
  const auto next = regions_.lower_bound(address);
  if (next == regions_.begin()) return next;
  Region& head = std::prev(next)->second;
  if (!head.range.contains(address)) return next;
  Region tail = head;
  tail.range = {address, head.range.end() - address};
  head.range.bytes -= tail.range.bytes;
  return regions_.emplace_hint(next, address, std::move(tail));
}

void MemoryMap::mark(AddressRange range, MemoryState state, const std::string& label,
                     std::uint32_t next_block) {
  const Region* region = find(range.begin);
  if (region == nullptr) return;
  Region marked{range,       state,      label.empty() ? "a buffer" : label,
                range.begin, next_block, region->shadow};
  const auto first = split_at(range.begin);
  regions_.erase(first, split_at(range.end()));
  regions_[range.begin] = std::move(marked);
}

void MemoryMap::host_access(AddressRange range, bool writes) {
  const std::string what = writes ? "a copy or fill writes " : "a copy reads ";
  for (std::uintptr_t at = range.begin; at < range.end();) {
    const Region* region = find(at);
    if (region == nullptr) return;
    const std::uintptr_t end = std::min(region->range.end(), range.end());
    if (region->state == MemoryState::kNoAccess) {
      add_host_finding("out-of-bounds", what + describe(at));
    } else if (writes && region->state == MemoryState::kReadOnly) {
      add_host_finding("read-only", what + describe(at) + ", which is read-only");
    } else if (writes && region->state == MemoryState::kUndefined) {
      split_at(end);
      split_at(at)->second.state = MemoryState::kDefined;
    }
    at = end;
  }
}

const Region* MemoryMap::find(std::uintptr_t address) const {
  const auto next = regions_.upper_bound(address);
  if (next == regions_.begin()) return nullptr;
  const Region& region = std::prev(next)->second;
  return region.range.contains(address) ? &region : nullptr;
}

std::string MemoryMap::describe(std::uintptr_t address) const {
  const Region* here = find(address);
  if (here == nullptr) return "outside every allocation";
  if (here->state != MemoryState::kNoAccess) {
    return "at offset " + std::to_string(address - here->origin) + " of " + here->label;
  }
  const Region* nearest = nullptr;
  const auto distance = [&](const Region& region) {
    return address < region.range.begin ? region.range.begin - address
                                        : address - region.range.end();
  };
  for (const auto& [begin, region] : regions_) {
    if (region.shadow != here->shadow || region.state == MemoryState::kNoAccess) continue;
    if (nearest == nullptr || distance(region) < distance(*nearest)) nearest = &region;
  }
  return nearest != nullptr ? describe_overrun(address, nearest->range, nearest->label)
                            : "in " + here->label;
}

std::string describe_overrun(std::uintptr_t address, AddressRange buffer, const std::string& name) {
  if (address < buffer.begin) {
    return std::to_string(buffer.begin - address) + " bytes before the start of " + name;
  }
  return (address <= buffer.end() ? "just" : std::to_string(address - buffer.end()) + " bytes") +
         " past the end of " + name;
}

}  // namespace hipemu
