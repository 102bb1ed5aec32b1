// One stack for each GPU thread, and the switch between them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace hipemu {

struct AddressRange {
  std::uintptr_t begin = 0, bytes = 0;

  bool contains(std::uintptr_t address) const { return address - begin < bytes; }
  bool contains(std::uintptr_t address, std::size_t size) const {
    return contains(address) && size <= bytes - (address - begin);
  }
  std::uintptr_t end() const { return begin + bytes; }
};

// Each GPU thread's stack lies in a slot aligned to its size, with the thread's state at the top,
// so any address on the stack leads to that state. Thread-local storage would be slower in a
// shared library.
inline constexpr unsigned kStackSlotBits = 18;
inline constexpr std::uintptr_t kStackSlotBytes = std::uintptr_t{1} << kStackSlotBits;
inline constexpr std::uintptr_t kFiberStateBytes = 256;

inline std::uintptr_t fiber_state(std::uintptr_t address) {
  // Neighbours are staggered by a page and two lines, or all would share one cache and TLB set.
  const std::uintptr_t stagger = ((address >> kStackSlotBits) & 31) * (4096 + 128);
  return (address | (kStackSlotBytes - 1)) + 1 - kFiberStateBytes - stagger;
}

/// Holds all the stacks.
extern __attribute__((visibility("hidden"))) AddressRange stack_arena;

__attribute__((always_inline)) inline std::uintptr_t stack_address() {
  return reinterpret_cast<std::uintptr_t>(__builtin_dwarf_cfa());
}

/// Makes the stack of one thread of one resident block usable, and returns its state's address.
/// Returns null when there is no memory for it.
void* map_fiber(unsigned resident, unsigned thread);

/// A context that starts in `entry`, which must not return.
void* make_context(void* state, void (*entry)());

/// Saves the running context in *from, and resumes `to`.
extern "C" __attribute__((visibility("hidden"))) void hipemu_switch(void** from, void* to) noexcept;

}  // namespace hipemu
