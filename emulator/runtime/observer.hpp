// The events that the sanitizer follows. A build without it has no observer.
#pragma once

#include <hipemu/control.h>
#include <hipemu/core.h>

#include <cstdint>
#include <memory>
#include <string>

#include "emulator/runtime/block.hpp"

namespace hipemu {

/// One call of hipemu_atomic().
struct Atomic {
  void* address;
  unsigned bytes;
  Combine combine;  ///< Null for a load.
  std::uint64_t operand, expected;
  bool reads, is_integer;
};

/// Follows the blocks that run on one host thread.
class BlockObserver {
 public:
  virtual ~BlockObserver() = default;

  virtual void begin_block() = 0;
  virtual void end_block() = 0;
  virtual void add_lds(const Field& array, bool is_dynamic) = 0;
  /// The lanes of `wave` have met at a wave-wide operation.
  virtual void wave_met(const Wave& wave) = 0;
  /// It has waited for some of the instructions of this counter.
  virtual void waited(const Wave& wave, Counter counter) = 0;
  virtual void arrive(const Wave& wave) = 0;
  /// Every wave has arrived at the barrier.
  virtual void open_barrier() = 0;
  virtual void pass_barrier(const Wave& wave) = 0;
  virtual void fence(const Wave& wave) = 0;
  /// Checks the operation and performs it, as one step.
  virtual std::uint64_t atomic(Lane& lane, const Atomic& operation, std::uintptr_t site) = 0;
};

/// Follows the host. Calls never overlap a running kernel.
class Observer {
 public:
  virtual ~Observer() = default;

  virtual std::unique_ptr<BlockObserver> observe(Block& block) = 0;
  /// Blocks of this launch are about to run. Launches on different streams may take turns.
  virtual void begin_turn(const Grid& grid) = 0;
  virtual void end_launch(const Grid& grid) = 0;
  virtual void allocated(AddressRange range, std::size_t margin, MemoryState state) = 0;
  virtual void released(std::uintptr_t begin) = 0;
  virtual void marked(AddressRange range, MemoryState state, const std::string& label) = 0;
  /// A copy or a fill on a stream.
  virtual void host_access(AddressRange range, bool writes) = 0;
};

/// Null unless the sanitizer is linked in.
Observer* observer();

/// Performs an atomic operation with no checks, and returns the old value.
std::uint64_t perform(const Atomic& operation);

}  // namespace hipemu

/// Defined by the sanitizer. The linker is asked for it by name.
extern "C" __attribute__((weak, visibility("hidden"))) hipemu::Observer* hipemu_sanitizer();
