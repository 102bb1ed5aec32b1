// What the lanes that are active at one place in the program do together.
//
// When a wave has diverged, its lanes wait at different places. The earliest place goes first, so
// that those lanes catch up with the others, which is where the hardware would reconverge.
#include <algorithm>
#include <cstring>

#include "emulator/runtime/block.hpp"
#include "emulator/runtime/observer.hpp"

namespace hipemu {
namespace {

// Lanes that are deeper in calls come first, and then those at the lower site.
std::int64_t place_of(const Lane& lane) { return lane.site - (std::int64_t{lane.depth} << 32); }

LaneMask earliest_group(const Wave& wave) {
  std::int64_t earliest = INT64_MAX;
  LaneMask group = 0;
  for_each_lane(wave.at_wave_op, [&](int index) {
    const std::int64_t place = place_of(*wave.lanes[index]);
    if (place < earliest) group = 0;
    earliest = std::min(earliest, place);
    if (place == earliest) group |= LaneMask{1} << index;
  });
  return group;
}

void gather(Wave& wave, LaneMask group) {
  Gathered& gathered = wave.gathered;
  gathered.active = group;
  gathered.votes = 0;
  for_each_lane(group, [&](int index) {
    std::memcpy(gathered.values[index], wave.slots[index].left, sizeof(gathered.values[index]));
    if (gathered.values[index][0] != 0) gathered.votes |= LaneMask{1} << index;
  });
}

// The compiler's own accesses count too. The wave has made at least as many as any of its lanes.
// The GPU's compiler may merge some, so this errs towards a wait being enough.
void count_plain_accesses(Wave& wave, LaneMask group, unsigned counter) {
  std::uint32_t most = 0;
  for_each_lane(group, [&](int index) {
    most = std::max(most, std::exchange(wave.lanes[index]->view.uncounted[counter], 0));
  });
  wave.issued[counter] += most;
  if (counter == kLdsCounter && most != 0) wave.fence_waits[counter] = true;
}

void issue(Wave& wave, LaneMask group, unsigned counter, bool compiler_knows) {
  gather(wave, group);
  wave.fence_waits[counter] |= compiler_knows;
  if (wave.block->observer) count_plain_accesses(wave, group, counter);
  wave.gathered.ticket = 2 * ++wave.issued[counter] + counter;
}

void wait(Wave& wave, LaneMask group, const std::uint32_t* unfinished) {
  if (!wave.block->observer) return;
  for (const Counter counter : {kGlobalCounter, kLdsCounter}) {
    if (unfinished[counter] == kNoWait) continue;
    count_plain_accesses(wave, group, counter);
    const std::uint32_t done =
        wave.issued[counter] - std::min(wave.issued[counter], unfinished[counter]);
    wave.finished[counter] = std::max(wave.finished[counter], done);
    wave.block->observer->waited(wave, counter);
  }
}

}  // namespace

void wait_at_fence(Wave& wave) {
  if (!wave.block->observer) return;
  count_plain_accesses(wave, wave.started, kLdsCounter);
  std::uint32_t unfinished[kCounters];
  for (const Counter counter : {kGlobalCounter, kLdsCounter})
    unfinished[counter] = std::exchange(wave.fence_waits[counter], false) ? 0 : kNoWait;
  wait(wave, 0, unfinished);
}

void complete_wave_op(Wave& wave) {
  const LaneMask group = earliest_group(wave);
  const int first = std::countr_zero(group);
  const WaveOp operation = wave.lanes[first]->operation;
  BlockObserver* observer = wave.block->observer.get();
  if (observer != nullptr && operation >= WaveOp::kSync) observer->wave_met(wave);
  switch (operation) {
    case WaveOp::kRejoin:
    case WaveOp::kSync:
      break;
    case WaveOp::kCall:
      for_each_lane(group, [&](int index) { ++wave.lanes[index]->depth; });
      break;
    case WaveOp::kGather:
      gather(wave, group);
      break;
    case WaveOp::kIssue:
      issue(wave, group, wave.slots[first].left[1], wave.slots[first].left[2] != 0);
      break;
    case WaveOp::kWait:
      wait(wave, group, wave.slots[first].left);
      break;
    case WaveOp::kBlockFence:
      wait_at_fence(wave);
      break;
    case WaveOp::kDeviceFence:
      __atomic_thread_fence(__ATOMIC_SEQ_CST);
      wave.fence_waits[kGlobalCounter] = true;
      wait_at_fence(wave);
      if (observer != nullptr) observer->fence(wave);
      break;
    case WaveOp::kSignal:
      if (!wave.signalled) arrive(wave);
      break;
  }
  wave.at_wave_op &= ~group;
  wave.runnable = group;
}

const Gathered* hipemu_meet(WaveOp operation, unsigned site) {
  Lane& lane = this_lane();
  Wave& wave = *lane.wave;
  lane.operation = operation;
  lane.site = site;
  wave.at_wave_op |= lane.bit;
  suspend(lane);
  return &wave.gathered;
}

void hipemu_return() { --this_lane().depth; }

}  // namespace hipemu
