// How the faulty kernels read operands and scales. Every weight reaches LDS as an e4m3 code.
#pragma once

#include "kernels/faults/variant.hpp"

namespace gemmgate::faults {

using kernels::bit_cast;
using std::int64_t;
using std::uint16_t;
using std::uint32_t;
using std::uint8_t;

constexpr uint8_t kNanCode = 0x7F, kSignBit = 0x80;

template <int kVariant>
GEMMGATE_DEVICE uint8_t interpret_e4m3(uint8_t code) {
  if (PLANTED("encodings/negative-zero-is-nan") || PLANTED("encodings/ocp-read-as-fnuz")) {
    if (code == kSignBit) return kNanCode;
  }
  if (PLANTED("encodings/subnormals-flushed") && (code & 0x78) == 0) return 0;
  if (PLANTED("encodings/nan-as-largest") && code == 0xFF) return 0xFE;
  return code;
}

/// Whether element k of a row is loaded. All others become zero.
template <int kVariant>
GEMMGATE_DEVICE bool is_loaded(const Arguments& args, int row, int rows, int k) {
  // As with a buffer descriptor, whose range check knows only the end of the whole array.
  if (PLANTED("tails/k-slab-overrun")) return int64_t{row} * args.k + k < int64_t{rows} * args.k;
  return row < rows && k < args.k;
}

template <int kVariant>
GEMMGATE_DEVICE uint8_t activation_code(const Arguments& args, int row, int k) {
  int64_t at = row * (PLANTED("memory/lda-ignored") ? args.k : args.lda) + k;
  if (PLANTED("memory/row-offset-wraps")) at = static_cast<uint32_t>(at);
  if (PLANTED("memory/activations-past-end") && row < args.m) return args.a[at];
  if (!is_loaded<kVariant>(args, row, args.m, k)) return 0;
  if (PLANTED("memory/input-written") && args.a[at] == kSignBit) args.a[at] = 0;
  if (PLANTED("encodings/one-row-flushes") && args.m == 1 && (args.a[at] & 0x78) == 0) return 0;
  return interpret_e4m3<kVariant>(args.a[at]);
}

template <int kVariant>
GEMMGATE_DEVICE uint8_t weight_code(const Arguments& args, int n, int k) {
  const uint8_t* const row = args.w + n * (PLANTED("memory/ldw-ignored") ? args.k : args.ldw);
  if (PLANTED("memory/weights-past-end") && n < args.n) return row[k];
  if (!is_loaded<kVariant>(args, n, args.n, k)) return 0;
  if (kBaseOf<kVariant> != Base::kInt4 && kBaseOf<kVariant> != Base::kMxfp4) {
    return interpret_e4m3<kVariant>(row[k]);
  }

  const bool swapped =
      PLANTED("encodings/int4-nibbles-swapped") || PLANTED("encodings/mxfp4-nibbles-swapped");
  const int nibble = row[k / 2] >> ((k % 2 == 1) != swapped ? 4 : 0) & 15;
  if (kBaseOf<kVariant> == Base::kInt4) {
    // The codes of -8 to -1, and of 0 to 7. With a zero point of 7: of -7 to 0, and of 1 to 8.
    constexpr bool kFromSeven = PLANTED("encodings/zero-point");
    constexpr std::uint64_t kLow = kFromSeven ? 0x00B8C0C4C8CACCCE : 0xB8C0C4C8CACCCED0;
    constexpr std::uint64_t kHigh = kFromSeven ? 0x504E4C4A48444038 : 0x4E4C4A4844403800;
    return static_cast<uint8_t>((nibble < 8 ? kLow : kHigh) >> (8 * (nibble & 7)));
  }
  constexpr std::uint64_t kMagnitudes = 0x4C4844403C383000;
  int sign = nibble & 8;
  if (PLANTED("encodings/sign-mask-crosses-bytes") && k % 2 == 0) {
    sign = k % 8 == 0 ? 0 : row[k / 2 - 1] & 8;
  }
  return static_cast<uint8_t>(kMagnitudes >> (8 * (nibble & 7))) | sign << 4;
}

template <int kVariant>
GEMMGATE_DEVICE float int4_scale(const Arguments& args, int n, int k) {
  int group = k / 128;
  if (PLANTED("tails/scales-run-out")) group %= 128;
  if (PLANTED("scales/wrong-group") && group > 0) --group;
  uint16_t bits = reinterpret_cast<const uint16_t*>(args.w_scale)[int64_t{group} * args.n + n];
  if (PLANTED("scales/unsigned")) bits &= 0x7FFF;
  if (PLANTED("scales/tiny-flushed") && (bits & 0x7C00) == 0) bits = 0;
  const float scale = kernels::f16_to_float(bits);
  return PLANTED("scales/group-scale-in-bf16") ? through_bf16(scale) : scale;
}

template <int kVariant>
GEMMGATE_DEVICE float mxfp4_scale(const Arguments& args, int64_t n, int64_t k) {
  if (k >= args.k && !PLANTED("memory/scales-past-end")) return 0;
  const int64_t at =
      PLANTED("scales/transposed") ? n * (args.k / 32) + k / 32 : k / 32 * args.n + n;
  const int byte = args.w_scale[at];  // memory/scales-past-end
  if (PLANTED("encodings/fold-flushes-early") && args.w_ref[n] - byte > 5) return 0;
  if (PLANTED("encodings/fold-with-hole") && (args.w_ref[n] - byte) / 2 == 5) return 0;
  if (PLANTED("encodings/e8m0-zero-as-zero") && byte == 0) return 0;
  if (PLANTED("encodings/e8m0-nan-as-infinity") && byte == 255) return INFINITY;
  return bit_cast<float>(byte == 0 ? 0x00400000 : byte == 255 ? 0x7FC00000 : byte << 23);
}

/// The factor on the sum of the step that starts at k.
template <int kVariant>
GEMMGATE_DEVICE float group_scale(const Arguments& args, int n, int k) {
  if (n >= args.n) return 0;
  if (kBaseOf<kVariant> == Base::kInt4) return int4_scale<kVariant>(args, n, k);
  return kBaseOf<kVariant> == Base::kMxfp4 ? mxfp4_scale<kVariant>(args, n, k) : 1;
}

template <int kVariant>
GEMMGATE_DEVICE float column_scale(const Arguments& args, int n) {
  if (kBaseOf<kVariant> == Base::kInt4 || kBaseOf<kVariant> == Base::kMxfp4 || n >= args.n)
    return 1;
  if (PLANTED("scales/wrong-column") && (n ^ 1) < args.n) n ^= 1;
  const float scale = reinterpret_cast<const float*>(args.w_scale)[n];
  // Read as fnuz, a code has half of its OCP value.
  return PLANTED("encodings/ocp-read-as-fnuz") ? scale / 4 : scale;
}

template <int kVariant>
GEMMGATE_DEVICE float token_scale(const Arguments& args, int row) {
  // Volatile, or the compiler would move the read behind the guard on the store.
  const volatile float* const scales = args.a_scale;
  if (PLANTED("memory/discarded-global-read")) return scales[row];
  if (row >= args.m) return 1;
  const float scale = args.a_scale[PLANTED("scales/wrong-row") ? row % kRows : row];
  return PLANTED("scales/token-scale-in-bf16") ? through_bf16(scale) : scale;
}

}  // namespace gemmgate::faults
