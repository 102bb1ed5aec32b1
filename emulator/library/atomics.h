// The atomics that are no plain LLVM instructions: those on buffers, and those in assembly.
#pragma once

#include "buffers.h"
#include "common.h"

namespace hipemu {

template <class Value>
HIPEMU_HELPER uint64_t sum_as(uint64_t old, uint64_t operand) {
  return __builtin_bit_cast(uint32_t,
                            __builtin_bit_cast(Value, static_cast<uint32_t>(old)) +
                                __builtin_bit_cast(Value, static_cast<uint32_t>(operand)));
}

// Each is a Combine, named by the end of its mnemonic.
HIPEMU_DEFINE uint64_t atomic_add(uint64_t old, uint64_t operand, uint64_t) {
  return sum_as<uint32_t>(old, operand);
}
HIPEMU_DEFINE uint64_t atomic_add_f32(uint64_t old, uint64_t operand, uint64_t) {
  return sum_as<float>(old, operand);
}
HIPEMU_DEFINE uint64_t atomic_pk_add_f16(uint64_t old, uint64_t operand, uint64_t) {
  return sum_as<Halves2>(old, operand);
}
HIPEMU_DEFINE uint64_t atomic_pk_add_bf16(uint64_t old, uint64_t operand, uint64_t) {
  return to_bf16(from_bf16(old) + from_bf16(operand)) |
         to_bf16(from_bf16(old >> 16) + from_bf16(operand >> 16)) << 16;
}

/// Returns the old word. A null address is out of range.
HIPEMU_HELPER uint32_t update(void* address, Combine combine, uint32_t operand) {
  const unsigned flags =
      kAtomicReads | (combine == atomic_add ? kAtomicIsInteger | kAtomicMayPoll : 0);
  return address != nullptr ? hipemu_atomic(address, 4, combine, operand, 0, flags) : 0;
}

#define HIPEMU_BUFFER_ATOMIC(name, combine)                                                \
  HIPEMU_DEFINE uint32_t llvm_amdgcn_raw_buffer_atomic_##name(                             \
      uint32_t operand, Descriptor buffer, uint32_t offset, uint32_t scalar_offset, int) { \
    return update(buffer_address(buffer, offset, scalar_offset, 4), combine, operand);     \
  }
HIPEMU_BUFFER_ATOMIC(add_i32, atomic_add)
HIPEMU_BUFFER_ATOMIC(fadd_f32, atomic_add_f32)
HIPEMU_BUFFER_ATOMIC(fadd_v2f16, atomic_pk_add_f16)
HIPEMU_BUFFER_ATOMIC(fadd_v2bf16, atomic_pk_add_bf16)

// From version 20 on, LLVM has instructions for these.
#define HIPEMU_GLOBAL_ATOMIC(name, combine)                                    \
  HIPEMU_DEFINE uint32_t llvm_amdgcn_##name(void* address, uint32_t operand) { \
    return update(address, combine, operand);                                  \
  }
HIPEMU_GLOBAL_ATOMIC(global_atomic_fadd_f32_p1_f32, atomic_add_f32)
HIPEMU_GLOBAL_ATOMIC(flat_atomic_fadd_f32_p0_f32, atomic_add_f32)
HIPEMU_GLOBAL_ATOMIC(global_atomic_fadd_v2f16_p1_v2f16, atomic_pk_add_f16)
HIPEMU_GLOBAL_ATOMIC(flat_atomic_fadd_v2f16_p0_v2f16, atomic_pk_add_f16)
HIPEMU_GLOBAL_ATOMIC(global_atomic_fadd_v2bf16, atomic_pk_add_bf16)
HIPEMU_GLOBAL_ATOMIC(flat_atomic_fadd_v2bf16, atomic_pk_add_bf16)

HIPEMU_DEFINE void __ockl_atomic_add_noret_f32(void* address, uint32_t operand) {
  update(address, atomic_add_f32, operand);
}

}  // namespace hipemu
