// One launch: the order of its blocks, their progress, and its failure.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "emulator/runtime/block.hpp"
#include "emulator/runtime/launch.hpp"

namespace hipemu {

enum class Turn { kOneBlock, kAllBlocks };

class Grid {
 public:
  Grid(const KernelLaunch& kernel_launch, std::uint64_t order_seed);

  /// Says how many more blocks may start. Those that a running block waits for always may.
  void begin_turn(Turn turn);
  /// Runs one block that has not started. False when this turn has none left.
  bool run_next(Block& block);
  std::uint64_t unstarted() const;

  /// A wave has spent its turn polling. Makes room for the blocks that it may be waiting for, and
  /// fails the launch when nothing can end the wait.
  void stall(const Lane& lane);
  void note_atomic_change() {
    if (stalled_.load(std::memory_order_relaxed)) progress_.fetch_add(1);
  }

  /// Keeps the first reason.
  void fail(std::string why, FaultKind kind);
  bool failed() const { return failed_.load(std::memory_order_relaxed); }
  const std::string& failure() const { return failure_; }
  FaultKind failure_kind() const { return failure_kind_; }

  const KernelLaunch& launch;  ///< Its stream keeps it until the grid has ended.
  const LaunchShape shape;
  const std::uint64_t seed;
  const std::uint64_t block_count;

 private:
  std::optional<std::uint64_t> claim();
  unsigned running() const;
  bool is_deadlocked(Block& block);

  mutable std::mutex mutex_;
  std::vector<bool> started_;
  std::uint64_t started_count_ = 0, cursor_ = 0, stride_ = 1, lowest_unstarted_ = 0;
  std::uint64_t turn_end_ = 0;  ///< What started_count_ may reach in this turn.
  unsigned running_ = 0, stuck_ = 0, arriving_ = 0;
  std::uint64_t stuck_progress_ = 0;
  std::chrono::steady_clock::time_point stuck_since_;
  std::atomic<std::uint64_t> progress_ = 1;
  std::atomic<bool> stalled_ = false, failed_ = false;
  std::string failure_;
  FaultKind failure_kind_ = FaultKind::kError;
};

/// Picks the order of a launch's blocks. None of them runs yet.
std::unique_ptr<Grid> start_grid(const KernelLaunch& launch);

/// Runs blocks, and reports their kernel and any fault. Returns whether the launch is over.
bool run_grid(Grid& grid, Turn turn);

}  // namespace hipemu
