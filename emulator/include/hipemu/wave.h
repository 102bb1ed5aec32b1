// Barriers, fences, shuffles and votes.
#pragma once

#include <hipemu/language.h>

#include <cstdint>
#include <type_traits>

extern "C" __device__ int __ockl_wgred_add_i32(int value);

HIPEMU_DEVICE void __syncthreads() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
HIPEMU_DEVICE int __syncthreads_count(int predicate) {
  return __ockl_wgred_add_i32(predicate != 0);
}
HIPEMU_DEVICE int __syncthreads_or(int predicate) { return __syncthreads_count(predicate) != 0; }
HIPEMU_DEVICE int __syncthreads_and(int predicate) { return __syncthreads_count(!predicate) == 0; }
HIPEMU_DEVICE void __syncwarp(unsigned long long = 0) { __builtin_amdgcn_wave_barrier(); }

HIPEMU_DEVICE void __threadfence_block() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup"); }
HIPEMU_DEVICE void __threadfence() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent"); }
HIPEMU_DEVICE void __threadfence_system() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, ""); }

extern "C" __device__ unsigned __ockl_lane_u32();
HIPEMU_DEVICE unsigned __lane_id() { return __ockl_lane_u32(); }
HIPEMU_DEVICE unsigned long long __lanemask_eq() { return 1ULL << __lane_id(); }
HIPEMU_DEVICE unsigned long long __lanemask_lt() { return __lanemask_eq() - 1; }

HIPEMU_DEVICE unsigned long long __ballot(int predicate) {
  return __builtin_amdgcn_ballot_w64(predicate != 0);
}
HIPEMU_DEVICE unsigned long long __ballot64(int predicate) { return __ballot(predicate); }
HIPEMU_DEVICE unsigned long long __activemask() { return __ballot(1); }
HIPEMU_DEVICE int __any(int predicate) { return __ballot(predicate) != 0; }
HIPEMU_DEVICE int __all(int predicate) { return __ballot(!predicate) == 0; }

HIPEMU_DEVICE unsigned long long __ballot_sync(unsigned long long mask, int predicate) {
  return __ballot(predicate) & mask;
}
HIPEMU_DEVICE int __any_sync(unsigned long long mask, int predicate) {
  return __ballot_sync(mask, predicate) != 0;
}
HIPEMU_DEVICE int __all_sync(unsigned long long mask, int predicate) {
  return __ballot_sync(mask, !predicate) == 0;
}

namespace hipemu {

// HIP has overloads for int and wider types, so narrower integers come back as int.
template <class Value>
using Shuffled = std::conditional_t<std::is_integral_v<Value> && sizeof(Value) < 4, int, Value>;

/// The value of lane `source`. An inactive lane gives zeros.
template <class Value>
HIPEMU_DEVICE Value shuffle(Value value, int source) {
  int words[(sizeof(Value) + 3) / 4] = {};
  __builtin_memcpy(words, (const void*)&value, sizeof(Value));
  _Pragma("unroll") for (int& word : words) word = __builtin_amdgcn_ds_bpermute(4 * source, word);
  __builtin_memcpy((void*)&value, words, sizeof(Value));
  return value;
}

}  // namespace hipemu

// `source` is the lane to read, from `self`, `operand`, `width` and `first`, the first lane of
// self's group of `width` lanes. The _sync form needs no mask: it must name the active lanes.
#define HIPEMU_SHUFFLE(name, source)                                                              \
  template <class Value>                                                                          \
  HIPEMU_DEVICE hipemu::Shuffled<Value> name(Value value, int operand, int width = warpSize) {    \
    const int self = __lane_id();                                                                 \
    const int first = self & ~(width - 1);                                                        \
    return hipemu::shuffle<hipemu::Shuffled<Value>>(value, source);                               \
  }                                                                                               \
  template <class Value>                                                                          \
  HIPEMU_DEVICE hipemu::Shuffled<Value> name##_sync(unsigned long long, Value value, int operand, \
                                                    int width = warpSize) {                       \
    return name(value, operand, width);                                                           \
  }

HIPEMU_SHUFFLE(__shfl, first + (operand & (width - 1)))
HIPEMU_SHUFFLE(__shfl_up, self - operand < first ? self : self - operand)
HIPEMU_SHUFFLE(__shfl_down, self + operand >= first + width ? self : self + operand)
HIPEMU_SHUFFLE(__shfl_xor, (self ^ operand) >= first + width ? self : self ^ operand)
#undef HIPEMU_SHUFFLE

template <class Value>
HIPEMU_DEVICE unsigned long long __match_any(Value value) {
  std::uint64_t bits = 0;
  __builtin_memcpy(&bits, &value, sizeof(Value));
  unsigned long long matches = 0;
  for (int lane = 0; lane < warpSize; ++lane) {
    if (hipemu::shuffle(bits, lane) == bits) matches |= 1ULL << lane;
  }
  return matches & __activemask();
}
template <class Value>
HIPEMU_DEVICE unsigned long long __match_any_sync(unsigned long long mask, Value value) {
  return __match_any(value) & mask;
}
