// WMMA against a plain triple loop. CTest runs these once for each HIPEMU_ISA.
#include <cmath>
#include <random>

#include "tests/emulator/support.hpp"

namespace {

template <class Element>
using Eight = Element __attribute__((ext_vector_type(8)));

// Written from the formats' definitions, apart from the emulator's own decoder.
float minifloat_value(unsigned code, int exponent_bits, int mantissa_bits) {
  const int top = (1 << exponent_bits) - 1;
  const int exponent = static_cast<int>(code >> mantissa_bits) & top;
  const int mantissa = static_cast<int>(code) & ((1 << mantissa_bits) - 1);
  float value =
      std::ldexp(static_cast<float>(exponent == 0 ? mantissa : mantissa + (1 << mantissa_bits)),
                 std::max(exponent, 1) - top / 2 - mantissa_bits);
  if (exponent == top && exponent_bits > 4) value = mantissa == 0 ? INFINITY : NAN;
  if (exponent == top && mantissa == 7 && exponent_bits == 4) value = NAN;
  return (code >> (exponent_bits + mantissa_bits) & 1) != 0 ? -value : value;
}

float e4m3(unsigned code) { return minifloat_value(code, 4, 3); }
float e5m2(unsigned code) { return minifloat_value(code, 5, 2); }
float f16(unsigned code) { return minifloat_value(code, 5, 10); }
float bf16(unsigned code) { return minifloat_value(code, 8, 7); }
float i8(unsigned code) { return static_cast<std::int8_t>(code); }
float u8(unsigned code) { return static_cast<float>(code); }

template <class Code, class Sum, class Instruction>
void check_against_loop(float (*left_value)(unsigned), float (*right_value)(unsigned),
                        Instruction instruction) {
  std::mt19937 engine(1);
  const Managed<Code> a(256), b(256);
  const Managed<Sum> c(256);
  for (int round = 0; round < 20; ++round) {
    for (int i = 0; i < 256; ++i) {
      a[i] = engine();
      b[i] = engine();
      c[i] = static_cast<Sum>(static_cast<int>(engine() % 2001) - 1000);
    }
    const std::vector<Sum> before = c.values();
    require_no_fault(try_kernel(1, 32, [=, a = a.get(), b = b.get(), c = c.get()] __device__ {
      const unsigned r = threadIdx.x % 16, first = threadIdx.x / 16 * 8;
      Eight<Code> left, right;
      Eight<Sum> sums;
      for (int j = 0; j < 8; ++j) {
        left[j] = a[r * 16 + first + j];
        right[j] = b[(first + j) * 16 + r];
        sums[j] = c[(first + j) * 16 + r];
      }
      sums = instruction(left, right, sums);
      for (int j = 0; j < 8; ++j) c[(first + j) * 16 + r] = sums[j];
    }));
    int wrong = 0;
    for (int i = 0; i < 256; ++i) {
      float sum = 0;
      for (int k = 0; k < 16; ++k) {
        sum = std::fma(left_value(a[i / 16 * 16 + k]), right_value(b[k * 16 + i % 16]), sum);
      }
      const Sum expected = static_cast<Sum>(sum) + before[i];
      wrong += c[i] != expected && !(std::isnan(expected) && std::isnan(c[i]));
    }
    REQUIRE(wrong == 0);
  }
}

}  // namespace

#define WMMA(types)                                                         \
  [] __device__(auto a, auto b, auto c) {                                   \
    return __builtin_amdgcn_wmma_f32_16x16x16_##types##_w32_gfx12(a, b, c); \
  }

TEST_CASE("floating-point WMMA has gfx12's layout, and honours every code", "[matrix]") {
  check_against_loop<std::uint8_t, float>(e4m3, e4m3, WMMA(fp8_fp8));
  check_against_loop<std::uint8_t, float>(e4m3, e5m2, WMMA(fp8_bf8));
  check_against_loop<std::uint8_t, float>(e5m2, e4m3, WMMA(bf8_fp8));
  check_against_loop<std::uint8_t, float>(e5m2, e5m2, WMMA(bf8_bf8));
  check_against_loop<std::uint16_t, float>(f16, f16, WMMA(f16));
  check_against_loop<std::uint16_t, float>(bf16, bf16, WMMA(bf16));
}

TEST_CASE("integer WMMA takes either sign for each operand", "[matrix]") {
  check_against_loop<std::uint8_t, int>(i8, u8, [] __device__(auto a, auto b, auto c) {
    return __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32_gfx12(true, a, false, b, c, false);
  });
  check_against_loop<std::uint8_t, int>(u8, i8, [] __device__(auto a, auto b, auto c) {
    return __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32_gfx12(false, a, true, b, c, false);
  });
  const auto sums = per_thread(32, [](int) {
    const Eight<char> ones = 1;
    const Eight<int> nearly_full = INT_MAX - 3;
    const hipemu::Vector<int, 2> nibbles = -1;
    return std::array<int, 3>{__builtin_amdgcn_wmma_i32_16x16x16_iu8_w32_gfx12(
                                  true, ones, true, ones, nearly_full, true)[0],
                              __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32_gfx12(
                                  true, ones, true, ones, nearly_full, false)[0],
                              __builtin_amdgcn_wmma_i32_16x16x32_iu4_w32_gfx12(
                                  true, nibbles, false, nibbles, Eight<int>(1), false)[0]};
  });
  CHECK(sums == std::vector(32, std::array{INT_MAX, INT_MIN + 12, 1 - 32 * 15}));
}

TEST_CASE("WMMA with 16-bit sums rounds them") {
  const auto sums = per_thread(32, [](int) {
    const Eight<_Float16> halves = 1, large = 2048;
    const Eight<short> ones = 0x3F80;
    return std::pair<float, int>(
        __builtin_amdgcn_wmma_f16_16x16x16_f16_w32_gfx12(halves, large, halves)[0],
        __builtin_amdgcn_wmma_bf16_16x16x16_bf16_w32_gfx12(ones, ones, ones)[7]);
  });
  CHECK(sums == std::vector(32, std::pair(32768.F, 0x4188)));
}

TEST_CASE("WMMA in a wave that is not whole fails, and says where") {
  const Managed<float> out(1);
  const std::string fault = try_kernel(1, 32, [out = out.get()] __device__ {
    if (threadIdx.x == 5) return;
    *out = WMMA(f16)(Eight<short>{}, Eight<short>{}, Eight<float>{})[0];
  });
  CHECK_THAT(fault, ContainsSubstring("matrix_test.hip:") && ContainsSubstring("all 32 lanes"));
}
