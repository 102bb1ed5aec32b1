#include "emulator/runtime/fiber.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "emulator/runtime/limits.hpp"

// A matrix instruction takes a switch for each lane, so this is the emulator's inner loop. Unlike a
// general fiber library, it leaves the floating-point control words alone: device code never sets
// them. It ends in a jump because a return would be mispredicted: the next lane is one call site
// behind.
#if defined(__x86_64__)
asm(R"(
  .pushsection .text
  .globl hipemu_switch
  .hidden hipemu_switch
  .type hipemu_switch, @function
  .p2align 5
hipemu_switch:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  pop %rcx
  jmp *%rcx
  .size hipemu_switch, . - hipemu_switch
  .popsection
)");
constexpr int kContextWords = 8;  // Six registers, the entry point, and its null return address.
constexpr int kEntryWord = 6;
#elif defined(__aarch64__)
asm(R"(
  .pushsection .text
  .globl hipemu_switch
  .hidden hipemu_switch
  .type hipemu_switch, %function
  .p2align 5
hipemu_switch:
  stp x29, x30, [sp, #-160]!
  stp x19, x20, [sp, #16]; stp x21, x22, [sp, #32]; stp x23, x24, [sp, #48]
  stp x25, x26, [sp, #64]; stp x27, x28, [sp, #80]
  stp d8, d9, [sp, #96]; stp d10, d11, [sp, #112]; stp d12, d13, [sp, #128]
  stp d14, d15, [sp, #144]
  mov x2, sp
  str x2, [x0]
  mov sp, x1
  ldp x19, x20, [sp, #16]; ldp x21, x22, [sp, #32]; ldp x23, x24, [sp, #48]
  ldp x25, x26, [sp, #64]; ldp x27, x28, [sp, #80]
  ldp d8, d9, [sp, #96]; ldp d10, d11, [sp, #112]; ldp d12, d13, [sp, #128]
  ldp d14, d15, [sp, #144]
  ldp x29, x16, [sp], #160
  mov x30, xzr
  br x16
  .size hipemu_switch, . - hipemu_switch
  .popsection
)");
constexpr int kContextWords = 20;
constexpr int kEntryWord = 1;
#else
#error "The emulator runs on x86-64 and AArch64."
#endif

namespace hipemu {

AddressRange stack_arena;

namespace {

constexpr std::uintptr_t kResidentBytes = kStackSlotBytes * kMaxBlockThreads;
// Each guard page takes two of a process's 65,530 mappings, so only the first blocks get them.
constexpr unsigned kGuardedResidents = 8;

// Reserves addresses only, and fewer where the address space is limited.
bool reserve_arena() {
  for (std::uintptr_t residents = resident_blocks(); residents > 0; residents /= 2) {
    const std::uintptr_t bytes = residents * kResidentBytes;
    void* memory = mmap(nullptr, bytes + kStackSlotBytes, PROT_NONE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) continue;
    madvise(memory, bytes + kStackSlotBytes, MADV_NOHUGEPAGE);
    stack_arena.begin = (reinterpret_cast<std::uintptr_t>(memory) | (kStackSlotBytes - 1)) + 1;
    stack_arena.bytes = bytes;
    return true;
  }
  return false;
}

}  // namespace

void* map_fiber(unsigned resident, unsigned thread) {
  static const bool reserved = reserve_arena();
  const std::uintptr_t slot =
      stack_arena.begin + resident * kResidentBytes + thread * kStackSlotBytes;
  if (!reserved || !stack_arena.contains(slot)) return nullptr;
  const std::uintptr_t guard = resident < kGuardedResidents ? getpagesize() : 0;
  if (mprotect(reinterpret_cast<void*>(slot + guard), kStackSlotBytes - guard,
               PROT_READ | PROT_WRITE) != 0) {
    return nullptr;
  }
  return reinterpret_cast<void*>(fiber_state(slot));
}

void* make_context(void* state, void (*entry)()) {
  auto* context = static_cast<std::uintptr_t*>(state) - kContextWords;
  std::fill_n(context, kContextWords, 0);
  context[kEntryWord] = reinterpret_cast<std::uintptr_t>(entry);
  return context;
}

}  // namespace hipemu
