// The seam between lowered device code and the emulator's runtime: the data that both read, and the
// calls that device code makes. emulator/lower and emulator/library write those calls.
#pragma once

#include <cstdint>

#if defined(__HIP__)
#define HIPEMU_ENTRY __attribute__((device, nothrow))
#else
#define HIPEMU_ENTRY __attribute__((nothrow))
#endif

namespace hipemu {

inline constexpr unsigned kMaxWaveSize = 64;

/// The sanitizer does not check accesses through pointers of this address space.
inline constexpr unsigned kUncheckedSpace = 10;

// What the compiler made of a source file. emulator/lower/tables.cpp lists the same fields.

/// A __shared__ variable, or a kernel's argument.
struct Field {
  const char* name;
  std::uint32_t offset, bytes;
};

/// Under the sanitizer, LDS arrays lie this far apart, so that an overrun reaches no other.
inline constexpr std::uint32_t kLdsSpacing = 256 << 10;
/// The addresses that a block's LDS may take. They start at a multiple of 2^32, so that the low
/// half of a pointer is its offset in LDS, as on the hardware.
inline constexpr std::uint32_t kLdsAddresses = 256 * kLdsSpacing;

struct Kernel {
  const char* symbol;
  const char* name;        ///< Such as "gemm<2, float>".
  const char* parameters;  ///< Such as "(int*, float)".
  void (*run)(const void* arguments);
  const Field* arguments;
  const Field* lds_arrays;
  std::uint32_t argument_count, lds_array_count;
  std::uint32_t static_lds_bytes;  ///< What the arrays take on the hardware.
  std::uint32_t dynamic_lds_offset;
  std::uint32_t most_threads;
};

/// A __device__ or __constant__ variable.
struct Variable {
  const char* symbol;
  void* address;
  std::uint64_t bytes;
};

/// Each source file has one of these in the section hipemu_modules.
struct Module {
  const char* id;  ///< The host pass has this text in place of the GPU's code.
  const char* target;
  const Kernel* kernels;
  const Variable* variables;
  std::uint32_t kernel_count, variable_count, wave_size;
};

// What a running thread can read without a call.

/// The start of HSA's kernel dispatch packet.
struct DispatchPacket {
  std::uint16_t header, setup, block_size[3], reserved;
  std::uint32_t grid_threads[3], private_bytes, lds_bytes;
};

/// The hidden kernel arguments of code object version 5.
struct ImplicitArguments {
  std::uint32_t block_count[3];
  std::uint16_t block_size[3], remainder[3];
  std::uint64_t reserved[2], global_offset[3];
  std::uint16_t dimensions;
};

struct BlockView {
  unsigned char* lds;
  std::uint32_t index[3];
  DispatchPacket dispatch;
  ImplicitArguments implicit;
};

/// A lane's operands for a wave-wide operation. A matrix instruction's result replaces its
/// accumulator.
struct alignas(64) LaneSlot {
  std::uint32_t left[8], right[8], accumulator[32];
  std::uint32_t left_scale, right_scale;  ///< E8M0 codes.
};

/// The hardware counts a wave's unfinished memory instructions: those for global memory in vmcnt
/// (loadcnt on RDNA4), and those for LDS in lgkmcnt (dscnt).
enum Counter : unsigned { kGlobalCounter, kLdsCounter, kCounters };
inline constexpr std::uint32_t kNoWait = ~0U;

/// Names a memory instruction of a wave: twice its number, plus its counter. 0 is none.
using Ticket = std::uint32_t;

struct LaneView {
  LaneSlot* slot;
  const BlockView* block;
  std::uint32_t thread_index[3], lane;
  std::uint32_t m0;  ///< The one register that lasts from one assembly statement to the next.
  /// Plain accesses that the sanitizer has seen, and the wave's counters have yet to count.
  std::uint32_t uncounted[kCounters];
};

/// What the active lanes of a wave do together. Operands are in LaneSlot::left.
enum class WaveOp : std::uint32_t {
  kRejoin,       ///< Lanes catch up, as at the end of a loop's body. It promises no order.
  kCall,         ///< The same, before a call that was not inlined. hipemu_return() follows it.
  kSync,         ///< Promises an order of their memory accesses, as all the following do.
  kGather,       ///< Shows four words of each lane to the others.
  kIssue,        ///< A kGather that counts an instruction. left[1]: its Counter. left[2]: it is a
                 ///< builtin.
  kWait,         ///< left[counter]: how many instructions may stay unfinished, or kNoWait.
  kBlockFence,   ///< Waits for the memory instructions that the compiler knows of.
  kDeviceFence,  ///< Also publishes them to other blocks.
  kSignal,       ///< Arrives at a split barrier.
};

struct Gathered {
  std::uint64_t active;
  std::uint64_t votes;  ///< The active lanes whose first word is not 0.
  Ticket ticket;        ///< Of a kIssue.
  std::uint32_t values[kMaxWaveSize][4];
};

/// AMD's names for e4m3, e5m2, e2m3, e3m2 and e2m1 come first.
enum class Element : std::uint8_t {
  kFp8,
  kBf8,
  kFp6,
  kBf6,
  kFp4,  // So far in the order of the scaled MFMA's format codes.
  kFp8Fnuz,
  kBf8Fnuz,
  kF16,
  kBf16,
  kF32,
  kI32,
  kI8,
  kU8,
  kI4,
  kU4,
};

/// One matrix instruction: `blocks` products of size x depth by depth x size.
struct MatrixOp {
  std::uint8_t size, depth, blocks;
  Element left, right, sum;
  std::uint8_t flags;
  std::uint8_t broadcast;  ///< MFMA's cbsz times 16, plus its abid.

  enum Flag : std::uint8_t {
    kSaturates = 1,
    kScaled = 2,
    kHighHalves = 4,  ///< RDNA3 keeps a 16-bit sum in either half of a register.
  };
};

enum AtomicFlag : unsigned {
  kAtomicReads = 1,      ///< Anything but a store.
  kAtomicIsInteger = 2,  ///< It may be a flag or a counter that orders other accesses.
  kAtomicMayPoll = 4,    ///< The kind of operation with which code waits for another thread.
};
/// Gives an atomic's new value from the old one.
using Combine = std::uint64_t (*)(std::uint64_t old, std::uint64_t operand, std::uint64_t expected);

extern "C" {

HIPEMU_ENTRY LaneView* hipemu_lane();

/// Waits for the lanes that are active here, and applies `operation` to them. Sites are numbered in
/// program order by emulator/lower/reconvergence.cpp. The result lasts until the lane next waits.
HIPEMU_ENTRY const Gathered* hipemu_meet(WaveOp operation, unsigned site);
HIPEMU_ENTRY void hipemu_return();

/// `operation` holds the bytes of a MatrixOp.
HIPEMU_ENTRY void hipemu_matrix(std::uint64_t operation, unsigned site);

/// With `fenced`, a kBlockFence comes first.
HIPEMU_ENTRY void hipemu_barrier(unsigned fenced);
HIPEMU_ENTRY void hipemu_barrier_wait();
/// A fenced barrier that returns the sum of the block's values.
HIPEMU_ENTRY int hipemu_barrier_sum(int value);

/// Returns the old value. `combine` is null for a load.
HIPEMU_ENTRY std::uint64_t hipemu_atomic(void* address, unsigned bytes, Combine combine,
                                         std::uint64_t operand, std::uint64_t expected,
                                         unsigned flags);
/// Tells the scheduler that this lane may be waiting for another.
HIPEMU_ENTRY void hipemu_poll();

/// Nanoseconds: the emulated device reports a clock of 1 GHz.
HIPEMU_ENTRY std::uint64_t hipemu_clock();

// These end the launch with an error, which names the caller's source line.
[[noreturn]] HIPEMU_ENTRY void hipemu_fail(const char* why);
[[noreturn]] HIPEMU_ENTRY void hipemu_fail_assertion(const char* condition);
[[noreturn]] HIPEMU_ENTRY void hipemu_unsupported(const char* what);

// The sanitizer defines the rest.

HIPEMU_ENTRY void hipemu_read(const void* address, std::uint64_t bytes);
HIPEMU_ENTRY void hipemu_write(const void* address, std::uint64_t bytes);
/// These check and perform a volatile access to an integer that may be a flag.
HIPEMU_ENTRY std::uint64_t hipemu_read_flag(void* address, unsigned bytes);
HIPEMU_ENTRY void hipemu_write_flag(void* address, unsigned bytes, std::uint64_t value);
/// The LDS that this lane has just written holds the data of a load that is still under way.
HIPEMU_ENTRY void hipemu_loading_lds(const void* address, unsigned bytes, Ticket ticket);
/// This lane uses the result of a load that was written in assembly.
HIPEMU_ENTRY void hipemu_use(Ticket ticket);
}

}  // namespace hipemu
