// Atomics, and the detection of lanes that wait on them.
#include <atomic>

#include "emulator/runtime/block.hpp"
#include "emulator/runtime/grid.hpp"
#include "emulator/runtime/observer.hpp"
#include "emulator/runtime/reports.hpp"

namespace hipemu {
namespace {

constexpr unsigned kPollsPerTurn = 16;

template <class Word>
std::uint64_t perform_on(const Atomic& operation) {
  const std::atomic_ref<Word> word(*static_cast<Word*>(operation.address));
  Word old = word.load();
  if (operation.combine == nullptr) return old;
  while (!word.compare_exchange_weak(
      old, static_cast<Word>(operation.combine(old, operation.operand, operation.expected)))) {
  }
  return old;
}

void wait_a_little(Lane& lane, std::uintptr_t site) {
  if (++lane.polls % kPollsPerTurn != 0) return;
  lane.polls_at = site;
  lane.wave->polling |= lane.bit;
  suspend(lane);
}

}  // namespace

std::uint64_t perform(const Atomic& operation) {
  switch (operation.bytes) {
    case 1:
      return perform_on<std::uint8_t>(operation);
    case 2:
      return perform_on<std::uint16_t>(operation);
    case 4:
      return perform_on<std::uint32_t>(operation);
    default:
      return perform_on<std::uint64_t>(operation);
  }
}

std::uint64_t hipemu_atomic(void* target, unsigned bytes, Combine combine, std::uint64_t operand,
                            std::uint64_t expected, unsigned flags) {
  const Atomic operation = {.address = target,
                            .bytes = bytes,
                            .combine = combine,
                            .operand = operand,
                            .expected = expected,
                            .reads = (flags & kAtomicReads) != 0,
                            .is_integer = (flags & kAtomicIsInteger) != 0};
  Lane& lane = this_lane();
  Block& block = *lane.wave->block;
  const auto site = reinterpret_cast<std::uintptr_t>(__builtin_return_address(0));
  const auto address = reinterpret_cast<std::uintptr_t>(operation.address);
  if (address % operation.bytes != 0) {
    abandon(lane, describe_site(site) + ": an atomic operation on a misaligned address");
  }
  const std::uint64_t old =
      block.observer ? block.observer->atomic(lane, operation, site) : perform(operation);

  if (operation.combine != nullptr &&
      operation.combine(old, operation.operand, operation.expected) != old) {
    block.grid->note_atomic_change();
  } else if ((flags & kAtomicMayPoll) != 0) {
    // A lane that waits sees the same value at the same address again. One that waits on several
    // flags in turn is noticed too, only later.
    const std::uint64_t seen = address * 0x9E3779B97F4A7C15 + old;
    if (seen == lane.last_poll) {
      wait_a_little(lane, site);
    } else if (block.random.below(64) == 0 || lane.polls == 0) {
      lane.last_poll = seen;
      lane.polls |= 1;
    }
  }
  return old;
}

void hipemu_poll() {
  Lane& lane = this_lane();
  wait_a_little(lane, reinterpret_cast<std::uintptr_t>(__builtin_return_address(0)));
}

}  // namespace hipemu
