// What may be done at each address of global memory. It changes only between launches.
#pragma once

#include <hipemu/control.h>

#include <atomic>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "emulator/runtime/fiber.hpp"
#include "emulator/sanitizer/shadow.hpp"

namespace hipemu {

/// The shadow of one allocation, made page by page as kernels reach it.
class PagedShadow {
 public:
  explicit PagedShadow(AddressRange range)
      : first_page_(range.begin / kPageBytes),
        page_count_(range.bytes / kPageBytes + 2),
        tables_(page_count_ / kTablePages + 1) {}
  PagedShadow(const PagedShadow&) = delete;
  PagedShadow& operator=(const PagedShadow&) = delete;
  ~PagedShadow() {
    for (const std::atomic<Page*>& table : tables_) delete[] table.load();
  }

  /// Calls visit(cell, its bytes) for [address, address + bytes), with its page locked.
  template <class Visit>
  void for_each(std::uintptr_t address, std::size_t bytes, Visit visit) {
    while (bytes > 0) {
      const std::size_t offset = address % kPageBytes;
      const std::size_t part = std::min(bytes, kPageBytes - offset);
      Page& page = page_at(address / kPageBytes - first_page_);
      while (page.locked.exchange(true, std::memory_order_acquire)) std::this_thread::yield();
      if (!page.shadow) page.shadow = std::make_unique<Shadow>(kPageBytes);
      page.shadow->for_each(offset, part, visit);
      page.locked.store(false, std::memory_order_release);
      address += part;
      bytes -= part;
    }
  }

 private:
  static constexpr std::size_t kPageBytes = 1024;
  struct Page {
    std::atomic<bool> locked = false;
    std::unique_ptr<Shadow> shadow;
  };

  /// The pages are listed in tables that are made on demand too, so that gigabytes of addresses
  /// that no kernel reaches cost next to nothing.
  static constexpr std::size_t kTablePages = 16384;

  Page& page_at(std::size_t index) {
    Page* table = tables_[index / kTablePages].load(std::memory_order_acquire);
    if (table == nullptr) table = add_table(index / kTablePages);
    return table[index % kTablePages];
  }
  Page* add_table(std::size_t index);

  std::uintptr_t first_page_;
  std::size_t page_count_;
  std::vector<std::atomic<Page*>> tables_;
};

struct Region {
  AddressRange range;
  MemoryState state;
  std::string label;
  std::uintptr_t origin;  ///< Where the labelled buffer starts. A region may be a part of it.
  /// An undefined byte becomes defined by a write of this block number or a later one.
  std::uint32_t undefined_since;
  std::shared_ptr<PagedShadow> shadow;  ///< The same for all regions of an allocation.
  bool is_fresh = false;                ///< It is as hipMalloc left it: no mark has been put on it.

  /// Puts unwritten_byte() wherever nothing has written in `part`. An allocation may be older than
  /// the choice of that byte, or too large to have been filled.
  void fill_unwritten(AddressRange part) const;
};

class MemoryMap {
 public:
  /// Starts with the constants and the __device__ variables of the code that holds the kernels.
  MemoryMap();

  void add(AddressRange range, std::size_t margin, MemoryState state, std::uint32_t next_block);
  void remove(std::uintptr_t begin);
  void mark(AddressRange range, MemoryState state, const std::string& label,
            std::uint32_t next_block);
  /// Checks a copy or a fill, and defines what it writes.
  void host_access(AddressRange range, bool writes);

  const Region* find(std::uintptr_t address) const;
  /// Such as "at offset 64 of workspace", or "4 bytes past the end of a".
  std::string describe(std::uintptr_t address) const;

 private:
  using Regions = std::map<std::uintptr_t, Region>;

  /// The first region that starts at or after `address`, once the one that spans it is split.
  Regions::iterator split_at(std::uintptr_t address);

  Regions regions_;
};

/// Words for an address outside `buffer`.
std::string describe_overrun(std::uintptr_t address, AddressRange buffer, const std::string& name);

}  // namespace hipemu
