// A resident block: its lanes and waves, and the scheduler that runs them on one host thread.
//
// A lane runs until it reaches a wave-wide operation or a barrier, and then hands over to the next
// lane of its wave. A wave runs until all of its lanes are at a barrier, waiting, or finished.
#pragma once

#include <hip/hip_runtime_api.h>
#include <hipemu/control.h>
#include <hipemu/core.h>

#include <array>
#include <bit>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "emulator/runtime/fiber.hpp"
#include "emulator/runtime/limits.hpp"
#include "emulator/runtime/random.hpp"

namespace hipemu {

class Grid;
class BlockObserver;
struct Block;
struct Wave;

using LaneMask = std::uint64_t;

struct Lane {
  LaneView view;
  /// A lane's context is kept in the lane before it, which then needs only one load to resume it.
  void* next_context;
  void** context;
  Wave* wave;
  LaneMask bit;
  std::uint16_t thread;  ///< The linear index in the block.
  WaveOp operation;
  std::uint32_t site;   ///< Of that operation.
  std::uint32_t depth;  ///< How many calls it is in that were not inlined.

  std::uint32_t polls;
  std::uint64_t last_poll;  ///< A hash of the last atomic that changed nothing.
  std::uintptr_t polls_at;  ///< The return address of the call in which it waits.
};
static_assert(sizeof(Lane) <= kFiberStateBytes);

struct Wave {
  LaneSlot slots[kMaxWaveSize];
  LaneMask started;
  // Every live lane but the running one is in exactly one of the five masks after `live`.
  LaneMask live, runnable, at_matrix, at_wave_op, at_barrier, polling;
  MatrixOp matrix;
  unsigned matrix_site, matrix_sites_differ;
  std::uintptr_t matrix_caller;
  Block* block;
  Lane* lanes[kMaxWaveSize];
  unsigned index;
  unsigned signals;  ///< Barriers at which this wave has arrived.
  bool signalled;    ///< It has arrived at a split barrier, and has yet to wait for it.
  bool fences;       ///< The barrier at which its lanes wait has a fence before it.
  /// How many memory instructions it has made, and how many of them it has waited for.
  std::uint32_t issued[kCounters], finished[kCounters];
  /// The compiler gives a fence only the waits that it sees a need for, and it cannot read
  /// assembly.
  std::array<bool, kCounters> fence_waits;
  Gathered gathered;

  bool has_waited_for(Ticket ticket) const { return ticket / 2 <= finished[ticket % 2]; }
};

struct Block {
  explicit Block(unsigned resident_index);
  ~Block();

  BlockView view = {};
  unsigned resident;
  Grid* grid = nullptr;
  std::uint64_t linear_index = 0;

  std::vector<std::unique_ptr<Wave>> waves;  ///< Kept between launches; wave_count are in use.
  unsigned wave_count = 0;
  std::array<std::uint8_t, kMaxWaves> wave_order = {};
  unsigned turn = 0;  ///< The running wave's place in wave_order.
  unsigned barriers_passed = 0;
  int sum = 0, last_sum = 0;  ///< For hipemu_barrier_sum().
  Random random;
  void* host_context = nullptr;
  std::unique_ptr<BlockObserver> observer;

  // See Grid::stall.
  std::uint64_t progress_seen = 0, idle_turns = 0;
  bool counted_as_stuck = false;
};

__attribute__((always_inline)) inline Lane& this_lane() {
  return *reinterpret_cast<Lane*>(fiber_state(stack_address()));
}

__attribute__((always_inline)) inline bool on_fiber() {
  return stack_arena.contains(stack_address());
}

template <class Visit>
void for_each_lane(LaneMask mask, Visit visit) {
  for (; mask != 0; mask &= mask - 1) visit(std::countr_zero(mask));
}

/// Runs one block of `grid` to its end, or until the launch fails.
void run_block(Block& block, Grid& grid, std::uint64_t linear_index);

/// The slow half of suspend(): the next lane of this wave cannot run.
void reschedule(Lane& lane) noexcept;

/// Runs other lanes until this one is runnable again.
__attribute__((always_inline)) inline void suspend(Lane& lane) noexcept {
  Wave& wave = *lane.wave;
  const LaneMask runnable = wave.runnable;
  if ((runnable & lane.bit << 1) == 0) [[unlikely]] {
    return reschedule(lane);
  }
  wave.runnable = runnable & (runnable - 1);
  hipemu_switch(lane.context, lane.next_context);
}

/// Performs the wave-wide operation that comes first in the program, and frees its lanes.
void complete_wave_op(Wave& wave);

/// What a fence does to the wave's counters.
void wait_at_fence(Wave& wave);

/// Counts the wave in at its block's barrier.
void arrive(Wave& wave);

/// Fails the launch, and leaves this block without unwinding its stacks.
[[noreturn]] void abandon(const Lane& lane, std::string why, FaultKind kind = FaultKind::kError);

dim3 block_index(const Block& block);
dim3 thread_index(const Lane& lane);
/// Splits a linear index, x first.
dim3 unflatten(std::uint64_t linear, dim3 extent);

}  // namespace hipemu
