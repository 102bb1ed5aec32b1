// HIP's atomic functions. All are relaxed.
#pragma once

#include <hipemu/common.h>

#include <cstdint>
#include <type_traits>

namespace hipemu {

/// The value behind a pointer. It takes no part in deducing the pointer's type.
template <class Target>
using Plain = std::remove_cv_t<Target>;

/// The unsigned integer as wide as a value.
template <class Value>
using WordOf =
    std::conditional_t<sizeof(Value) == 2, std::uint16_t,
                       std::conditional_t<sizeof(Value) == 4, std::uint32_t, std::uint64_t>>;

}  // namespace hipemu

template <class Target>
HIPEMU_DEVICE hipemu::Plain<Target> atomicCAS(Target* target, hipemu::Plain<Target> expected,
                                              hipemu::Plain<Target> desired) {
  using Word = hipemu::WordOf<Target>;
  auto old = __builtin_bit_cast(Word, expected);
  __hip_atomic_compare_exchange_strong((Word*)target, &old, __builtin_bit_cast(Word, desired),
                                       __ATOMIC_RELAXED, __ATOMIC_RELAXED,
                                       __HIP_MEMORY_SCOPE_AGENT);
  return __builtin_bit_cast(hipemu::Plain<Target>, old);
}
#define atomicCAS_system atomicCAS

namespace hipemu {

/// The compiler has no atomic addition for __half, __half2 and their kin.
template <class Target>
HIPEMU_DEVICE Plain<Target> add_atomically(Target* target, Plain<Target> operand) {
  if constexpr (std::is_class_v<Target>) {
    using Word = WordOf<Target>;
    Word old = 0;
    while (!__hip_atomic_compare_exchange_strong(
        (Word*)target, &old,
        __builtin_bit_cast(Word, __builtin_bit_cast(Plain<Target>, old) + operand),
        __ATOMIC_RELAXED, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT)) {
    }
    return __builtin_bit_cast(Plain<Target>, old);
  } else {
    return __hip_atomic_fetch_add(target, operand, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
  }
}

}  // namespace hipemu

#define HIPEMU_ATOMIC(name, ...)                                                            \
  template <class Target>                                                                   \
  HIPEMU_DEVICE hipemu::Plain<Target> name(Target* target, hipemu::Plain<Target> operand) { \
    return __VA_ARGS__;                                                                     \
  }                                                                                         \
  template <class Target>                                                                   \
  HIPEMU_DEVICE hipemu::Plain<Target> name##_system(Target* target,                         \
                                                    hipemu::Plain<Target> operand) {        \
    return name(target, operand);                                                           \
  }
#define HIPEMU_RELAXED(name, builtin) \
  HIPEMU_ATOMIC(name, builtin(target, operand, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT))
HIPEMU_ATOMIC(atomicAdd, hipemu::add_atomically(target, operand))
HIPEMU_ATOMIC(unsafeAtomicAdd, hipemu::add_atomically(target, operand))
HIPEMU_ATOMIC(safeAtomicAdd, hipemu::add_atomically(target, operand))
HIPEMU_ATOMIC(atomicAddNoRet, hipemu::add_atomically(target, operand))
HIPEMU_ATOMIC(atomicInc, __builtin_amdgcn_atomic_inc32(target, operand, __ATOMIC_RELAXED, "agent"))
HIPEMU_ATOMIC(atomicDec, __builtin_amdgcn_atomic_dec32(target, operand, __ATOMIC_RELAXED, "agent"))
HIPEMU_RELAXED(atomicSub, __hip_atomic_fetch_sub)
HIPEMU_RELAXED(atomicAnd, __hip_atomic_fetch_and)
HIPEMU_RELAXED(atomicOr, __hip_atomic_fetch_or)
HIPEMU_RELAXED(atomicXor, __hip_atomic_fetch_xor)
HIPEMU_RELAXED(atomicMin, __hip_atomic_fetch_min)
HIPEMU_RELAXED(atomicMax, __hip_atomic_fetch_max)
HIPEMU_RELAXED(atomicExch, __hip_atomic_exchange)
#undef HIPEMU_RELAXED
#undef HIPEMU_ATOMIC
