// The arithmetic instructions that inline assembly may use, each under its mnemonic. A function
// takes the source operands in their order. If the instruction adds to its destination, that comes
// last.
#pragma once

#include "common.h"
#include "conversions.h"
#include "cross_lane.h"
#include "integers.h"
#include "maths.h"

namespace hipemu {

// The state that emulator/lower/assembly_registers.cpp asks for.
HIPEMU_DEFINE bool own_bit(uint64_t mask) { return has_bit(mask, lane_id()); }
HIPEMU_DEFINE uint32_t read_m0() { return unchecked(hipemu_lane())->m0; }
HIPEMU_DEFINE void write_m0(uint32_t value) { unchecked(hipemu_lane())->m0 = value; }
HIPEMU_DEFINE void require_restored_exec(bool active) {
  if (!active)
    hipemu_fail("the emulator needs an assembly statement that changes exec to restore it");
}

#define HIPEMU_1(name, Result, Source, result) \
  HIPEMU_DEFINE Result name(Source a) { return result; }
#define HIPEMU_2(name, Result, Source, result) \
  HIPEMU_DEFINE Result name(Source a, Source b) { return result; }
#define HIPEMU_3(name, Result, Source, result) \
  HIPEMU_DEFINE Result name(Source a, Source b, Result c) { return result; }

// Moves.
HIPEMU_1(s_mov_b32, uint32_t, uint32_t, a)
HIPEMU_1(s_mov_b64, uint64_t, uint64_t, a)
HIPEMU_1(v_mov_b32, uint32_t, uint32_t, a)
HIPEMU_1(v_mov_b64, uint64_t, uint64_t, a)
HIPEMU_1(v_readfirstlane_b32, uint32_t, uint32_t, llvm_amdgcn_readfirstlane_by_word(a))
HIPEMU_1(v_accvgpr_read_b32, uint32_t, uint32_t, a)
HIPEMU_1(v_accvgpr_write_b32, uint32_t, uint32_t, a)
HIPEMU_DEFINE uint32_t v_cndmask_b32(uint32_t a, uint32_t b, uint64_t mask) {
  return own_bit(mask) ? b : a;
}

// Integers.
HIPEMU_2(s_add_u32, uint32_t, uint32_t, a + b)
HIPEMU_2(s_add_i32, uint32_t, uint32_t, a + b)
HIPEMU_2(v_add_u32, uint32_t, uint32_t, a + b)
HIPEMU_2(v_sub_u32, uint32_t, uint32_t, a - b)
HIPEMU_2(v_mul_lo_u32, uint32_t, uint32_t, a* b)
HIPEMU_2(v_mul_hi_u32, uint32_t, uint32_t, __ockl_mul_hi_u32(a, b))
HIPEMU_3(v_add3_u32, uint32_t, uint32_t, a + b + c)
HIPEMU_3(v_lshl_add_u32, uint32_t, uint32_t, (a << (b & 31)) + c)
HIPEMU_2(v_add_nc_u32, uint32_t, uint32_t, a + b)
HIPEMU_2(v_sub_nc_u32, uint32_t, uint32_t, a - b)

// Bits.
HIPEMU_1(v_not_b32, uint32_t, uint32_t, ~a)
HIPEMU_2(v_and_b32, uint32_t, uint32_t, a& b)
HIPEMU_2(v_or_b32, uint32_t, uint32_t, a | b)
HIPEMU_2(v_xor_b32, uint32_t, uint32_t, a ^ b)
HIPEMU_2(v_lshlrev_b32, uint32_t, uint32_t, b << (a & 31))
HIPEMU_2(v_lshrrev_b32, uint32_t, uint32_t, b >> (a & 31))
HIPEMU_2(v_ashrrev_i32, int, int, b >> (a & 31))
HIPEMU_3(v_or3_b32, uint32_t, uint32_t, a | b | c)
HIPEMU_3(v_and_or_b32, uint32_t, uint32_t, (a & b) | c)
HIPEMU_3(v_lshl_or_b32, uint32_t, uint32_t, a << (b & 31) | c)
HIPEMU_3(v_bfi_b32, uint32_t, uint32_t, (a & b) | (~a & c))
HIPEMU_3(v_bfe_u32, uint32_t, uint32_t, llvm_amdgcn_ubfe_i32(a, b, c))
HIPEMU_3(v_bfe_i32, uint32_t, uint32_t, llvm_amdgcn_sbfe_i32(a, b, c))
HIPEMU_3(v_perm_b32, uint32_t, uint32_t, llvm_amdgcn_perm(a, b, c))
HIPEMU_3(v_alignbit_b32, uint32_t, uint32_t, align_bits(a, b, c))
HIPEMU_2(v_pack_b32_f16, uint32_t, uint32_t, (a & 0xFFFF) | b << 16)

// f32.
HIPEMU_2(v_add_f32, float, float, a + b)
HIPEMU_2(v_sub_f32, float, float, a - b)
HIPEMU_2(v_mul_f32, float, float, a* b)
HIPEMU_2(v_max_f32, float, float, __builtin_fmaxf(a, b))
HIPEMU_2(v_min_f32, float, float, __builtin_fminf(a, b))
HIPEMU_3(v_max3_f32, float, float, __builtin_fmaxf(__builtin_fmaxf(a, b), c))
HIPEMU_3(v_min3_f32, float, float, __builtin_fminf(__builtin_fminf(a, b), c))
HIPEMU_3(v_med3_f32, float, float, llvm_amdgcn_fmed3_f32(a, b, c))
HIPEMU_3(v_fma_f32, float, float, __builtin_fmaf(a, b, c))
HIPEMU_3(v_fmac_f32, float, float, __builtin_fmaf(a, b, c))
HIPEMU_1(v_rcp_f32, float, float, 1 / a)
HIPEMU_1(v_exp_f32, float, float, exp2f(a))

// Pairs.
HIPEMU_2(v_pk_add_f32, Floats2, Floats2, a + b)
HIPEMU_2(v_pk_mul_f32, Floats2, Floats2, a* b)
HIPEMU_3(v_pk_fma_f32, Floats2, Floats2, __builtin_elementwise_fma(a, b, c))
HIPEMU_2(v_pk_add_f16, Halves2, Halves2, a + b)
HIPEMU_2(v_pk_mul_f16, Halves2, Halves2, a* b)
HIPEMU_2(v_pk_max_f16, Halves2, Halves2, __builtin_elementwise_max(a, b))
HIPEMU_2(v_pk_min_f16, Halves2, Halves2, __builtin_elementwise_min(a, b))
HIPEMU_3(v_pk_fma_f16, Halves2, Halves2, __builtin_elementwise_fma(a, b, c))

// Dot products.
HIPEMU_3(v_dot2_f32_f16, float, Halves2, llvm_amdgcn_fdot2(a, b, c, false))
HIPEMU_3(v_dot2c_f32_f16, float, Halves2, llvm_amdgcn_fdot2(a, b, c, false))
HIPEMU_3(v_dot2acc_f32_f16, float, Halves2, llvm_amdgcn_fdot2(a, b, c, false))
HIPEMU_3(v_dot2_f32_bf16, float, uint32_t, llvm_amdgcn_fdot2_f32_bf16(a, b, c, false))
HIPEMU_3(v_dot2c_f32_bf16, float, uint32_t, llvm_amdgcn_fdot2_f32_bf16(a, b, c, false))
HIPEMU_3(v_dot4_i32_i8, int, uint32_t, llvm_amdgcn_sdot4(a, b, c, false))
HIPEMU_3(v_dot4c_i32_i8, int, uint32_t, llvm_amdgcn_sdot4(a, b, c, false))
HIPEMU_3(v_dot4_u32_u8, uint32_t, uint32_t, llvm_amdgcn_udot4(a, b, c, false))
HIPEMU_3(v_dot8_i32_i4, int, uint32_t, llvm_amdgcn_sdot8(a, b, c, false))
HIPEMU_3(v_dot8_u32_u4, uint32_t, uint32_t, llvm_amdgcn_udot8(a, b, c, false))

// Conversions.
HIPEMU_1(v_cvt_f32_f16, float, _Float16, a)
HIPEMU_1(v_cvt_f16_f32, _Float16, float, static_cast<_Float16>(a))
HIPEMU_1(v_cvt_f32_i32, float, int, static_cast<float>(a))
HIPEMU_1(v_cvt_f32_u32, float, uint32_t, static_cast<float>(a))
HIPEMU_1(v_cvt_f32_ubyte0, float, uint32_t, a & 0xFF)
HIPEMU_1(v_cvt_f32_ubyte1, float, uint32_t, a >> 8 & 0xFF)
HIPEMU_1(v_cvt_f32_ubyte2, float, uint32_t, a >> 16 & 0xFF)
HIPEMU_1(v_cvt_f32_ubyte3, float, uint32_t, a >> 24)
HIPEMU_1(v_cvt_off_f32_i4, float, uint32_t, llvm_amdgcn_cvt_off_f32_i4(a))
HIPEMU_1(v_cvt_f32_fp8, float, uint32_t, llvm_amdgcn_cvt_f32_fp8(a, 0))
HIPEMU_1(v_cvt_f32_bf8, float, uint32_t, llvm_amdgcn_cvt_f32_bf8(a, 0))
HIPEMU_1(v_cvt_pk_f32_fp8, Floats2, uint32_t, llvm_amdgcn_cvt_pk_f32_fp8(a, 0))
HIPEMU_1(v_cvt_pk_f32_bf8, Floats2, uint32_t, llvm_amdgcn_cvt_pk_f32_bf8(a, 0))
HIPEMU_2(v_cvt_pkrtz_f16_f32, uint32_t, float, llvm_amdgcn_cvt_pkrtz(a, b))
HIPEMU_2(v_cvt_pk_bf16_f32, uint32_t, float, to_bf16(a) | to_bf16(b) << 16)
HIPEMU_2(v_cvt_pk_f16_f32, Halves2, float, __builtin_convertvector((Floats2{a, b}), Halves2))

}  // namespace hipemu
