// Barriers, waits for memory instructions, and hints to the scheduler.
#pragma once

#include "common.h"

namespace hipemu {

HIPEMU_DEFINE void llvm_amdgcn_s_barrier() { hipemu_barrier(0); }

HIPEMU_HELPER void require_block_barrier(int which) {
  if (which != -1) hipemu_unsupported("a barrier other than the block's");
}
HIPEMU_DEFINE void llvm_amdgcn_s_barrier_signal(int which) {
  require_block_barrier(which);
  hipemu_meet(WaveOp::kSignal, 0);
}
HIPEMU_DEFINE void llvm_amdgcn_s_barrier_wait(short which) {
  require_block_barrier(which);
  hipemu_barrier_wait();
}

// HIP gives these only 0 or 1.
HIPEMU_DEFINE int __ockl_wgred_add_i32(int value) { return hipemu_barrier_sum(value); }
HIPEMU_DEFINE int __ockl_wgred_or_i32(int value) { return hipemu_barrier_sum(value != 0) != 0; }
HIPEMU_DEFINE int __ockl_wgred_and_i32(int value) { return hipemu_barrier_sum(value == 0) == 0; }

// A wave runs in lockstep, so kernels use either of these to order its lanes' memory accesses.
HIPEMU_DEFINE void llvm_amdgcn_wave_barrier() { hipemu_meet(WaveOp::kSync, 0); }
HIPEMU_DEFINE void llvm_amdgcn_sched_barrier(int) { hipemu_meet(WaveOp::kSync, 0); }

/// Waits until no more than so many instructions are unfinished.
HIPEMU_HELPER void wait(uint32_t global, uint32_t lds) {
  meet(WaveOp::kWait, Words4{global, lds, 0, 0});
}

/// A counter's largest value means that it is not waited for. RDNA4 takes this older instruction
/// as a wait for everything.
HIPEMU_DEFINE void s_waitcnt(uint32_t global, uint32_t lds) {
#if defined(__GFX12__)
  global = lds = 0;
#endif
  wait(global >= 63 ? kNoWait : global, lds >= (kIsCdna ? 15 : 63) ? kNoWait : lds);
}

HIPEMU_DEFINE void llvm_amdgcn_s_waitcnt(uint32_t fields) {
  if (kIsCdna) return s_waitcnt((fields & 15) | (fields >> 10 & 0x30), fields >> 8 & 15);
  s_waitcnt(fields >> 10 & 63, fields >> 4 & 63);
}

HIPEMU_DEFINE void llvm_amdgcn_s_wait_loadcnt(uint32_t count) { wait(count, kNoWait); }
HIPEMU_DEFINE void llvm_amdgcn_s_wait_dscnt(uint32_t count) { wait(kNoWait, count); }
HIPEMU_DEFINE void llvm_amdgcn_s_wait_loadcnt_dscnt(uint32_t fields) {
  wait(fields >> 8 & 63, fields & 63);
}
HIPEMU_DEFINE void llvm_amdgcn_s_wait_storecnt_dscnt(uint32_t fields) {
  wait(kNoWait, fields & 63);
}
HIPEMU_DEFINE void llvm_amdgcn_s_wait_idle(uint32_t) { wait(0, 0); }
HIPEMU_DEFINE void llvm_amdgcn_s_wait_storecnt(uint32_t) { wait(kNoWait, kNoWait); }
HIPEMU_DEFINE void llvm_amdgcn_s_wait_kmcnt(uint32_t) { wait(kNoWait, kNoWait); }
HIPEMU_DEFINE void llvm_amdgcn_s_wait_expcnt(uint32_t) { wait(kNoWait, kNoWait); }
HIPEMU_DEFINE void llvm_amdgcn_s_wait_samplecnt(uint32_t) { wait(kNoWait, kNoWait); }
HIPEMU_DEFINE void llvm_amdgcn_s_wait_bvhcnt(uint32_t) { wait(kNoWait, kNoWait); }

HIPEMU_DEFINE void llvm_amdgcn_s_sleep(int) { hipemu_poll(); }

HIPEMU_DEFINE void llvm_amdgcn_s_setprio(int) {}
HIPEMU_DEFINE void llvm_amdgcn_s_nop(int) {}
HIPEMU_DEFINE void llvm_amdgcn_iglp_opt(int) {}
HIPEMU_DEFINE void llvm_amdgcn_sched_group_barrier(int, int, int) {}
HIPEMU_DEFINE void llvm_amdgcn_s_prefetch_data(const void*, unsigned) {}

}  // namespace hipemu
