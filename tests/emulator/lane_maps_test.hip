// Every kind of matrix instruction against a plain loop. The lane maps are written out again here,
// in the form that AMD's manuals give them. CMake defines the macro of the target's family.
#include <hipemu/minifloat.h>

#include <cstring>
#include <functional>
#include <random>

#include "tests/emulator/support.hpp"

namespace lane_maps {

template <class Element, int kCount>
using Vector = Element __attribute__((ext_vector_type(kCount)));

struct Type {
  int bits;
  std::function<unsigned(float)> code;
};

Type minifloat(hipemu::Minifloat format) {
  return {format.exponent_bits + format.mantissa_bits + 1,
          [=](float value) { return hipemu::encode(format, value); }};
}
Type integer(int bits) {
  return {bits, [](float value) { return static_cast<int>(value); }};
}
const Type kF32 = {32, [](float value) { return __builtin_bit_cast(unsigned, value); }};
const Type kF16 = minifloat(hipemu::kBinary16), kBf16 = minifloat(hipemu::kBfloat16);

struct Place {
  int block, row, column;  ///< For A and B: the row or column, and then k.
};
using Map = std::function<Place(int lane, int element)>;

struct Registers {
  unsigned a[8], b[8], c[32], a_scale, b_scale;

  template <class Value>
  __device__ static Value as(const unsigned* words) {
    Value value;
    __builtin_memcpy(&value, words, sizeof(value));
    return value;
  }
};

struct Layout {
  int size, depth, blocks, lanes;
  int operand_count, sum_count;
  Map a, b, d;
  int sum_stride = 0, sum_offset = 0;  ///< In bits. Without a stride, sums are packed.
  bool is_scaled = false;
  int a_block = -1;  ///< The block whose A all take, if they do.
};

void put(unsigned* words, int first_bit, int bits, unsigned code) {
  for (int bit = 0; bit < bits; ++bit) {
    unsigned& word = words[(first_bit + bit) / 32];
    const unsigned mask = 1U << (first_bit + bit) % 32;
    word = (code >> bit & 1) != 0 ? word | mask : word & ~mask;
  }
}

/// Fills `registers` with small integers, and returns what they must hold afterwards.
std::vector<Registers> prepare(const Layout& layout, const Type& a_type, const Type& b_type,
                               const Type& sum_type, Registers* registers) {
  const auto draw = [](int matrix, Place at) {
    std::minstd_rand engine(1 + matrix + 5 * (at.block + 16 * (at.row + 32 * at.column)));
    engine.discard(3);
    return static_cast<float>(static_cast<int>(engine() % 7) - 3);
  };
  const auto scale = [&](int matrix, int row, int k) {
    return layout.is_scaled ? draw(matrix, {0, row, k / 32}) : 0;
  };
  std::vector<Registers> expected(layout.lanes);
  for (int lane = 0; lane < layout.lanes; ++lane) {
    Registers& own = registers[lane];
    for (int e = 0; e < layout.operand_count; ++e) {
      put(own.a, e * a_type.bits, a_type.bits, a_type.code(draw(0, layout.a(lane, e))));
      put(own.b, e * b_type.bits, b_type.bits, b_type.code(draw(1, layout.b(lane, e))));
    }
    own.a_scale = (127 + static_cast<int>(scale(3, lane % layout.size, lane / layout.size * 32)))
                  << 8;
    own.b_scale = 127 + static_cast<int>(scale(4, lane % layout.size, lane / layout.size * 32));
    for (int e = 0; e < layout.sum_count; ++e) {
      const Place at = layout.d(lane, e);
      float sum = draw(2, at);
      const int bit = e * std::max(layout.sum_stride, sum_type.bits) + layout.sum_offset;
      put(own.c, bit, sum_type.bits, sum_type.code(sum));
      for (int k = 0; k < layout.depth; ++k) {
        sum += draw(0, {layout.a_block < 0 ? at.block : layout.a_block, at.row, k}) *
               draw(1, {at.block, at.column, k}) *
               std::exp2(scale(3, at.row, k) + scale(4, at.column, k));
      }
      put(expected[lane].c, bit, sum_type.bits, sum_type.code(sum + 0.0F));
    }
  }
  return expected;
}

template <class Instruction>
void check(const char* name, const Layout& layout, const Type& a_type, const Type& b_type,
           const Type& sum_type, Instruction instruction) {
  INFO(name);
  const Managed<Registers> registers(layout.lanes);
  const std::vector<Registers> expected =
      prepare(layout, a_type, b_type, sum_type, registers.get());
  require_no_fault(
      try_kernel(1, layout.lanes, [=, all = registers.get()] { instruction(all[threadIdx.x]); }));
  int wrong = 0;
  for (int lane = 0; lane < layout.lanes; ++lane) {
    wrong += std::memcmp(registers[lane].c, expected[lane].c, sizeof(Registers::c)) != 0;
  }
  CHECK(wrong == 0);
}

// The last argument is a statement that updates the fragment c from a and b.
#define CHECK_INSTRUCTION(layout, a_type, b_type, sum_type, Operand, Sums, ...)         \
  check(#__VA_ARGS__, layout, a_type, b_type, sum_type, [] __device__(Registers& own) { \
    const auto a = Registers::as<Operand>(own.a), b = Registers::as<Operand>(own.b);    \
    auto c = Registers::as<Sums>(own.c);                                                \
    __VA_ARGS__;                                                                        \
    __builtin_memcpy(own.c, &c, sizeof(c));                                             \
  })

using Halves4 = Vector<_Float16, 4>;
using Halves8 = Vector<_Float16, 8>;
using Halves16 = Vector<_Float16, 16>;
using Shorts4 = Vector<short, 4>;
using Shorts16 = Vector<short, 16>;
using Bfloats8 = Vector<__bf16, 8>;
using Ints2 = Vector<int, 2>;
using Ints4 = Vector<int, 4>;
using Ints8 = Vector<int, 8>;
using Ints16 = Vector<int, 16>;
using Floats4 = Vector<float, 4>;
using Floats8 = Vector<float, 8>;
using Floats16 = Vector<float, 16>;
using Floats32 = Vector<float, 32>;

#if defined(TEST_CDNA)

Layout mfma(int size, int depth, int blocks = 1) {
  const int count = size * depth * blocks / 64;
  const Map operand = [=](int lane, int e) {
    return Place{lane / size % blocks, lane % size, lane / size / blocks * count + e};
  };
  const Map sums = [=](int lane, int e) {
    if (size == 4) return Place{lane / 4, e, lane % 4};
    if (size == 16) return Place{e / 4, 4 * (lane / 16) + e % 4, lane % 16};
    return Place{e / 16, 4 * (lane / 32) + 8 * (e % 16 / 4) + e % 4, lane % 32};
  };
  return {size, depth, blocks, 64, count, size * size * blocks / 64, operand, operand, sums};
}

#define MFMA(name) c = __builtin_amdgcn_mfma_##name(a, b, c, 0, 0, 0)

TEST_CASE("MFMA has CDNA's layouts, with one block or many") {
  CHECK_INSTRUCTION(mfma(16, 16), kF16, kF16, kF32, Halves4, Floats4, MFMA(f32_16x16x16f16));
  CHECK_INSTRUCTION(mfma(32, 8), kBf16, kBf16, kF32, Shorts4, Floats16, MFMA(f32_32x32x8bf16_1k));
  CHECK_INSTRUCTION(mfma(16, 4), kF32, kF32, kF32, float, Floats4, MFMA(f32_16x16x4f32));
  CHECK_INSTRUCTION(mfma(4, 4, 16), kF16, kF16, kF32, Halves4, Floats4, MFMA(f32_4x4x4f16));
  CHECK_INSTRUCTION(mfma(16, 4, 4), integer(8), integer(8), integer(32), int, Ints16,
                    MFMA(i32_16x16x4i8));
  CHECK_INSTRUCTION(mfma(32, 1, 2), kF32, kF32, kF32, float, Floats32, MFMA(f32_32x32x1f32));
  Layout broadcast = mfma(4, 4, 16);
  broadcast.a_block = 5;
  CHECK_INSTRUCTION(broadcast, kF16, kF16, kF32, Halves4, Floats4,
                    c = __builtin_amdgcn_mfma_f32_4x4x4f16(a, b, c, 4, 5, 0));
  CHECK_INSTRUCTION(mfma(16, 16), kF16, kF16, kF32, Halves4, Floats4,
                    asm("v_mfma_f32_16x16x16_f16 %0, %1, %2, %0" : "+v"(c) : "v"(a), "v"(b)));
}

#if TEST_CDNA >= 3
TEST_CASE("fp8 is fnuz on CDNA3, and OCP on CDNA4") {
  const Type fp8 = minifloat(TEST_CDNA == 3 ? hipemu::kE4m3Fnuz : hipemu::kE4m3);
  const Type bf8 = minifloat(TEST_CDNA == 3 ? hipemu::kE5m2Fnuz : hipemu::kE5m2);
  CHECK_INSTRUCTION(mfma(16, 32), fp8, bf8, kF32, long, Floats4, MFMA(f32_16x16x32_fp8_bf8));
  CHECK_INSTRUCTION(mfma(32, 16), bf8, fp8, kF32, long, Floats16, MFMA(f32_32x32x16_bf8_fp8));
  CHECK_INSTRUCTION(mfma(16, 32), integer(8), integer(8), integer(32), long, Ints4,
                    MFMA(i32_16x16x32_i8));
  CHECK(per_thread(1, [] __device__(int) {
          return __builtin_amdgcn_cvt_pk_fp8_f32(1, -2, 0, false);
        })[0] == (TEST_CDNA == 3 ? 0xC840 : 0xC038));
}
#endif

#if TEST_CDNA >= 4
Layout scaled(int size, int a_bits, int b_bits) {
  Layout layout = mfma(size, 2048 / size);
  const Map bytes = [=](int lane, int e) {
    return Place{0, lane % size, 16 * (lane / size) + 1024 / size * (e / 16) + e % 16};
  };
  if (a_bits == 8) layout.a = bytes;
  if (b_bits == 8) layout.b = bytes;
  layout.is_scaled = true;
  return layout;
}

#define SCALED(shape, a_format, b_format)                                              \
  c = __builtin_amdgcn_mfma_scale_f32_##shape##_f8f6f4(a, b, c, a_format, b_format, 1, \
                                                       own.a_scale, 0, own.b_scale)

TEST_CASE("CDNA4 has deeper instructions, and scaled ones for mixed formats") {
  const Type fp8 = minifloat(hipemu::kE4m3), fp6 = minifloat(hipemu::kE2m3),
             bf6 = minifloat(hipemu::kE3m2), fp4 = minifloat(hipemu::kE2m1);
  CHECK_INSTRUCTION(mfma(16, 32), kF16, kF16, kF32, Halves8, Floats4, MFMA(f32_16x16x32_f16));
  CHECK_INSTRUCTION(mfma(32, 16), kBf16, kBf16, kF32, Bfloats8, Floats16, MFMA(f32_32x32x16_bf16));
  CHECK_INSTRUCTION(scaled(16, 8, 4), fp8, fp4, kF32, Ints8, Floats4, SCALED(16x16x128, 0, 4));
  CHECK_INSTRUCTION(scaled(32, 6, 8), fp6, fp8, kF32, Ints8, Floats16, SCALED(32x32x64, 2, 0));
  CHECK_INSTRUCTION(scaled(16, 4, 6), fp4, bf6, kF32, Ints8, Floats4, SCALED(16x16x128, 4, 3));
  // Constant scales of 0 mean that there are none.
  CHECK_INSTRUCTION(
      mfma(16, 128), fp4, fp4, kF32, Ints8, Floats4,
      c = __builtin_amdgcn_mfma_scale_f32_16x16x128_f8f6f4(a, b, c, 4, 4, 0, 0, 0, 0));
}

TEST_CASE("CDNA4 converts with scales, swaps lanes, and transposes from LDS") {
  const auto results = per_thread(64, [] __device__(int lane) {
    __shared__ short tiles[256];
    for (int i = 0; i < 4; ++i) tiles[4 * lane + i] = static_cast<short>(4 * lane + i);
    __syncthreads();
    const Shorts4 column = __builtin_amdgcn_ds_read_tr16_b64_v4i16(
        (__attribute__((address_space(3))) Shorts4*)&tiles[4 * lane]);
    const auto swapped = __builtin_amdgcn_permlane32_swap(lane, 100 + lane, false, false);
    const auto pair = __builtin_amdgcn_cvt_scalef32_pk_f32_fp4(0xF300, 5.0F, 1);
    return std::array<int, 6>{
        column[3],
        static_cast<int>(swapped[0]),
        static_cast<int>(swapped[1]),
        static_cast<int>(pair[0]),
        static_cast<int>(pair[1]),
        static_cast<int>(__builtin_amdgcn_cvt_scalef32_pk_fp4_f16(0, {6, -24}, 5.0F, 1))};
  });
  CHECK(results == tabulate(64, [](int lane) {
          return std::array<int, 6>{lane / 16 * 64 + 48 + lane % 16,
                                    lane < 32 ? lane : 68 + lane,
                                    lane < 32 ? lane + 32 : 100 + lane,
                                    6,
                                    -24,
                                    0xF300};
        }));
}
#endif

#elif TEST_RDNA == 3

Layout wmma(int sum_offset = 0) {
  const Map operand = [](int lane, int e) { return Place{0, lane % 16, e}; };
  const Map sums = [](int lane, int e) { return Place{0, 2 * e + lane / 16, lane % 16}; };
  return {16, 16, 1, 32, 16, 8, operand, operand, sums, 32, sum_offset};
}

TEST_CASE("RDNA3's WMMA has whole rows in each lane, and interleaved sums") {
  CHECK_INSTRUCTION(wmma(), kF16, kF16, kF32, Halves16, Floats8,
                    c = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(a, b, c));
  CHECK_INSTRUCTION(wmma(), kBf16, kBf16, kF32, Shorts16, Floats8,
                    c = __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32(a, b, c));
  CHECK_INSTRUCTION(wmma(16), kF16, kF16, kF16, Halves16, Halves16,
                    c = __builtin_amdgcn_wmma_f16_16x16x16_f16_w32(a, b, c, true));
  CHECK_INSTRUCTION(wmma(), integer(4), integer(4), integer(32), Ints2, Ints8,
                    c = __builtin_amdgcn_wmma_i32_16x16x16_iu4_w32(true, a, true, b, c, false));
}

TEST_CASE("RDNA3's WMMA refuses halves of a wave that differ") {
  const Managed<float> out(32);
  CHECK_THAT(try_kernel(1, 32,
                        [out = out.get()] __device__ {
                          const Halves16 operand = static_cast<_Float16>(threadIdx.x / 16);
                          out[threadIdx.x] = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(
                              operand, operand, Floats8{})[0];
                        }),
             ContainsSubstring("the same A and B in each 16 lanes"));
}

#elif TEST_RDNA == 4

TEST_CASE("RDNA4's WMMA works in waves of 64") {
  const Map operand = [](int lane, int e) {
    return Place{0, lane % 16, 4 * (lane / 16 % 2) + 8 * (lane / 32) + e};
  };
  const Map sums = [](int lane, int e) {
    return Place{0, 8 * (lane / 16 % 2) + 4 * (lane / 32) + e, lane % 16};
  };
  const Layout layout = {16, 16, 1, 64, 4, 4, operand, operand, sums};
  CHECK_INSTRUCTION(layout, kF16, kF16, kF32, Halves4, Floats4,
                    c = __builtin_amdgcn_wmma_f32_16x16x16_f16_w64_gfx12(a, b, c));
}

#endif

}  // namespace lane_maps
