#include "emulator/runtime/block.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "emulator/runtime/grid.hpp"
#include "emulator/runtime/kernels.hpp"
#include "emulator/runtime/lds.hpp"
#include "emulator/runtime/matrix.hpp"
#include "emulator/runtime/observer.hpp"
#include "emulator/runtime/reports.hpp"

namespace hipemu {
namespace {

[[noreturn]] void leave_block(Block& block) {
  void* unused = nullptr;
  hipemu_switch(&unused, block.host_context);
  __builtin_unreachable();
}

void lane_main() {
  Lane& lane = this_lane();
  const Closure& closure = lane.wave->block->grid->closure;
  closure.run(closure.state);
  lane.wave->live &= ~lane.bit;
  suspend(lane);
  __builtin_unreachable();
}

bool add_wave(Block& block) {
  auto wave = std::make_unique<Wave>();
  wave->block = &block;
  wave->index = block.waves.size();
  for (unsigned i = 0; i < kWaveSize; ++i) {
    const unsigned thread = wave->index * kWaveSize + i;
    void* state = map_fiber(block.resident, thread);
    if (state == nullptr) return false;
    wave->lanes[i] = new (state) Lane{.view = {.slot = &wave->slots[i]},
                                      .wave = wave.get(),
                                      .bit = 1U << i,
                                      .thread = static_cast<std::uint16_t>(thread)};
  }
  for (unsigned i = 0; i < kWaveSize; ++i) {
    wave->lanes[(i + 1) % kWaveSize]->context = &wave->lanes[i]->next_context;
  }
  block.waves.push_back(std::move(wave));
  return true;
}

void start_lanes(Block& block, const LaunchShape& shape) {
  const dim3 extent = shape.block;
  const unsigned threads = extent.x * extent.y * extent.z;
  const dim3 of_block[] = {block_index(block), extent, shape.grid};
  dim3 index(0, 0, 0);
  for (unsigned first = 0; first < threads; first += kWaveSize) {
    Wave& wave = *block.waves[first / kWaveSize];
    const unsigned count = std::min<unsigned>(kWaveSize, threads - first);
    wave.live = wave.runnable = ~LaneMask{0} >> (kWaveSize - count);
    wave.at_matrix = wave.at_wave_op = wave.at_barrier = wave.polling = 0;
    wave.matrix_sites_differ = 0;
    wave.signals = 0;
    wave.signalled = false;
    for (unsigned i = 0; i < count; ++i) {
      Lane& lane = *wave.lanes[i];
      *lane.context = make_context(&lane, lane_main);
      unsigned* coordinates = lane.view.coordinates;
      coordinates[kThreadIdx] = index.x;
      coordinates[kThreadIdx + 1] = index.y;
      coordinates[kThreadIdx + 2] = index.z;
      std::memcpy(&coordinates[kBlockIdx], of_block, sizeof(of_block));
      coordinates[kLaneId] = i;
      lane.polls = 0;

      if (++index.x < extent.x) continue;
      index.x = 0;
      if (++index.y < extent.y) continue;
      index.y = 0;
      ++index.z;
    }
  }
}

void shuffle_waves(Block& block) {
  for (unsigned i = block.wave_count; i > 1; --i) {
    std::swap(block.wave_order[i - 1], block.wave_order[block.random.below(i)]);
  }
}

// As on the hardware, a barrier counts waves, and those that have ended no longer count.
bool try_open_barrier(Block& block) {
  bool any_live = false;
  for (unsigned i = 0; i < block.wave_count; ++i) {
    const Wave& wave = *block.waves[i];
    if (wave.live == 0) continue;
    if (wave.signals <= block.barriers_passed) return false;
    any_live = true;
  }
  if (!any_live) return false;
  ++block.barriers_passed;
  block.counted_votes = std::exchange(block.votes, {});
  if (block.observer) block.observer->open_barrier();
  return true;
}

void arrive(Wave& wave) {
  ++wave.signals;
  wave.signalled = true;
  if (wave.block->observer) wave.block->observer->arrive(wave);
}

void complete_matrix_op(Wave& wave) {
  if (wave.at_matrix != ~LaneMask{0} || wave.matrix_sites_differ != 0) [[unlikely]] {
    abandon(*wave.lanes[std::countr_zero(wave.at_matrix)],
            describe_site(wave.matrix_site) +
                ": a WMMA instruction needs all 32 lanes of its wave, but some have returned or "
                "taken another branch");
  }
  multiply_accumulate(wave.matrix, wave.slots);
  wave.block->idle_turns = 0;  // A loop that also multiplies is not waiting.
  wave.runnable = std::exchange(wave.at_matrix, 0);
  if (wave.block->observer) wave.block->observer->wave_met(wave);
}

// Frees some lanes of a wave in which none is runnable, if that needs no other wave.
bool advance(Wave& wave) {
  if (wave.polling != 0) return false;
  if (wave.at_wave_op != 0) {
    complete_wave_op(wave);
    return true;
  }
  if (wave.at_matrix != 0) {
    complete_matrix_op(wave);
    return true;
  }
  if (!wave.signalled) arrive(wave);
  return false;
}

bool try_resume(Wave& wave) {
  if (wave.runnable != 0) return true;
  if (wave.polling != 0) {
    wave.runnable = std::exchange(wave.polling, 0);
    return true;
  }
  if (wave.at_barrier == 0 || wave.signals > wave.block->barriers_passed) return false;
  wave.runnable = std::exchange(wave.at_barrier, 0);
  wave.signalled = false;
  if (wave.block->observer) wave.block->observer->pass_barrier(wave);
  return true;
}

// Null when the block has finished. Each wave runs as far as it can before the next one starts,
// which is the skew most likely to expose a missing barrier.
Wave* next_wave(Block& block) {
  if (block.grid->failed()) return nullptr;
  if (try_open_barrier(block)) {
    shuffle_waves(block);
    block.turn = block.wave_count - 1;
  }
  for (unsigned tried = 0; tried < block.wave_count; ++tried) {
    if (++block.turn >= block.wave_count) block.turn = 0;
    Wave& wave = *block.waves[block.wave_order[block.turn]];
    if (try_resume(wave)) return &wave;
  }
  return nullptr;
}

Lane& take_lane(Wave& wave) {
  Lane& lane = *wave.lanes[std::countr_zero(wave.runnable)];
  wave.runnable &= wave.runnable - 1;
  return lane;
}

}  // namespace

Block::Block(unsigned resident_index) : resident(resident_index) {
  if (hipemu::observer() != nullptr) observer = hipemu::observer()->observe(*this);
}

Block::~Block() = default;

void run_block(Block& block, Grid& grid, std::uint64_t linear_index) {
  const dim3 extent = grid.shape.block;
  block.wave_count = (extent.x * extent.y * extent.z + kWaveSize - 1) / kWaveSize;
  while (block.waves.size() < block.wave_count) {
    if (!add_wave(block))
      return grid.fail("the emulator has no room for the stacks of a block",
                       FaultKind::kOutOfMemory);
  }
  block.grid = &grid;
  block.linear_index = linear_index;

  block.barriers_passed = 0;
  block.votes = {};
  block.kernel = nullptr;
  block.random = Random(grid.seed + linear_index * 0x632BE59BD9B4E019);
  std::iota(block.wave_order.begin(), block.wave_order.end(), 0);
  shuffle_waves(block);
  block.turn = 0;
  start_lanes(block, grid.shape);
  if (block.observer) block.observer->begin_block();
  reset_lds(block);

  hipemu_switch(&block.host_context, *take_lane(*block.waves[block.wave_order[0]]).context);
  if (block.observer) block.observer->end_block();
}

void reschedule(Lane& lane) noexcept {
  Wave* wave = lane.wave;
  if (wave->runnable == 0 && !advance(*wave)) {
    Block& block = *wave->block;
    if (wave->polling != 0) block.grid->stall(*wave->lanes[std::countr_zero(wave->polling)]);
    wave = next_wave(block);
    if (wave == nullptr) leave_block(block);
  }
  Lane& next = take_lane(*wave);
  if (&next != &lane) hipemu_switch(lane.context, *next.context);
}

void abandon(const Lane& lane, std::string why, FaultKind kind) {
  Block& block = *lane.wave->block;
  block.grid->fail(std::exchange(why, {}) + " (" + describe_thread(lane) + ")", kind);
  leave_block(block);
}

void barrier() {
  Lane& lane = this_lane();
  lane.wave->at_barrier |= lane.bit;
  suspend(lane);
}

void barrier_signal() {
  wave_op(WaveOp::kSync);
  Wave& wave = *this_lane().wave;
  if (!wave.signalled) arrive(wave);
}

void barrier_wait() {
  if (!this_lane().wave->signalled) {
    abandon(this_lane(), "deadlock: a wave waits at a split barrier that it has not signalled",
            FaultKind::kDeadlock);
  }
  barrier();
}

Votes barrier_vote(bool predicate) {
  Block& block = *this_lane().wave->block;
  block.votes.in_favour += predicate ? 1 : 0;
  ++block.votes.cast;
  barrier();
  return block.counted_votes;
}

void matrix_op(MatrixOp operation) {
  Lane& lane = this_lane();
  Wave& wave = *lane.wave;
  const auto site = reinterpret_cast<std::uintptr_t>(__builtin_return_address(0));
  if (wave.at_matrix == 0) {
    wave.matrix = operation;
    wave.matrix_site = site;
  }
  wave.matrix_sites_differ |= site ^ wave.matrix_site;
  wave.at_matrix |= lane.bit;
  suspend(lane);
}

bool enter_kernel(const Kernel& kernel, unsigned most_threads) {
  if (!on_fiber()) {
    enter_from_host(kernel);
    return false;
  }
  const Lane& lane = this_lane();
  Block& block = *lane.wave->block;
  if (block.kernel != nullptr) return true;
  block.kernel = &kernel;
  block.grid->kernel.store(&kernel, std::memory_order_relaxed);
  const dim3 extent = block.grid->shape.block;
  if (const unsigned threads = extent.x * extent.y * extent.z; threads > most_threads) {
    abandon(lane, "a block of " + std::to_string(threads) + " threads exceeds __launch_bounds__(" +
                      std::to_string(most_threads) + ")");
  }
  return true;
}

void fail(const char* why, const char* file, int line) {
  std::string message = std::string(file) + ":" + std::to_string(line) + ": " + why;
  if (!on_fiber()) abort_with(message);
  abandon(this_lane(), std::move(message));
}

dim3 block_index(const Block& block) {
  return unflatten(block.linear_index, block.grid->shape.grid);
}

dim3 thread_index(const Lane& lane) {
  return unflatten(lane.thread, lane.wave->block->grid->shape.block);
}

dim3 unflatten(std::uint64_t linear, dim3 extent) {
  return dim3(linear % extent.x, linear / extent.x % extent.y, linear / extent.x / extent.y);
}

}  // namespace hipemu
