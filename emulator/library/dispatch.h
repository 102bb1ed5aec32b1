// A thread's place in its launch, clocks, and the ways in which a kernel gives up.
#pragma once

#include "common.h"

namespace hipemu {

#define HIPEMU_AXIS(name, axis)                             \
  HIPEMU_DEFINE uint32_t llvm_amdgcn_workitem_id_##name() { \
    return fixed(hipemu_lane())->thread_index[axis];        \
  }                                                         \
  HIPEMU_DEFINE uint32_t llvm_amdgcn_workgroup_id_##name() { return block()->index[axis]; }
HIPEMU_AXIS(x, 0)
HIPEMU_AXIS(y, 1)
HIPEMU_AXIS(z, 2)

HIPEMU_DEFINE const void* llvm_amdgcn_dispatch_ptr() { return (const void*)&block()->dispatch; }
HIPEMU_DEFINE const void* llvm_amdgcn_implicitarg_ptr() { return (const void*)&block()->implicit; }
HIPEMU_DEFINE uint32_t llvm_amdgcn_wavefrontsize() { return kWaveSize; }

HIPEMU_DEFINE uint64_t __ockl_get_local_id(unsigned axis) {
  return fixed(hipemu_lane())->thread_index[axis];
}
HIPEMU_DEFINE uint64_t __ockl_get_group_id(unsigned axis) { return block()->index[axis]; }
HIPEMU_DEFINE uint64_t __ockl_get_local_size(unsigned axis) {
  return block()->implicit.block_size[axis];
}
HIPEMU_DEFINE uint64_t __ockl_get_num_groups(unsigned axis) {
  return block()->implicit.block_count[axis];
}
HIPEMU_DEFINE uint64_t __ockl_get_global_size(unsigned axis) {
  return block()->dispatch.grid_threads[axis];
}
HIPEMU_DEFINE uint64_t __ockl_get_global_id(unsigned axis) {
  return __ockl_get_group_id(axis) * __ockl_get_local_size(axis) + __ockl_get_local_id(axis);
}
HIPEMU_DEFINE uint32_t __ockl_lane_u32() { return lane_id(); }

HIPEMU_DEFINE bool llvm_amdgcn_is_shared(const void* address) {
  return ((uint64_t)address ^ (uint64_t)block()->lds) >> 32 == 0;
}

HIPEMU_DEFINE uint64_t llvm_readcyclecounter() { return hipemu_clock(); }
HIPEMU_DEFINE uint64_t llvm_readsteadycounter() { return hipemu_clock(); }
HIPEMU_DEFINE uint64_t llvm_amdgcn_s_memtime() { return hipemu_clock(); }
HIPEMU_DEFINE uint64_t llvm_amdgcn_s_memrealtime() { return hipemu_clock(); }
HIPEMU_DEFINE uint64_t __ockl_steadyctr_u64() { return hipemu_clock(); }

HIPEMU_DEFINE void llvm_trap() { hipemu_fail("the kernel trapped"); }
HIPEMU_DEFINE void __assert_fail(const char* condition, const char*, unsigned, const char*) {
  hipemu_fail_assertion(condition);
}

}  // namespace hipemu
