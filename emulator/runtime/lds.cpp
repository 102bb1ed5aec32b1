#include "emulator/runtime/lds.hpp"

#include <sys/mman.h>

#include <atomic>
#include <cstring>
#include <span>

#include "emulator/runtime/grid.hpp"
#include "emulator/runtime/observer.hpp"

namespace hipemu {

unsigned char* map_lds() {
  // The kernel takes a free address that it is offered, and these are far from those it picks.
  static std::atomic<std::uintptr_t> next_multiple = 16;
  const std::size_t bytes = kLdsMargin + (sanitized() ? kLdsAddresses : 4 * kLdsSpacing);
  for (int tries = 0; tries < 4096; ++tries) {
    auto* wanted = reinterpret_cast<unsigned char*>((next_multiple++ << 32) - kLdsMargin);
    void* memory = mmap(wanted, bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) break;
    madvise(memory, bytes, MADV_NOHUGEPAGE);
    if (memory == wanted) return wanted + kLdsMargin;
    munmap(memory, bytes);
  }
  return nullptr;
}

void reset_lds(Block& block) {
  const Kernel& kernel = *block.grid->launch.kernel;
  const Field dynamic = {"extern __shared__", kernel.dynamic_lds_offset,
                         static_cast<std::uint32_t>(block.grid->shape.dynamic_lds)};
  const auto add = [&](const Field& array) {
    std::memset(block.view.lds + array.offset, unwritten_byte(), array.bytes);
    if (block.observer) block.observer->add_lds(array, &array == &dynamic);
  };
  for (const Field& array : std::span(kernel.lds_arrays, kernel.lds_array_count)) add(array);
  add(dynamic);
}

}  // namespace hipemu
