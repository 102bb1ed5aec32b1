// The calls that device code makes into the emulator's runtime. HIP's names are built on these.
//
// Kernel headers define short macros (M, T, BK, PAD), so no name in these headers is short and
// upper-case.
#pragma once

#include <cstddef>
#include <cstdint>

#if defined(__clang__)
// Without debug information of its own, a wrapper is reported at the line that called it.
#define HIPEMU_INLINE inline __attribute__((always_inline, nodebug))
// Lanes meet by call site, so the optimizer may neither copy nor merge these calls.
#define HIPEMU_CONVERGENT __attribute__((convergent, nomerge, nothrow))
// On a CPU this is ordinary memory, but the sanitizer's instrumentation passes over it.
#define HIPEMU_UNCHECKED __attribute__((address_space(1)))
#else
#define HIPEMU_UNCHECKED
#define HIPEMU_INLINE inline
#define HIPEMU_CONVERGENT
#endif

namespace hipemu {

inline constexpr int kWaveSize = 32;

/// The first of three consecutive coordinates, or a single one.
enum Coordinate { kThreadIdx = 0, kBlockIdx = 3, kBlockDim = 6, kGridDim = 9, kLaneId = 12 };

/// A lane's operands for a wave-wide operation. The result replaces `accumulator`.
struct alignas(64) LaneSlot {
  std::uint32_t left[4];
  std::uint32_t right[4];
  std::uint32_t accumulator[8];
};

/// The start of a GPU thread's state, which device code reads without a call.
struct LaneView {
  LaneSlot* slot;
  unsigned coordinates[kLaneId + 1];
};

// Each GPU thread's stack lies in a slot aligned to its size, with the thread's state at the top,
// so any address on the stack leads to that state. Thread-local storage would be slower in a
// shared library, and it is where the LDS lives, within reach of a kernel's overruns.
inline constexpr unsigned kStackSlotBits = 18;
inline constexpr std::uintptr_t kStackSlotBytes = std::uintptr_t{1} << kStackSlotBits;
inline constexpr std::uintptr_t kFiberStateBytes = 256;

HIPEMU_INLINE std::uintptr_t fiber_state(std::uintptr_t address) {
  // Neighbours are staggered by a page and two lines, or all would share one cache and TLB set.
  const std::uintptr_t stagger = ((address >> kStackSlotBits) & 31) * (4096 + 128);
  return (address | (kStackSlotBytes - 1)) + 1 - kFiberStateBytes - stagger;
}

HIPEMU_INLINE const HIPEMU_UNCHECKED LaneView* lane_view() {
  const auto frame = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  return (const HIPEMU_UNCHECKED LaneView*)fiber_state(frame);
}
HIPEMU_INLINE unsigned coordinate(int which) { return lane_view()->coordinates[which]; }
HIPEMU_INLINE LaneSlot* lane_slot() { return lane_view()->slot; }

enum class WaveOp : std::uint8_t {
  kSync,
  kBallot,     ///< left[0]: the predicate.
  kShuffle,    ///< left: the value. right[0]: the lane to read. An inactive lane gives zero.
  kReadLane,   ///< As kShuffle, but the lane must be active.
  kFirstLane,  ///< left: the value.
  kGather,     ///< left: the value. See gathered().
  kRejoin,     ///< The end of a loop body. Unlike the others, it orders no memory accesses.
};
/// Waits for the lanes that are active here, and applies `operation` to their slots.
HIPEMU_CONVERGENT void wave_op(WaveOp operation);

/// What each lane gave to this lane's last kGather. Inactive lanes gave zero.
struct Gathered {
  std::uint32_t values[kWaveSize][4];
  std::uint32_t active;
};
__attribute__((nothrow)) const Gathered& gathered();

enum class Element : std::uint8_t { kFp8, kBf8, kHalf, kBfloat, kInt8, kUint8 };
struct MatrixOp {
  Element left, right;
  bool saturate;
  bool unused;
};
/// One 16x16x16 multiply-accumulate in gfx12's layout, in f32 or, for integer operands, in i32.
HIPEMU_CONVERGENT void matrix_op(MatrixOp operation);

HIPEMU_CONVERGENT void barrier();
HIPEMU_CONVERGENT void barrier_signal();
HIPEMU_CONVERGENT void barrier_wait();
struct Votes {
  int in_favour, cast;
};
HIPEMU_CONVERGENT Votes barrier_vote(bool predicate);

/// Orders this wave's accesses for the whole device.
HIPEMU_CONVERGENT void device_fence();

struct Atomic {
  void* address;
  unsigned bytes;
  /// Gives the new value from the old one. Null for a load.
  std::uint64_t (*combine)(std::uint64_t old, std::uint64_t operand, std::uint64_t expected);
  std::uint64_t operand, expected;
  bool reads;       ///< False for a store.
  bool releases;    ///< Acts as a device fence first.
  bool is_integer;  ///< It may be a flag or a counter that orders other accesses.
  bool may_poll;    ///< The kind of operation with which code waits for another thread.
};
/// Returns the old value. Host code may call it too.
__attribute__((nothrow)) std::uint64_t atomic(const Atomic& operation);

/// Tells the scheduler that this lane may be waiting for another. Does nothing in host code.
__attribute__((nothrow)) void poll();

/// Ends the launch with an error.
[[noreturn]] __attribute__((nothrow)) void fail(const char* why, const char* file, int line);

// The source rewriter inserts calls to the rest.

/// Each instantiation of a __global__ function has one of these in the section hipemu_kernels.
struct Kernel {
  const char* signature;  ///< Its __PRETTY_FUNCTION__.
};
/// False if the kernel must return at once, because it was only called to learn which one it is.
__attribute__((nothrow)) bool enter_kernel(const Kernel& kernel, unsigned most_threads);

struct LdsArray {
  const volatile void* begin;
  std::size_t bytes;
  const char* name;
};
/// A lane is about to pass the declaration of a __shared__ variable, and then has passed it.
__attribute__((nothrow)) void begin_lds();
__attribute__((nothrow)) void use_lds(const volatile void* begin, std::size_t bytes,
                                      const char* name);
/// Registers a __shared__ variable at namespace scope, which any kernel may use.
bool declare_lds(LdsArray (*locate)());

}  // namespace hipemu
