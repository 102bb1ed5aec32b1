// Loads that go straight to LDS or transpose, and the memory instructions of assembly.
//
// Their data moves at once. The sanitizer knows that the hardware's would still be under way, and
// reports a use that comes before its wait.
#pragma once

#include "atomics.h"
#include "buffers.h"
#include "common.h"

namespace hipemu {

/// Counts one instruction of the wave around the accesses that `access` makes. It gets the first
/// active lane's `scalar`, and the ticket.
template <class Access>
HIPEMU_HELPER Ticket issue(unsigned counter, uint32_t scalar, Access access,
                           bool is_builtin = false) {
  const auto* lanes = meet(WaveOp::kIssue, Words4{scalar, counter, is_builtin, 0});
  const Ticket ticket = lanes->ticket;
  access(lanes->values[__builtin_ctzll(lanes->active)][0], ticket);
  if (kSanitizes) unchecked(hipemu_lane())->uncounted[counter] = 0;
  return ticket;
}

/// The same for an instruction without a result. RDNA counts those for global memory apart.
template <class Access>
HIPEMU_HELPER void issue_store(unsigned counter, Access access) {
  if (!kIsCdna && counter == kGlobalCounter) return access();
  issue(counter, 0, [&](uint32_t, Ticket) { access(); });
}

/// The lanes' data lands side by side from `lds_offset` on, in one word each or in four.
template <class Read>
HIPEMU_HELPER void load_to_lds(uint32_t lds_offset, uint32_t bytes, bool active, bool is_builtin,
                               Read read) {
  const auto copy = [&](uint32_t first, Ticket ticket) {
    if (!active) return;
    Words4 data = 0;
    read(&data);
    unsigned char* to = block()->lds + first + lane_id() * (bytes <= 4 ? 4 : 16);
    const uint32_t written = bytes < 4 ? 4 : bytes;
    __builtin_memcpy(to, &data, written);
    if (kSanitizes) hipemu_loading_lds(to, written, ticket);
  };
  issue(kGlobalCounter, lds_offset, copy, is_builtin);
  // Some compilers wait by themselves before the wave reads there.
  if (is_builtin) hipemu_meet(WaveOp::kSync, 0);
}

HIPEMU_DEFINE void llvm_amdgcn_global_load_lds(const char* from, uint32_t to, uint32_t bytes,
                                               int offset, int) {
  load_to_lds(to + offset, bytes, true, true,
              [&](void* data) { __builtin_memcpy(data, from + offset, bytes); });
}
HIPEMU_DEFINE void llvm_amdgcn_load_to_lds(const char* from, uint32_t to, uint32_t bytes,
                                           int offset, int) {
  llvm_amdgcn_global_load_lds(from, to, bytes, offset, 0);
}
HIPEMU_DEFINE void llvm_amdgcn_raw_buffer_load_lds(Descriptor buffer, uint32_t to, uint32_t bytes,
                                                   uint32_t own_offset, uint32_t scalar_offset,
                                                   uint32_t offset, int) {
  load_to_lds(to + offset, bytes, true, true, [&](void* data) {
    access_buffer<false>(data, bytes, buffer, own_offset + offset, scalar_offset);
  });
}

// What emulator/lower/assembly_memory.cpp calls. A lane that exec masks off is not `active`.

HIPEMU_DEFINE Ticket load_from_address(void* value, uint32_t bytes, unsigned counter,
                                       const void* from, bool active) {
  return issue(counter, 0, [&](uint32_t, Ticket) {
    // A loop may wait on a word of global memory in this way.
    if (active && bytes == 4 && counter == kGlobalCounter) {
      *(uint32_t*)value = *(const volatile uint32_t*)from;
    } else if (active) {
      __builtin_memcpy(value, from, bytes);
    }
  });
}
HIPEMU_DEFINE void store_to_address(void* value, uint32_t bytes, unsigned counter, void* to,
                                    bool active) {
  issue_store(counter, [&] {
    if (active) __builtin_memcpy(to, value, bytes);
  });
}
/// ds_read2 and ds_write2, which move half of the value at each of two addresses.
HIPEMU_DEFINE Ticket load_from_pair(char* value, uint32_t bytes, unsigned counter,
                                    const void* first, const void* second, bool active) {
  return issue(counter, 0, [&](uint32_t, Ticket) {
    if (active) __builtin_memcpy(value, first, bytes / 2);
    if (active) __builtin_memcpy(value + bytes / 2, second, bytes / 2);
  });
}
HIPEMU_DEFINE void store_to_pair(char* value, uint32_t bytes, unsigned counter, void* first,
                                 void* second, bool active) {
  issue_store(counter, [&] {
    if (active) __builtin_memcpy(first, value, bytes / 2);
    if (active) __builtin_memcpy(second, value + bytes / 2, bytes / 2);
  });
}
HIPEMU_DEFINE Ticket load_from_buffer(void* value, uint32_t bytes, unsigned counter,
                                      Descriptor buffer, uint32_t offset, uint32_t scalar_offset,
                                      bool active) {
  return issue(counter, 0, [&](uint32_t, Ticket) {
    if (active) access_buffer<false>(value, bytes, buffer, offset, scalar_offset);
  });
}
HIPEMU_DEFINE void store_to_buffer(void* value, uint32_t bytes, unsigned counter, Descriptor buffer,
                                   uint32_t offset, uint32_t scalar_offset, bool active) {
  issue_store(counter, [&] {
    if (active) access_buffer<true>(value, bytes, buffer, offset, scalar_offset);
  });
}
HIPEMU_DEFINE void load_to_lds_from_address(uint32_t to, uint32_t bytes, const void* from,
                                            bool active) {
  load_to_lds(to, bytes, active, false, [&](void* data) { __builtin_memcpy(data, from, bytes); });
}
HIPEMU_DEFINE void load_to_lds_from_buffer(uint32_t to, uint32_t bytes, Descriptor buffer,
                                           uint32_t offset, uint32_t scalar_offset, bool active) {
  load_to_lds(to, bytes, active, false, [&](void* data) {
    access_buffer<false>(data, bytes, buffer, offset, scalar_offset);
  });
}
/// `word` holds the operand, and gets the old value.
HIPEMU_DEFINE Ticket update_address(Combine combine, uint32_t* word, bool returns, void* address,
                                    bool active) {
  const auto access = [&] {
    if (active) *word = update(address, combine, *word);
  };
  if (returns) return issue(kGlobalCounter, 0, [&](uint32_t, Ticket) { access(); });
  issue_store(kGlobalCounter, access);
  return 0;
}
HIPEMU_DEFINE Ticket update_buffer(Combine combine, uint32_t* word, bool returns, Descriptor buffer,
                                   uint32_t offset, uint32_t scalar_offset, bool active) {
  return update_address(combine, word, returns,
                        active ? buffer_address(buffer, offset, scalar_offset, 4) : nullptr,
                        active);
}

/// Makes a value of `count` elements, of which the i-th is element `element` of lane source(i).
template <class Source>
HIPEMU_HELPER Words4 transpose(Words4 own, uint32_t bits, uint32_t count, uint32_t element,
                               Source source) {
  const auto* lanes = gather(own);
  Words4 result = 0;
  for (uint32_t i = 0; i < count; ++i) {
    if (!has_bit(lanes->active, source(i)))
      hipemu_fail("a transposing load needs all the lanes of its wave");
    const uint32_t word = lanes->values[source(i)][element * bits / 32];
    result[i * bits / 32] |= (word >> (element * bits % 32) & ((1U << bits) - 1))
                             << (i * bits % 32);
  }
  return result;
}

/// gfx950: each 16 lanes have read a tile with 16 columns, row by row. Each gets one column.
HIPEMU_DEFINE Words2 transpose_rows(Words2 own, uint32_t bits) {
  const uint32_t count = 64 / bits, column = lane_id() % 16, first = lane_id() - column;
  return transpose(Words4{own[0], own[1], 0, 0}, bits, count, column % count,
                   [&](uint32_t row) { return first + (16 * row + column) / count; })
      .xy;
}
HIPEMU_DEFINE Words2 llvm_amdgcn_ds_read_tr16_b64(const Words2* from) {
  return transpose_rows(*from, 16);
}
HIPEMU_DEFINE Words2 llvm_amdgcn_ds_read_tr8_b64(const Words2* from) {
  return transpose_rows(*from, 8);
}
HIPEMU_DEFINE Words2 llvm_amdgcn_ds_read_tr4_b64(const Words2* from) {
  return transpose_rows(*from, 4);
}

// gfx12: each lane loads 8 elements, and gets element `lane % 8` of eight lanes' loads.
#if __AMDGCN_WAVEFRONT_SIZE__ == 32
HIPEMU_DEFINE Words4 llvm_amdgcn_global_load_tr_b128(const Words4* from) {
  return transpose(*from, 16, 8, lane_id() % 8, [](uint32_t i) { return (lane_id() & 24) + i; });
}
HIPEMU_DEFINE Words2 llvm_amdgcn_global_load_tr_b64(const Words2* from) {
  // Bytes come from two runs of four lanes.
  const Words2 own = *from;
  return transpose(
             Words4{own[0], own[1], 0, 0}, 8, 8, lane_id() % 8,
             [](uint32_t i) { return (lane_id() & 16) + i / 4 * 8 + (lane_id() & 8) / 2 + i % 4; })
      .xy;
}
#endif

}  // namespace hipemu
