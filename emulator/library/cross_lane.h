// Instructions that move values between the lanes of a wave.
#pragma once

#include "common.h"

namespace hipemu {

HIPEMU_DEFINE uint64_t llvm_amdgcn_ballot(bool predicate) {
  return gather(Words4{predicate, 0, 0, 0})->votes;
}

/// HIP's ballots and votes compare for "not equal", which LLVM numbers 33.
HIPEMU_DEFINE uint64_t llvm_amdgcn_icmp(uint64_t left, uint64_t right, int relation) {
  if (relation != 32 && relation != 33) hipemu_unsupported("llvm.amdgcn.icmp with this relation");
  return llvm_amdgcn_ballot((left == right) == (relation == 32));
}

HIPEMU_DEFINE int __ockl_wfany_i32(int predicate) {
  return llvm_amdgcn_ballot(predicate != 0) != 0;
}
HIPEMU_DEFINE int __ockl_wfall_i32(int predicate) {
  return llvm_amdgcn_ballot(predicate == 0) == 0;
}

HIPEMU_HELPER uint32_t count_below(uint64_t mask) {
  return __builtin_popcountll(mask & ((uint64_t{1} << lane_id()) - 1));
}
HIPEMU_DEFINE uint32_t llvm_amdgcn_mbcnt_lo(uint32_t mask, uint32_t base) {
  return base + count_below(mask);
}
HIPEMU_DEFINE uint32_t llvm_amdgcn_mbcnt_hi(uint32_t mask, uint32_t base) {
  return base + count_below(uint64_t{mask} << 32);
}
HIPEMU_DEFINE uint32_t __ockl_activelane_u32() { return count_below(llvm_amdgcn_ballot(true)); }

HIPEMU_DEFINE uint32_t llvm_amdgcn_readfirstlane_by_word(uint32_t value) {
  const auto* lanes = gather(Words4{value, 0, 0, 0});
  return lanes->values[__builtin_ctzll(lanes->active)][0];
}

/// The value of lane `source`, and whether that lane exists and takes part.
HIPEMU_HELPER Words2 read_lane(uint32_t value, int source, bool takes_part = true) {
  const auto* lanes = gather(Words4{takes_part, value, 0, 0});
  if (source < 0 || !has_bit(lanes->votes, source)) return 0;
  return {lanes->values[source][1], 1};
}

/// The hardware can read the register of an inactive lane, but here that lane is somewhere else.
HIPEMU_HELPER uint32_t read_any_lane(uint32_t value, int source) {
  const Words2 reply = read_lane(value, source);
  if (reply[1] == 0) hipemu_fail("the emulator cannot read a register of an inactive lane");
  return reply[0];
}

HIPEMU_DEFINE uint32_t llvm_amdgcn_readlane_by_word(uint32_t value, uint32_t lane) {
  return read_any_lane(value, lane % kWaveSize);
}

HIPEMU_DEFINE uint32_t llvm_amdgcn_writelane_i32(uint32_t value, uint32_t lane, uint32_t old) {
  return lane % kWaveSize == lane_id() ? value : old;
}

// In RDNA3's 64-lane waves, a permute stays within each half.
#if defined(__GFX11__)
inline constexpr unsigned kPermuteSpan = 32;
#else
inline constexpr unsigned kPermuteSpan = kWaveSize;
#endif
HIPEMU_HELPER uint32_t lane_at(uint32_t byte_address) {
  return lane_id() / kPermuteSpan * kPermuteSpan + byte_address / 4 % kPermuteSpan;
}

HIPEMU_DEFINE uint32_t llvm_amdgcn_ds_bpermute(uint32_t byte_address, uint32_t value) {
  return read_lane(value, lane_at(byte_address))[0];
}

HIPEMU_DEFINE uint32_t llvm_amdgcn_ds_permute(uint32_t byte_address, uint32_t value) {
  const auto* lanes = gather(Words4{value, lane_at(byte_address), 0, 0});
  for (int lane = kWaveSize - 1; lane >= 0; --lane) {
    if (has_bit(lanes->active, lane) && lanes->values[lane][1] == lane_id())
      return lanes->values[lane][0];
  }
  return 0;
}

/// The lane that a DPP control reads, or -1 for none.
HIPEMU_HELPER int dpp_source(int control) {
  const int self = lane_id(), row = self & ~15, place = self & 15, amount = control & 15;
  if (control < 0x100) return (self & ~3) | (control >> (self % 4 * 2) & 3);  // quad_perm
  if (control == 0x140) return self ^ 15;                                     // row_mirror
  if (control == 0x141) return self ^ 7;                                      // row_half_mirror
  if (control >> 4 == 0x10) return place + amount < 16 ? self + amount : -1;  // row_shl
  if (control >> 4 == 0x11) return place >= amount ? self - amount : -1;      // row_shr
  if (control >> 4 == 0x12) return row | ((place - amount) & 15);             // row_ror
  if (control >> 4 == 0x15) return row | amount;                              // row_share
  if (!kIsCdna && control >> 4 == 0x16) return self ^ amount;                 // row_xmask
  if (kIsCdna && control == 0x130) return self < 63 ? self + 1 : -1;          // wave_shl
  if (kIsCdna && control == 0x134) return (self + 1) % 64;                    // wave_rol
  if (kIsCdna && control == 0x138) return self - 1;                           // wave_shr
  if (kIsCdna && control == 0x13C) return (self + 63) % 64;                   // wave_ror
  if (kIsCdna && control == 0x142) return row - 1;                            // row_bcast:15
  if (kIsCdna && control == 0x143) return self >= 32 ? 31 : -1;               // row_bcast:31
  hipemu_fail("this GPU has no such DPP control");
}

/// An instruction's first operand after DPP, and whether this lane writes its result.
HIPEMU_DEFINE Words2 move_dpp(uint32_t value, int control, int row_mask, int bank_mask,
                              bool zero_if_absent, bool active) {
  const Words2 reply = read_lane(value, dpp_source(control), active);
  const bool enabled = has_bit(row_mask, lane_id() / 16) && has_bit(bank_mask, lane_id() / 4 % 4);
  return {reply[0], active && enabled && (reply[1] != 0 || zero_if_absent)};
}

HIPEMU_DEFINE uint32_t llvm_amdgcn_update_dpp_by_word(uint32_t old, uint32_t value, int control,
                                                      int row_mask, int bank_mask,
                                                      bool zero_if_absent) {
  const Words2 moved = move_dpp(value, control, row_mask, bank_mask, zero_if_absent, true);
  return moved[1] != 0 ? moved[0] : old;
}

HIPEMU_DEFINE uint32_t llvm_amdgcn_mov_dpp_by_word(uint32_t value, int control, int row_mask,
                                                   int bank_mask, bool zero_if_absent) {
  return llvm_amdgcn_update_dpp_by_word(value, value, control, row_mask, bank_mask, zero_if_absent);
}

HIPEMU_DEFINE uint32_t llvm_amdgcn_mov_dpp8_by_word(uint32_t value, uint32_t selectors) {
  return read_lane(value, (lane_id() & ~7) | (selectors >> (lane_id() % 8 * 3) & 7))[0];
}

HIPEMU_DEFINE uint32_t llvm_amdgcn_ds_swizzle(uint32_t value, int pattern) {
  if (pattern >= 0xC000) hipemu_unsupported("ds_swizzle's rotate and FFT");
  const int self = lane_id();
  const int masked = ((self & pattern & 31) | (pattern >> 5 & 31)) ^ (pattern >> 10 & 31);
  return read_lane(value, pattern >= 0x8000 ? dpp_source(pattern & 0xFF) : (self & 32) | masked)[0];
}

HIPEMU_HELPER uint32_t permute_rows(int row_flip, uint32_t old, uint32_t value, uint32_t low,
                                    uint32_t high, bool fetch_inactive, bool zero_if_inactive) {
  const int self = lane_id();
  const int source =
      ((self & ~15) ^ row_flip) | (((self & 8) != 0 ? high : low) >> (self % 8 * 4) & 15);
  if (fetch_inactive) return read_any_lane(value, source);
  const Words2 reply = read_lane(value, source);
  return reply[1] != 0 || zero_if_inactive ? reply[0] : old;
}

HIPEMU_DEFINE uint32_t llvm_amdgcn_permlane16_by_word(uint32_t old, uint32_t value, uint32_t low,
                                                      uint32_t high, bool fetch_inactive,
                                                      bool zero_if_inactive) {
  return permute_rows(0, old, value, low, high, fetch_inactive, zero_if_inactive);
}
HIPEMU_DEFINE uint32_t llvm_amdgcn_permlanex16_by_word(uint32_t old, uint32_t value, uint32_t low,
                                                       uint32_t high, bool fetch_inactive,
                                                       bool zero_if_inactive) {
  return permute_rows(16, old, value, low, high, fetch_inactive, zero_if_inactive);
}
HIPEMU_DEFINE uint32_t llvm_amdgcn_permlane64_by_word(uint32_t value) {
  return kWaveSize == 64 ? read_any_lane(value, lane_id() ^ 32) : value;
}

/// Swaps the odd runs of `span` lanes in the first register with the even runs in the second.
HIPEMU_HELPER Words2 swap_runs(unsigned span, uint32_t first, uint32_t second) {
  const bool is_odd = (lane_id() & span) != 0;
  const uint32_t other = read_any_lane(is_odd ? first : second, lane_id() ^ span);
  return is_odd ? Words2{other, second} : Words2{first, other};
}
HIPEMU_DEFINE Words2 llvm_amdgcn_permlane16_swap(uint32_t first, uint32_t second, bool, bool) {
  return swap_runs(16, first, second);
}
HIPEMU_DEFINE Words2 llvm_amdgcn_permlane32_swap(uint32_t first, uint32_t second, bool, bool) {
  return swap_runs(32, first, second);
}

}  // namespace hipemu
