#include "emulator/runtime/grid.hpp"

#include <hipemu/control.h>

#include <cstdlib>
#include <numeric>
#include <thread>

#include "emulator/runtime/observer.hpp"
#include "emulator/runtime/reports.hpp"
#include "emulator/runtime/workers.hpp"

namespace hipemu {
namespace {

using Clock = std::chrono::steady_clock;

// A block counts as stuck after this many turns of polling while nothing else happened.
constexpr std::uint64_t kTurnsUntilStuck = 64;
// It is a deadlock when all blocks have been stuck for this long, and one for this many turns.
constexpr auto kDeadlockTime = std::chrono::seconds(2);
constexpr std::uint64_t kDeadlockTurns = 1024;
// Waking a thread takes tens of microseconds, so shorter launches stay on the calling thread.
constexpr auto kWorthSharing = std::chrono::microseconds(200);

Random& schedule() {
  static Random random = [] {
    const char* seed = std::getenv("HIPEMU_SEED");
    return Random(seed != nullptr ? std::strtoull(seed, nullptr, 0) : 0);
  }();
  return random;
}

std::atomic<std::uint64_t> all_blocks_started = 0;

// A launch takes about as long for each block as the one before it.
Clock::duration last_block_time = kWorthSharing;

}  // namespace

Grid::Grid(const KernelLaunch& kernel_launch, std::uint64_t order_seed)
    : launch(kernel_launch),
      shape(launch.shape),
      seed(order_seed),
      block_count(std::uint64_t{shape.grid.x} * shape.grid.y * shape.grid.z),
      started_(block_count) {
  // Ascending, descending, or scattered by a stride that visits every block.
  Random random(seed);
  const std::uint64_t style = random.below(4);
  if (style == 1) {
    cursor_ = stride_ = block_count - 1;
  } else if (style > 1) {
    cursor_ = random.below(block_count);
    stride_ = 1 + random.below(block_count);
    while (std::gcd(stride_, block_count) != 1) ++stride_;
  }
}

void Grid::begin_turn(Turn turn) {
  turn_end_ = turn == Turn::kOneBlock ? started_count_ + 1 : block_count;
  arriving_ = 0;
}

std::optional<std::uint64_t> Grid::claim() {
  const std::lock_guard lock(mutex_);
  if (arriving_ > 0) --arriving_;
  if (started_count_ == turn_end_ || failed()) return std::nullopt;
  std::uint64_t index = cursor_;
  if (stalled_) {
    // Kernels that wait for other blocks may count on the hardware's ascending dispatch.
    while (started_[lowest_unstarted_]) ++lowest_unstarted_;
    index = lowest_unstarted_;
  } else {
    cursor_ = (cursor_ + stride_) % block_count;
  }
  started_[index] = true;
  ++started_count_;
  all_blocks_started.fetch_add(1, std::memory_order_relaxed);
  ++running_;
  ++progress_;
  return index;
}

bool Grid::run_next(Block& block) {
  const auto index = claim();
  if (!index) return false;
  block.progress_seen = 0;
  run_block(block, *this, *index);
  const std::lock_guard lock(mutex_);
  --running_;
  ++progress_;
  return true;
}

std::uint64_t Grid::unstarted() const {
  const std::lock_guard lock(mutex_);
  return block_count - started_count_;
}

unsigned Grid::running() const {
  const std::lock_guard lock(mutex_);
  return running_;
}

bool Grid::is_deadlocked(Block& block) {
  const std::lock_guard lock(mutex_);
  if (block.progress_seen != progress_) return false;
  if (stuck_progress_ != block.progress_seen) {
    stuck_progress_ = block.progress_seen;
    stuck_ = 0;
  }
  if (!block.counted_as_stuck) {
    block.counted_as_stuck = true;
    ++stuck_;
    stuck_since_ = Clock::now();
  }
  if (stuck_ < running_ || arriving_ > 0) return false;
  if (started_count_ < block_count) {
    // Doubling keeps a barrier across the whole grid from taking one round for each block.
    arriving_ = add_workers(std::min<std::uint64_t>(running_, block_count - started_count_));
    turn_end_ = std::max(turn_end_, started_count_ + arriving_);
    if (arriving_ > 0) return false;
  }
  return block.idle_turns > kDeadlockTurns && Clock::now() - stuck_since_ > kDeadlockTime;
}

void Grid::stall(const Lane& lane) {
  Block& block = *lane.wave->block;
  if (const std::uint64_t progress = progress_; progress != block.progress_seen) {
    block.progress_seen = progress;
    block.idle_turns = 0;
    block.counted_as_stuck = false;
  }
  if (++block.idle_turns % kTurnsUntilStuck != 0) return;
  stalled_ = true;
  if (is_deadlocked(block)) {
    // No block ends while all are stuck, so fewer than the limit means that a thread did not start.
    if (unstarted() > 0 && running() + 1 < resident_blocks()) {
      abandon(lane, "the emulator cannot start a thread for another block",
              FaultKind::kOutOfMemory);
    }
    const std::uintptr_t site = lane.polls_at;
    const std::string what = "deadlock: every running block waits, and nothing can end the wait";
    if (sanitized()) add_finding("deadlock", what, lane, site);
    abandon(lane, describe_site(site) + ": " + what, FaultKind::kDeadlock);
  }
  std::this_thread::yield();
}

void Grid::fail(std::string why, FaultKind kind) {
  const std::lock_guard lock(mutex_);
  if (failed_.exchange(true)) return;
  failure_ = std::move(why);
  failure_kind_ = kind;
}

std::unique_ptr<Grid> start_grid(const KernelLaunch& launch) {
  return std::make_unique<Grid>(launch, schedule().next());
}

namespace {

void run_turn(Grid& grid, Turn turn) {
  grid.begin_turn(turn);
  if (observer() != nullptr) observer()->begin_turn(grid);

  Block& block = open_to_workers(grid);
  bool shared = false;
  for (bool ran = true; ran;) {
    if (!shared && turn == Turn::kAllBlocks) {
      const std::uint64_t others = std::max<std::uint64_t>(grid.unstarted(), 1) - 1;
      shared = others > 0 && last_block_time * others >= kWorthSharing;
      if (shared) add_workers(std::min<std::uint64_t>(others, core_count() - 1));
    }
    const auto start = Clock::now();
    ran = grid.run_next(block);
    if (ran) last_block_time = Clock::now() - start;
  }
  wait_for_workers();

  add_launch(grid.launch.kernel);
  if (grid.failed()) set_fault(grid.failure(), grid.failure_kind());
  flush_findings();
}

}  // namespace

bool run_grid(Grid& grid, Turn turn) {
  if (!has_fault()) run_turn(grid, turn);
  if (!has_fault() && grid.unstarted() > 0) return false;
  if (observer() != nullptr) observer()->end_launch(grid);
  return true;
}

void seed_schedule(std::uint64_t seed) { schedule() = Random(seed); }

std::uint64_t blocks_started() { return all_blocks_started; }

Observer* observer() {
  static Observer* const instance = hipemu_sanitizer != nullptr ? hipemu_sanitizer() : nullptr;
  return instance;
}

bool sanitized() { return observer() != nullptr; }

}  // namespace hipemu
