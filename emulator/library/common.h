// What the device library's files share.
#pragma once

#include <hipemu/core.h>

#include <cstdint>

/// A helper.
#define HIPEMU_HELPER __attribute__((device)) inline
/// What the lowering looks up by name.
#define HIPEMU_DEFINE extern "C" __attribute__((device))

namespace hipemu {

using std::int64_t;
using std::uint32_t;
using std::uint64_t;

template <class Element, int kCount>
using Vector = Element __attribute__((ext_vector_type(kCount)));
using Words2 = Vector<uint32_t, 2>;
using Words4 = Vector<uint32_t, 4>;
using Floats2 = Vector<float, 2>;
using Halves2 = Vector<_Float16, 2>;

inline constexpr unsigned kWaveSize = __AMDGCN_WAVEFRONT_SIZE__;
#if defined(__GFX9__)
inline constexpr bool kIsCdna = true;
#else
inline constexpr bool kIsCdna = false;
#endif
#if defined(HIPEMU_SANITIZE)
inline constexpr bool kSanitizes = true;
#else
inline constexpr bool kSanitizes = false;
#endif

/// The runtime's data, which the sanitizer passes over.
template <class Value>
HIPEMU_HELPER auto* unchecked(Value* address) {
  return (__attribute__((address_space(kUncheckedSpace))) Value*)address;
}

/// The same, for what cannot change while a thread runs.
template <class Value>
HIPEMU_HELPER auto* fixed(const Value* address) {
  return (const __attribute__((address_space(4))) Value*)address;
}

HIPEMU_HELPER unsigned lane_id() { return fixed(hipemu_lane())->lane; }
HIPEMU_HELPER auto* block() { return fixed(fixed(hipemu_lane())->block); }

HIPEMU_HELPER auto* meet(WaveOp operation, Words4 words) {
  *unchecked((Words4*)fixed(hipemu_lane())->slot) = words;
  return unchecked(hipemu_meet(operation, 0));
}

/// Returns what each active lane gave.
HIPEMU_HELPER auto* gather(Words4 words) { return meet(WaveOp::kGather, words); }

HIPEMU_HELPER bool has_bit(uint64_t mask, unsigned bit) { return (mask >> bit & 1) != 0; }

HIPEMU_HELPER float from_bf16(uint32_t code) { return __builtin_bit_cast(float, code << 16); }

HIPEMU_HELPER uint32_t to_bf16(float value) {
  return __builtin_bit_cast(std::uint16_t, static_cast<__bf16>(value));
}

}  // namespace hipemu
