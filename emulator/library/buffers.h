// Raw buffers: a base address, and a range check on every access.
#pragma once

#include "common.h"

namespace hipemu {

/// The base in 48 bits, the stride in the next 14, the size in bytes, and flags.
using Descriptor = Words4;

HIPEMU_DEFINE Descriptor llvm_amdgcn_make_buffer_rsrc(void* base, std::uint16_t stride,
                                                      uint32_t bytes, uint32_t flags) {
  const auto address = (uint64_t)base;
  return {static_cast<uint32_t>(address),
          static_cast<uint32_t>(address >> 32 & 0xFFFF) | stride << 16, bytes, flags};
}

/// The end of the offsets that are in range. On RDNA, bits 28 and 29 of the flags choose the check.
HIPEMU_HELPER uint64_t limit_of(Descriptor buffer) {
  // With bit 30 alone, CDNA's stride only spreads the accesses over the cache.
  const bool only_spreads = kIsCdna && buffer[1] >> 30 == 1;
  const bool has_stride = buffer[1] >> 16 != 0 && !only_spreads;
  if (has_stride || has_bit(buffer[3], 23))
    hipemu_fail("the emulator has raw buffers only, with no stride or swizzle");
  if ((buffer[3] & (kIsCdna ? 0xF << 15 : 0x7F << 12)) == 0 && buffer[2] != 0)
    hipemu_fail("this buffer's descriptor has no data format, so a GPU may take it as unbound");
  const uint32_t check = kIsCdna ? 3 : buffer[3] >> 28 & 3;
  if (check == 3) return buffer[2];
  // Check 0 compares the offset with the stride. The other two only ask that there is a record.
  return check == 0 || buffer[2] == 0 ? 0 : UINT64_MAX;
}

/// Null if these bytes are out of range.
HIPEMU_HELPER char* buffer_address(Descriptor buffer, uint64_t offset, uint32_t scalar_offset,
                                   uint32_t bytes) {
  const uint64_t limit = limit_of(buffer);
  if (offset + bytes > limit) return nullptr;
  if (offset + bytes + scalar_offset > limit) {
    hipemu_fail(
        "only its scalar offset takes this buffer access out of range, which GPUs treat "
        "differently");
  }
  return (char*)((uint64_t{buffer[1] & 0xFFFF} << 32 | buffer[0]) + offset + scalar_offset);
}

/// Moves the words that are in range. The hardware checks each on its own, and reads the others as
/// 0.
template <bool kStores>
HIPEMU_HELPER void access_buffer(void* value, uint32_t bytes, Descriptor buffer, uint32_t offset,
                                 uint32_t scalar_offset) {
  const auto move = [&](char* own, uint32_t at, uint32_t count) {
    char* memory = buffer_address(buffer, uint64_t{offset} + at, scalar_offset, count);
    if (memory != nullptr) __builtin_memcpy(kStores ? memory : own, kStores ? own : memory, count);
    return memory != nullptr;
  };
  if (move((char*)value, 0, bytes)) return;
  // A copy, so that the value can stay in registers on the usual way.
  char words[64] = {};
  if (kStores) __builtin_memcpy(words, value, bytes);
  for (uint32_t at = 0; at + 4 < bytes; at += 4) move(words + at, at, 4);
  if (!kStores) __builtin_memcpy(value, words, bytes);
  // The hardware counts the instruction, though the sanitizer may have seen no access.
  if (kSanitizes && (kIsCdna || !kStores)) unchecked(hipemu_lane())->uncounted[kGlobalCounter] += 1;
}

HIPEMU_DEFINE void llvm_amdgcn_raw_buffer_load_any_size(void* value, uint32_t bytes,
                                                        Descriptor buffer, uint32_t offset,
                                                        uint32_t scalar_offset, int) {
  access_buffer<false>(value, bytes, buffer, offset, scalar_offset);
}
HIPEMU_DEFINE void llvm_amdgcn_raw_buffer_store_any_size(void* value, uint32_t bytes,
                                                         Descriptor buffer, uint32_t offset,
                                                         uint32_t scalar_offset, int) {
  access_buffer<true>(value, bytes, buffer, offset, scalar_offset);
}

}  // namespace hipemu
