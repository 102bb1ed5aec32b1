#include "emulator/runtime/matrix_x86.hpp"

#if defined(__x86_64__)

// GCC 12's own AVX-512 header trips these warnings.
#pragma GCC diagnostic ignored "-Wuninitialized"
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>

#define HIPEMU_AVX2 __attribute__((target("avx2,fma,f16c")))
#define HIPEMU_AVX512 __attribute__((target("avx2,fma,f16c,avx512f,avx512bw,avx512dq")))
#define HIPEMU_STEP __attribute__((always_inline)) inline

namespace hipemu {
namespace {

// Operands are first widened to 16 bits: to f16, bf16 or i16, which is then their `Wide` type.
enum class Wide { kHalf, kBfloat, kInteger };

HIPEMU_AVX2 HIPEMU_STEP __m128i load(const std::uint32_t* words) {
  return _mm_load_si128(reinterpret_cast<const __m128i*>(words));
}

// Eight elements from each of two lanes. An e4m3 value comes out divided by 256.
HIPEMU_AVX2 HIPEMU_STEP __m256i widen(Element type, const std::uint32_t* low,
                                      const std::uint32_t* high) {
  if (type == Element::kF16 || type == Element::kBf16) {
    return _mm256_set_m128i(load(high), load(low));
  }
  const __m128i bytes = _mm_unpacklo_epi64(load(low), load(high));
  if (type == Element::kU8) return _mm256_cvtepu8_epi16(bytes);
  const __m256i words = _mm256_cvtepi8_epi16(bytes);
  if (type == Element::kI8) return words;
  if (type == Element::kBf8) return _mm256_slli_epi16(words, 8);
  // The shift leaves the sign in the top two bits. Adding one to the code flips the lower of them
  // only for NaN, so their difference is the top bit of the f16 exponent.
  const __m256i shifted = _mm256_slli_epi16(words, 7);
  const __m256i carried = _mm256_add_epi16(shifted, _mm256_set1_epi16(0x80));
  return _mm256_xor_si256(shifted, _mm256_and_si256(carried, _mm256_set1_epi16(0x4000)));
}

// Transposes the 8x8 words in each half of the rows.
HIPEMU_AVX2 HIPEMU_STEP void transpose(__m256i* rows) {
#pragma GCC unroll 3
  for (int round = 0; round < 3; ++round) {
    __m256i mixed[8];
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      mixed[2 * i] = _mm256_unpacklo_epi16(rows[i], rows[i + 4]);
      mixed[2 * i + 1] = _mm256_unpackhi_epi16(rows[i], rows[i + 4]);
    }
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i) rows[i] = mixed[i];
  }
}

struct Operands {
  __m256i left[16];   // For each k, the 16 rows.
  __m256i right[16];  // For each column, the 16 values of k.
  Wide wide;
  float scale;
};

HIPEMU_AVX2 HIPEMU_STEP void widen_all(Element left, Element right, const LaneSlot* slots,
                                       Operands& operands) {
  for (int half = 0; half < 2; ++half) {
    const LaneSlot* lanes = slots + 16 * half;
    __m256i rows[8];
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i) rows[i] = widen(left, lanes[i].left, lanes[i + 8].left);
    transpose(rows);
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i) operands.left[8 * half + i] = rows[i];
  }
#pragma GCC unroll 16
  for (int i = 0; i < 16; ++i)
    operands.right[i] = widen(right, slots[i].right, slots[i + 16].right);
}

HIPEMU_AVX2 void prepare(const MatrixOp& operation, const LaneSlot* slots, Operands& operands) {
  // The common pairs get a copy without branches.
  if (operation.left == Element::kFp8 && operation.right == Element::kFp8) {
    widen_all(Element::kFp8, Element::kFp8, slots, operands);
  } else if (operation.left == Element::kF16 || operation.left == Element::kBf16) {
    widen_all(Element::kF16, Element::kF16, slots, operands);
  } else {
    widen_all(operation.left, operation.right, slots, operands);
  }
  operands.wide = operation.left >= Element::kI8     ? Wide::kInteger
                  : operation.left == Element::kBf16 ? Wide::kBfloat
                                                     : Wide::kHalf;
  operands.scale = (operation.left == Element::kFp8 ? 256.0F : 1.0F) *
                   (operation.right == Element::kFp8 ? 256.0F : 1.0F);
}

HIPEMU_AVX2 HIPEMU_STEP __m256 to_float(Wide wide, __m128i words) {
  if (wide == Wide::kHalf) return _mm256_cvtph_ps(words);
  const __m256i extended = _mm256_cvtepi16_epi32(words);
  return wide == Wide::kInteger ? _mm256_cvtepi32_ps(extended)
                                : _mm256_castsi256_ps(_mm256_slli_epi32(extended, 16));
}

HIPEMU_AVX512 HIPEMU_STEP __m512 to_float(Wide wide, __m256i words) {
  if (wide == Wide::kHalf) return _mm512_cvtph_ps(words);
  const __m512i extended = _mm512_cvtepi16_epi32(words);
  return wide == Wide::kInteger ? _mm512_cvtepi32_ps(extended)
                                : _mm512_castsi512_ps(_mm512_slli_epi32(extended, 16));
}

HIPEMU_AVX2 HIPEMU_STEP void accumulate(Wide wide, float scale, __m256 sums, LaneSlot& slot) {
  auto* accumulator = reinterpret_cast<__m256i*>(slot.accumulator);
  const __m256i old = _mm256_load_si256(accumulator);
  _mm256_store_si256(accumulator,
                     wide == Wide::kInteger
                         ? _mm256_add_epi32(old, _mm256_cvtps_epi32(sums))
                         : _mm256_castps_si256(_mm256_fmadd_ps(sums, _mm256_set1_ps(scale),
                                                               _mm256_castsi256_ps(old))));
}

}  // namespace

HIPEMU_AVX2 void multiply_avx2(const MatrixOp& operation, LaneSlot* slots) {
  Operands operands;
  prepare(operation, slots, operands);
  const Wide wide = operands.wide;
  __m256 left[32];
  alignas(32) float right[256];
  for (int i = 0; i < 32; ++i) {
    left[i] = to_float(wide, reinterpret_cast<const __m128i*>(operands.left)[i]);
    _mm256_store_ps(&right[8 * i],
                    to_float(wide, reinterpret_cast<const __m128i*>(operands.right)[i]));
  }
  for (int first = 0; first < 16; first += 4) {
    __m256 sums[8] = {};
    for (int k = 0; k < 16; ++k) {
#pragma GCC unroll 8
      for (int i = 0; i < 8; ++i) {
        const __m256 factor = _mm256_set1_ps(right[(first + i / 2) * 16 + k]);
        sums[i] = _mm256_fmadd_ps(left[2 * k + i % 2], factor, sums[i]);
      }
    }
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i) {
      accumulate(wide, operands.scale, sums[i], slots[first + i / 2 + i % 2 * 16]);
    }
  }
}

HIPEMU_AVX512 void multiply_avx512(const MatrixOp& operation, LaneSlot* slots) {
  Operands operands;
  prepare(operation, slots, operands);
  const Wide wide = operands.wide;
  alignas(64) float right[256];
  for (int i = 0; i < 16; ++i) _mm512_store_ps(&right[16 * i], to_float(wide, operands.right[i]));
  __m512 sums[16];
#pragma GCC unroll 16
  for (__m512& sum : sums) sum = _mm512_setzero_ps();
  for (int k = 0; k < 16; ++k) {
    const __m512 left = to_float(wide, operands.left[k]);
#pragma GCC unroll 16
    for (int column = 0; column < 16; ++column) {
      sums[column] = _mm512_fmadd_ps(left, _mm512_set1_ps(right[column * 16 + k]), sums[column]);
    }
  }
#pragma GCC unroll 16
  for (int column = 0; column < 16; ++column) {
    accumulate(wide, operands.scale, _mm512_castps512_ps256(sums[column]), slots[column]);
    accumulate(wide, operands.scale, _mm512_extractf32x8_ps(sums[column], 1), slots[column + 16]);
  }
}

}  // namespace hipemu

#endif
