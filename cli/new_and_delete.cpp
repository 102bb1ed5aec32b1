// A plug-in's `new` and `delete` resolve to the program's, which lets a worker log them.
#include <algorithm>
#include <new>

#include "harness/worker/allocation_log.hpp"

[[gnu::noinline]] void* operator new(std::size_t bytes) {
  while (true) {
    void* block = gemmgate::worker::logged_allocate(std::max<std::size_t>(bytes, 1),
                                                    __builtin_return_address(0));
    if (block != nullptr) return block;
    const std::new_handler make_room = std::get_new_handler();
    if (make_room == nullptr) throw std::bad_alloc();
    make_room();
  }
}

void operator delete(void* block) noexcept { gemmgate::worker::logged_release(block); }

void operator delete(void* block, std::size_t /*bytes*/) noexcept { operator delete(block); }
