// The syntax of production kernels.
#include <hip/hip_bf16.h>
#include <hip/hip_bfloat16.h>
#include <hip/hip_fp8.h>

#include <memory>

#include "tests/emulator/support.hpp"

#define LAUNCH_TILE(rows, ...) tiles::store<rows, (rows > 2)><<<1, 1, 0, stream>>>(__VA_ARGS__)

namespace {

namespace tiles {
template <int kRows, bool kGuarded, class Value>
__global__ void store(Value* out) {
  *out = kRows + (kGuarded ? 100 : 0);
}
}  // namespace tiles

struct Extent {
  int rows, columns;
};

__global__ void typed(int* out, const int* bias, Extent extent, int factor = 10) {
  *out = (bias != nullptr ? *bias : 0) + extent.rows * extent.columns * factor;
}

__global__ void overloaded(int* out, int) { *out = 1; }
__global__ void overloaded(int* out, float) { *out = 2; }

__launch_bounds__(64, 2) __global__ void bounded() {}

[[maybe_unused]] __host__ int side() { return 1; }
[[maybe_unused]] __device__ int side() { return 2; }

__managed__ int managed = 5;
__constant__ int table[2];
__device__ int total;
__shared__ int common_to_all[32];

struct Tile {
  __device__ Tile() {}
  int cells[32];
};

template <class Value, int kCount>
__global__ void many_arrays(int* out) {
  alignas(256) __shared__ Value first[kCount][2], second;
  static __shared__ std::array<int, (kCount > 1 ? 32 : 1)> third __attribute__((aligned(16)));
  __shared__ union {
    int whole[32];
    char bytes[128];
  } fourth;
  __attribute__((shared)) Tile fifth;
  extern __shared__ __align__(16) unsigned char bytes[];
  HIP_DYNAMIC_SHARED(int, words)
  const int lane = threadIdx.x;
  first[lane][1] = third[lane] = fourth.whole[lane] = fifth.cells[lane] = lane;
  common_to_all[lane] = words[lane] = lane;
  if (lane == 0) second = 1000;
  __syncthreads();
  const int other = 31 - lane;
  out[lane] = first[other][1] + second + third[other] + fourth.bytes[4 * other] +
              fifth.cells[other] + common_to_all[other] + bytes[4 * other] +
              reinterpret_cast<std::uintptr_t>(first) % 256;
}

}  // namespace

TEST_CASE("launches take templates, overloads, pointers and default arguments") {
  const Managed<int> out(9);
  hipemu::take_launches();
  const auto stream = (hipStream_t)std::uintptr_t{0};
  const dim3 gridDim(1), blockDim(1);
  LAUNCH_TILE(2, &out[0]);
  if (out.get() != nullptr) LAUNCH_TILE(4, &out[1]);
  typed<<<gridDim, blockDim>>>(&out[2], NULL, {2, 3}, 1.0);
  ::typed<<<dim3(4 >> 2), 1 << 0>>>(&out[3], &out[0], Extent{2, 3});
  overloaded<<<1, 1>>>(&out[4], 1.F);
  void (*const kernels[])(int*, int) = {overloaded};
  kernels[0]<<<1, 1>>>(&out[5], 1.F);
  hipLaunchKernelGGL(HIP_KERNEL_NAME(tiles::store<7, false>), 1, 1, 0, 0, &out[6]);
  hipLaunchKernelGGL((tiles::store<8, false, int>), dim3(1, 1), 1, 0, 0, &out[7]);
  int* last = &out[8];
  void* arguments[] = {&last};
  CHECK(hipLaunchKernel(tiles::store<9, false, int>, 1, 1, arguments) == hipSuccess);
  require_no_fault(finish());
  CHECK(out.values() == std::vector{2, 104, 6, 62, 2, 1, 7, 8, 9});
  const auto names = hipemu::take_launches();
  REQUIRE(names.size() == 8);
  CHECK(names[1] == "tiles::store<4, true, int>");
  CHECK(names[2] == "typed");
}

TEST_CASE("__shared__ takes every form of declaration") {
  const Managed<int> out(32);
  many_arrays<short, 32><<<1, 32, 128>>>(out.get());
  require_no_fault(finish());
  CHECK(out.values() == tabulate(32, [](int lane) { return 1000 + 6 * (31 - lane); }));
}

TEST_CASE("LDS is poisoned for each block") {
  const Managed<int> seen(4);
  require_no_fault(try_kernel(4, 1, [seen = seen.get()] {
    __shared__ int cell;
    seen[blockIdx.x] = cell;
    cell = 0;
  }));
  CHECK(seen.values() == std::vector(4, -1));
}

TEST_CASE("the host reaches __constant__ and __device__ variables") {
  const int values[] = {3, 4};
  int result = 0;
  REQUIRE(hipMemcpyToSymbol(HIP_SYMBOL(table), values, sizeof(values)) == hipSuccess);
  run_body<<<1, 2>>>([] { atomicAdd(&total, table[threadIdx.x]); });
  REQUIRE(hipMemcpyFromSymbol(&result, HIP_SYMBOL(total), sizeof(result)) == hipSuccess);
  CHECK(result == 7);
}

TEST_CASE("both sides reach a __managed__ variable, and each has its own overloads") {
  const auto held = std::make_shared<int>(side());
  managed += *held;
  require_no_fault(try_kernel(1, 1, [] { managed *= side(); }));
  CHECK(managed == 12);
}

TEST_CASE("a multiply-add is fused, unless the source forbids it") {
  const auto results = per_thread(1, [one = 1 + 0x1p-12F](int) {
    const float fused = one * one - 1;
    {
#pragma clang fp contract(off)
      return std::make_pair(fused, one * one - 1);
    }
  });
  CHECK(results[0] == std::pair(0x1p-11F + 0x1p-24F, 0x1p-11F));
}

TEST_CASE("vector types have HIP's layout, and need no alignment") {
  static_assert(sizeof(uint4) == 16 && alignof(uint4) == 16 && sizeof(float3) == 12);
  static_assert(sizeof(__half2) == 4 && sizeof(__hip_fp8x4_e4m3) == 4);
  static_assert(std::is_trivial_v<uint4> && std::is_trivial_v<__half2>);
  using Floats = float __attribute__((ext_vector_type(4)));
  const Managed<int> memory(14);
  require_no_fault(try_kernel(1, 1, [out = memory.get()] {
    uint4* first = reinterpret_cast<uint4*>(out + 1);
    *first = make_uint4(1, 2, 3, 4) * 2 + uint4{};
    __syncthreads();
    Floats* floats = reinterpret_cast<Floats*>(first);
    floats[1] = *(__attribute__((address_space(1))) Floats*)floats;
    __builtin_nontemporal_store(__builtin_nontemporal_load(floats + 1), floats + 2);
  }));
  CHECK(memory.values() == std::vector{0, 2, 4, 6, 8, 2, 4, 6, 8, 2, 4, 6, 8, 0});
}

TEST_CASE("narrow types round at every step, and convert as in HIP") {
  const auto rounded = per_thread(1, [tie = 256.0F](int) {
    const __bf16 large = tie, one = 1;
    const _Float16 larger = tie * 8, half_one = 1;
    return std::pair<float, float>(static_cast<__bf16>(large + one) + one,
                                   larger + half_one + half_one);
  });
  CHECK(rounded[0] == std::pair(256.0F, 2048.0F));

  __half value;
  value = 1.5F;
  value += __float2half(2) * __half(0.25);
  const _Float16 native = value;
  CHECK(static_cast<int>(value) + static_cast<float>(native) == 4);
  CHECK(__half_raw(value).x == 0x4000);
  CHECK(float(__half(__bf16(3))) + float(__hip_bfloat16(value)) == 5);
  CHECK(hip_bfloat16(259.F).data == 0x4382);
  CHECK(hip_bfloat16(259.F, hip_bfloat16::truncate).data == 0x4381);
  CHECK(__hip_fp8_e4m3(1000.F).__x == 0x7E);
  CHECK(__hip_fp8_e4m3_fnuz(-0.F).__x == 0);
  CHECK(__hip_fp8_e4m3_fnuz(1.F).__x == 0x40);
  CHECK(per_thread(1, [](int) {
          return __builtin_amdgcn_cvt_pk_fp8_f32(464, 465, 0x1234, true);
        })[0] == 0x7F7E1234);

  const Managed<__half2> sums(1, __floats2half2_rn(0, 0));
  require_no_fault(
      try_kernel(4, 8, [sums = sums.get()] { unsafeAtomicAdd(sums, __floats2half2_rn(1, 2)); }));
  CHECK(__high2float(sums[0]) == 64);
}

TEST_CASE("what the emulator cannot do fails the launch with its line") {
  const Managed<int> out(1);
  const auto here = [](int line) { return "language_test.cu:" + std::to_string(line) + ": "; };
  const auto failure = [&](auto body) {
    return try_kernel(2, 64, [=, to = out.get()] __device__ { body(*to); });
  };

  std::string fault = failure([] __device__(int& to) { asm("v_sad_u8 %0, %0, 1, 2" : "+v"(to)); });
  CHECK_THAT(fault, ContainsSubstring(here(__LINE__ - 1)) && ContainsSubstring("(v_sad_u8)"));
  fault = failure([] __device__(int& to) { to = __builtin_amdgcn_s_getreg(1); });
  CHECK_THAT(fault, ContainsSubstring(here(__LINE__ - 1)) && ContainsSubstring("s.getreg"));
  fault = failure([] __device__(int&) { assert(threadIdx.x != 37); });
  CHECK_THAT(fault,
             ContainsSubstring(here(__LINE__ - 2)) && ContainsSubstring("thread (37, 0, 0)"));
  CHECK_THAT(failure([] __device__(int&) { __builtin_trap(); }), ContainsSubstring("trapped"));
  require_no_fault(failure([] __device__(int& to) { asm volatile("; keep %0" : "+v"(to)); }));

  bounded<<<1, 96>>>();
  CHECK_THAT(finish(), ContainsSubstring("exceeds __launch_bounds__(64)"));
}
