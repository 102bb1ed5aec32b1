// What the kernels need to know about the compiler that builds them.
#pragma once

#include <hip/hip_runtime.h>

#include <cstdint>
#include <type_traits>

#define GEMMGATE_DEVICE __device__ __forceinline__

// A GPU keeps an array in registers only if its loops are unrolled. The emulator gains nothing
// from that but compile time.
#ifdef __HIP_EMULATOR__
#define GEMMGATE_EMULATED true
#define GEMMGATE_UNROLL _Pragma("nounroll")
#else
#define GEMMGATE_EMULATED false
#define GEMMGATE_UNROLL _Pragma("unroll")
#endif
#define GEMMGATE_ROLLED _Pragma("unroll 1")

namespace gemmgate::kernels {

using std::int64_t;
using std::uint16_t;
using std::uint32_t;
using std::uint8_t;

constexpr bool kEmulated = GEMMGATE_EMULATED;
/// Host code must not use kWaveSize: it is compiled once for all GPUs, and sees kNarrowWave.
constexpr int kNarrowWave = 32;
#if defined(__gfx90a__) || defined(__gfx942__) || defined(__gfx950__)
constexpr int kWaveSize = 64;
#else
constexpr int kWaveSize = kNarrowWave;
#endif
/// A fragment is 16 rows of either operand, or 16 x 16 outputs.
constexpr int kFragment = 16;
/// The k that one call of multiply_add covers: an MXFP4 block.
constexpr int kStep = 32;

// Traits of a matrix instruction's operand, which a GPU's own header may set.

/// The power of two by which its products come out too small.
template <class Operand>
inline constexpr int kSumFactor = 1;
template <class Operand>
inline constexpr bool kFlushesSubnormals = false;

/// Consecutive words that move in one access.
template <int kCount>
struct alignas(kCount < 4 ? 4 * kCount : 16) Words {
  uint32_t word[kCount];
};

/// The widest access, and the unit in which tiles are copied.
using Chunk = Words<4>;
constexpr int kChunkBytes = sizeof(Chunk);

/// The f16 pair (1024, 64), which turns two 4-bit codes into numbers. With their byte in each half,
/// kNibbleMask leaves the first in the mantissa of 1024 and the second in that of 64. Both count in
/// ones there, so the pair becomes (1024 + first, 64 + second).
constexpr uint32_t kNibbleBases = 0x54006400U, kNibbleMask = 0x00F0000FU;

/// A row of an LDS tile, in two parts. `further` is a multiple of 8 and known at compile time, so
/// that all the fragments of a wave are read at constant offsets from one address.
struct TileRow {
  unsigned first, further;
  GEMMGATE_DEVICE unsigned index() const { return first + further; }
};

template <class Value>
GEMMGATE_DEVICE Value load(const void* from) {
  return *static_cast<const Value*>(from);
}

template <class Value>
GEMMGATE_DEVICE void store(void* to, const Value& value) {
  *static_cast<Value*>(to) = value;
}

template <class To, class From>
GEMMGATE_DEVICE To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  __builtin_memcpy(&to, &from, sizeof(To));
  return to;
}

template <class Integer>
__host__ __device__ constexpr Integer ceil_div(Integer count, int size) {
  return (count + size - 1) / size;
}

__host__ __device__ constexpr int smaller(int left, int right) {
  return left < right ? left : right;
}

__host__ __device__ constexpr int larger(int left, int right) {
  return left < right ? right : left;
}

GEMMGATE_DEVICE int thread_index() { return static_cast<int>(threadIdx.x); }
GEMMGATE_DEVICE int lane_index() { return static_cast<int>(threadIdx.x % kWaveSize); }
GEMMGATE_DEVICE int wave_index() { return static_cast<int>(threadIdx.x / kWaveSize); }

}  // namespace gemmgate::kernels
