// One launch: the order of its blocks, their progress, and its failure.
#pragma once

#include <hipemu/launch.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "emulator/runtime/block.hpp"

namespace hipemu {

class Grid {
 public:
  Grid(const LaunchShape& launch_shape, const Closure& launch_closure, std::uint64_t order_seed);

  /// Runs one block that has not started. False when there is none.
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

  const LaunchShape shape;
  const Closure closure;
  const std::uint64_t seed;
  const std::uint64_t block_count;
  std::atomic<const Kernel*> kernel = nullptr;

 private:
  std::optional<std::uint64_t> claim();
  unsigned running() const;
  bool is_deadlocked(Block& block);

  mutable std::mutex mutex_;
  std::vector<bool> started_;
  std::uint64_t started_count_ = 0, cursor_ = 0, stride_ = 1, lowest_unstarted_ = 0;
  unsigned running_ = 0, stuck_ = 0, arriving_ = 0;
  std::uint64_t stuck_progress_ = 0;
  std::chrono::steady_clock::time_point stuck_since_;
  std::atomic<std::uint64_t> progress_ = 1;
  std::atomic<bool> stalled_ = false, failed_ = false;
  std::string failure_;
  FaultKind failure_kind_ = FaultKind::kError;
};

/// Runs a launch on all cores, and reports its kernel and any fault.
void run_grid(const LaunchShape& shape, const Closure& closure);

}  // namespace hipemu
