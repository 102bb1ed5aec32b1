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
  const KernelLaunch& launch = lane.wave->block->grid->launch;
  launch.kernel->run(launch.arguments.data());
  lane.wave->live &= ~lane.bit;
  suspend(lane);
  __builtin_unreachable();
}

LaneMask first_lanes(unsigned count) { return ~LaneMask{0} >> (kMaxWaveSize - count); }

bool add_wave(Block& block) {
  const unsigned lanes = wave_size();
  auto wave = std::make_unique<Wave>();
  wave->block = &block;
  wave->index = block.waves.size();
  for (unsigned i = 0; i < lanes; ++i) {
    const unsigned thread = wave->index * lanes + i;
    void* state = map_fiber(block.resident, thread);
    if (state == nullptr) return false;
    wave->lanes[i] =
        new (state) Lane{.view = {.slot = &wave->slots[i], .block = &block.view, .lane = i},
                         .wave = wave.get(),
                         .bit = LaneMask{1} << i,
                         .thread = static_cast<std::uint16_t>(thread)};
  }
  for (unsigned i = 0; i < lanes; ++i) {
    wave->lanes[(i + 1) % lanes]->context = &wave->lanes[i]->next_context;
  }
  block.waves.push_back(std::move(wave));
  return true;
}

void describe_to_lanes(Block& block, const LaunchShape& shape) {
  const dim3 index = block_index(block), grid = shape.grid;
  const std::uint16_t x = shape.block.x, y = shape.block.y, z = shape.block.z;
  block.view = {
      .lds = block.view.lds,
      .index = {index.x, index.y, index.z},
      .dispatch = {.block_size = {x, y, z}, .grid_threads = {grid.x * x, grid.y * y, grid.z * z}},
      .implicit = {
          .block_count = {grid.x, grid.y, grid.z}, .block_size = {x, y, z}, .dimensions = 3}};
}

void start_lanes(Block& block, const LaunchShape& shape) {
  const unsigned lanes = wave_size();
  const dim3 extent = shape.block;
  const unsigned threads = extent.x * extent.y * extent.z;
  dim3 index(0, 0, 0);
  for (unsigned first = 0; first < threads; first += lanes) {
    Wave& wave = *block.waves[first / lanes];
    const unsigned count = std::min<unsigned>(lanes, threads - first);
    wave.started = wave.live = wave.runnable = first_lanes(count);
    wave.at_matrix = wave.at_wave_op = wave.at_barrier = wave.polling = 0;
    wave.matrix_sites_differ = 0;
    wave.signals = 0;
    wave.signalled = wave.fences = false;
    wave.fence_waits = {};
    for (const Counter counter : {kGlobalCounter, kLdsCounter})
      wave.issued[counter] = wave.finished[counter] = 0;
    for (unsigned i = 0; i < count; ++i) {
      Lane& lane = *wave.lanes[i];
      *lane.context = make_context(&lane, lane_main);
      lane.view.thread_index[0] = index.x;
      lane.view.thread_index[1] = index.y;
      lane.view.thread_index[2] = index.z;
      lane.polls = lane.depth = 0;
      std::ranges::fill(lane.view.uncounted, 0);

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
  block.last_sum = std::exchange(block.sum, 0);
  if (block.observer) block.observer->open_barrier();
  return true;
}

void complete_matrix_op(Wave& wave) {
  const auto fail = [&](const std::string& why) {
    abandon(*wave.lanes[std::countr_zero(wave.at_matrix)],
            describe_site(wave.matrix_caller) + ": " + why);
  };
  if (wave.at_matrix != first_lanes(wave_size()) || wave.matrix_sites_differ != 0) [[unlikely]] {
    fail("a matrix instruction needs all " + std::to_string(wave_size()) +
         " lanes of its wave, but some have returned or taken another branch");
  }
  if (const char* why = multiply_accumulate(wave.matrix, wave.slots)) fail(why);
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
  if (std::exchange(wave.fences, false)) wait_at_fence(wave);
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

// Why the GPU would not run this kernel, or nothing.
std::string refusal(const Kernel& kernel, unsigned threads) {
  if (threads > kernel.most_threads) {
    return "a block of " + std::to_string(threads) + " threads exceeds __launch_bounds__(" +
           std::to_string(kernel.most_threads) + ")";
  }
  if (kernel.static_lds_bytes <= target().lds_bytes) return "";
  return "its __shared__ variables take " + std::to_string(kernel.static_lds_bytes) +
         " bytes, but " + std::string(target().name) + " has " + std::to_string(target().lds_bytes);
}

[[noreturn]] void fail_at(const void* return_address, const std::string& why) {
  abandon(this_lane(),
          describe_site(reinterpret_cast<std::uintptr_t>(return_address)) + ": " + why);
}

}  // namespace

Block::Block(unsigned resident_index) : resident(resident_index) {
  if (hipemu::observer() != nullptr) observer = hipemu::observer()->observe(*this);
}

Block::~Block() = default;

void run_block(Block& block, Grid& grid, std::uint64_t linear_index) {
  const dim3 extent = grid.shape.block;
  const unsigned threads = extent.x * extent.y * extent.z;
  if (const std::string why = refusal(*grid.launch.kernel, threads); !why.empty()) {
    return grid.fail(why + " (" + kernel_name(grid.launch.kernel) + ")", FaultKind::kError);
  }
  block.wave_count = (threads + wave_size() - 1) / wave_size();
  if (block.view.lds == nullptr) block.view.lds = map_lds();
  while (block.waves.size() < block.wave_count) {
    if (block.view.lds == nullptr || !add_wave(block)) {
      return grid.fail("the emulator has no room for the stacks of a block",
                       FaultKind::kOutOfMemory);
    }
  }
  block.grid = &grid;
  block.linear_index = linear_index;

  block.barriers_passed = 0;
  block.sum = 0;
  block.random = Random(grid.seed + linear_index * 0x632BE59BD9B4E019);
  std::iota(block.wave_order.begin(), block.wave_order.end(), 0);
  shuffle_waves(block);
  block.turn = 0;
  describe_to_lanes(block, grid.shape);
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

void arrive(Wave& wave) {
  ++wave.signals;
  wave.signalled = true;
  if (wave.block->observer) wave.block->observer->arrive(wave);
}

LaneView* hipemu_lane() { return &this_lane().view; }

void hipemu_barrier(unsigned fenced) {
  Lane& lane = this_lane();
  lane.wave->at_barrier |= lane.bit;
  lane.wave->fences |= fenced != 0;
  suspend(lane);
}

void hipemu_barrier_wait() {
  if (!this_lane().wave->signalled) {
    abandon(this_lane(), "deadlock: a wave waits at a split barrier that it has not signalled",
            FaultKind::kDeadlock);
  }
  hipemu_barrier(0);
}

int hipemu_barrier_sum(int value) {
  Block& block = *this_lane().wave->block;
  block.sum += value;
  hipemu_barrier(1);
  return block.last_sum;
}

void hipemu_matrix(std::uint64_t operation, unsigned site) {
  Lane& lane = this_lane();
  Wave& wave = *lane.wave;
  if (wave.at_matrix == 0) {
    wave.matrix = std::bit_cast<MatrixOp>(operation);
    wave.matrix_site = site;
    wave.matrix_caller = reinterpret_cast<std::uintptr_t>(__builtin_return_address(0));
  }
  wave.matrix_sites_differ |= site ^ wave.matrix_site;
  wave.at_matrix |= lane.bit;
  suspend(lane);
}

void hipemu_fail(const char* why) { fail_at(__builtin_return_address(0), why); }

void hipemu_fail_assertion(const char* condition) {
  fail_at(__builtin_return_address(0), std::string("the assertion `") + condition + "' failed");
}

void hipemu_unsupported(const char* what) {
  fail_at(__builtin_return_address(0), std::string("the emulator cannot run ") + what);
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
