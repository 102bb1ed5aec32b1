// What kernels for Instinct GPUs use: waves of 64, assembly, buffers, and loads that need a wait.
// It runs on gfx942 under the sanitizer.
#include <hip/hip_bf16.h>

#include "tests/emulator/support.hpp"

namespace cdna {

using Ints4 = int __attribute__((ext_vector_type(4)));
using Halves2 = _Float16 __attribute__((ext_vector_type(2)));
using LdsWord = __attribute__((address_space(3))) unsigned;

// As Composable Kernel names them.
__device__ Ints4 buffer_load(Ints4 buffer, int offset, int scalar_offset,
                             int policy) __asm("llvm.amdgcn.raw.buffer.load.v4i32");
__device__ Halves2 buffer_add(Halves2 value, Ints4 buffer, int offset, int scalar_offset,
                              int policy) __asm("llvm.amdgcn.raw.buffer.atomic.fadd.v2f16");

__device__ Ints4 descriptor(const void* base, int bytes) {
  const auto address = reinterpret_cast<std::uintptr_t>(base);
  return {static_cast<int>(address), static_cast<int>(address >> 32), bytes, 0x20000};
}

__device__ unsigned lds_offset(const void* address) {
  return reinterpret_cast<std::uintptr_t>(address);
}

std::string kinds_found(const std::string& fault) {
  require_no_fault(fault);
  std::string kinds;
  for (const hipemu::Finding& finding : hipemu::take_findings()) {
    if (kinds.find(finding.kind) == std::string::npos) kinds += finding.kind;
  }
  return kinds;
}

TEST_CASE("a wave has 64 lanes, and the host pass sees no GPU's macros") {
  hipDeviceProp_t properties;
  REQUIRE(hipGetDeviceProperties(&properties, 0) == hipSuccess);
  CHECK(properties.warpSize == 64);
  CHECK(std::string(properties.gcnArchName) == "gfx942");
  const auto target = [](int) {
#ifdef __gfx942__
    return 942;
#else
    return 0;
#endif
  };
  CHECK(target(0) == 0);
  CHECK(per_thread(1, target)[0] == 942);
  CHECK(per_thread(128, [](int thread) {
          return __popcll(__ballot(thread % 2)) + __shfl_xor(thread, 32);
        }) == tabulate(128, [](int thread) { return 32U + (thread ^ 32); }));
}

TEST_CASE("assembly with DPP sums a wave") {
  const auto sums = per_thread(64, [] __device__(int lane) {
    auto sum = static_cast<float>(lane);
#define ADD(control)                                             \
  asm("s_nop 0\n\tv_add_f32 %0, %2, %3 " control " bound_ctrl:0" \
      : "=v"(sum)                                                \
      : "0"(sum), "v"(sum), "v"(sum))
    ADD("row_shr:8");
    ADD("row_shr:4");
    ADD("row_shr:2");
    ADD("wave_shr:1");
    ADD("row_bcast:15");
    ADD("row_bcast:31");
    return sum;
  });
  CHECK(sums[63] == 63 * 32);
}

TEST_CASE("assembly computes, compares and selects") {
  const auto results = per_thread(64, [] __device__(int lane) {
    float value = lane == 3 ? NAN : 257.0F + static_cast<float>(lane), dot = 1;
    unsigned long long is_nan = 0;
    unsigned rounded = 0;
    asm("v_cmp_u_f32 %0, %2, %2 \n v_bfe_u32 %1, %2, 16, 1 \n v_add3_u32 %1, %2, %1, %3 \n"
        "v_cndmask_b32 %2, %1, %4, %0 \n v_lshrrev_b32 %2, 16, %2"
        : "=s"(is_nan), "+v"(rounded), "+v"(value)
        : "v"(0x7FFF), "v"(0x7FFF0000));
    asm("v_dot2c_f32_f16 %0, %1, %2" : "+v"(dot) : "v"(Halves2{2, 3}), "v"(Halves2{4, 5}));
    asm("v_fma_f32 %0, -%0, 2.0, abs(%1)" : "+v"(dot) : "v"(-50.0F));
    return std::array<unsigned long long, 3>{__float_as_uint(value), is_nan,
                                             static_cast<unsigned long long>(dot)};
  });
  CHECK(results == tabulate(64, [](int lane) {
          const unsigned code =
              lane == 3 ? 0x7FFF : __bfloat16_as_ushort(__float2bfloat16(257.0F + lane));
          return std::array<unsigned long long, 3>{code, 8, 2};
        }));
}

TEST_CASE("assembly that the emulator cannot follow fails by name") {
  const auto failure = [](auto body) { return try_kernel(1, 64, [=] __device__ { body(1); }); };
  CHECK_THAT(
      failure([] __device__(int x) {
        asm volatile("v_pk_add_f16 %0, %0, %0 op_sel:[1,0]" : "+v"(x));
      }),
      ContainsSubstring("cdna_test.hip:") && ContainsSubstring("(v_pk_add_f16): it has op_sel"));
  CHECK_THAT(failure([] __device__(int x) { asm volatile("v_mov_b32 %0, v7"
                                                         : "=v"(x)); }),
             ContainsSubstring("reads v7"));
  CHECK_THAT(failure([] __device__(int) { asm volatile("s_mov_b64 exec, 1"); }),
             ContainsSubstring("restore it"));
}

TEST_CASE("buffers check each word, and exec masks a load off") {
  const Managed<int> memory(256, 7);
  const Managed<Halves2> sum(2, Halves2{0, 0});
  const auto results = per_thread(64, [in = memory.get(), sum = sum.get()] __device__(int lane) {
    const Ints4 words = buffer_load(descriptor(in, 24), 16 * lane, 0, 0);
    int masked = -1;
    const auto exec = __builtin_amdgcn_read_exec();
    asm volatile(
        "v_cmpx_le_u32 exec, 1, %4\n buffer_load_dword %0, %1, %2, 0 offen offset:%3\n s_mov_b64 "
        "exec %5"
        : "+v"(masked)
        : "v"(4 * lane), "s"(descriptor(in, 1024)), "n"(8), "v"(lane % 2), "s"(exec)
        : "memory");
    asm volatile("s_waitcnt vmcnt(0)" ::: "memory");
    buffer_add(Halves2{1, 2}, descriptor(sum, 4), lane % 2 * 4, 0, 0);
    return words[0] + words[1] + words[2] + words[3] + 100 * masked;
  });
  CHECK(results == tabulate(64, [](int lane) {
          return (lane == 0 ? 28 : lane == 1 ? 14 : 0) + (lane % 2 == 1 ? 700 : -100);
        }));
  CHECK((sum[0][0] == 32 && sum[0][1] == 64 && sum[1][0] == 0));
  check_no_findings();
}

TEST_CASE("a pointer into LDS has 32 bits") {
  struct Holder {
    LdsWord* pointer;
    int after;
  };
  const auto read = per_thread(64, [] __device__(int lane) {
    __shared__ unsigned cells[64];
    cells[lane] = lane;
    __syncthreads();
    Holder holders[2] = {{(LdsWord*)cells, 1},
                         {(LdsWord*)std::uintptr_t{lds_offset(&cells[10])}, 2}};
    return holders[lane % 2].pointer[1] + 100 * holders[lane % 2].after;
  });
  CHECK(read == tabulate(64, [](int lane) { return lane % 2 == 0 ? 101U : 211U; }));
}

TEST_CASE("a bare barrier does not publish a store to LDS") {
  const Managed<int> out(128);
  const auto exchange = [&](auto wait) {
    return kinds_found(try_kernel(1, 128, [=, out = out.get()] __device__ {
      __shared__ int cells[128];
      cells[threadIdx.x] = 1;
      wait();
      __builtin_amdgcn_s_barrier();
      out[threadIdx.x] = cells[127 - threadIdx.x];
    }));
  };
  CHECK(exchange([] __device__ {}) == "missing-wait");
  CHECK(exchange([] __device__ { asm volatile("s_waitcnt vmcnt(0)"); }) == "missing-wait");
  CHECK(exchange([] __device__ { __builtin_amdgcn_s_waitcnt(0x0F70); }) == "missing-wait");
  CHECK(exchange([] __device__ { asm volatile("s_waitcnt lgkmcnt(0)"); }).empty());
  CHECK(exchange([] __device__ { __builtin_amdgcn_s_waitcnt(0xC07F); }).empty());
  CHECK(exchange([] __device__ { __threadfence_block(); }).empty());
}

// Loads a word, then another in assembly, and then perhaps one that the compiler knows of.
template <int kUnfinished, bool kPlainLoad>
__global__ void use_first_load(const int* in, int* out) {
  int first = 0, second = 0;
  asm volatile("global_load_dword %0, %1, off" : "=v"(first) : "v"(in));
  asm volatile("global_load_dword %0, %1, %2 offset:4" : "=v"(second) : "v"(0), "s"(in));
  const int third = kPlainLoad ? in[threadIdx.x] : 0;
  asm volatile("s_waitcnt vmcnt(%1)" : "+v"(first) : "n"(kUnfinished));
  out[threadIdx.x] = first + third;
  asm volatile("s_waitcnt vmcnt(0)" : "+v"(second));
}

TEST_CASE("a load in assembly arrives at the wait that covers it") {
  const Managed<int> in(64, 3), out(64);
  const auto run = [&](auto kernel) {
    kernel<<<1, 64>>>(in.get(), out.get());
    return kinds_found(finish());
  };
  CHECK(run(use_first_load<1, false>).empty());
  CHECK(out[63] == 3);
  CHECK(run(use_first_load<2, false>) == "missing-wait");
  CHECK(run(use_first_load<2, true>).empty());
  CHECK(run(use_first_load<3, true>) == "missing-wait");
}

TEST_CASE("a value that is carried round a loop needs its wait too") {
  const Managed<int> out(64);
  for (const bool waits : {false, true}) {
    const std::string fault = try_kernel(1, 64, [waits, out = out.get()] __device__ {
      __shared__ int cells[64];
      asm volatile("ds_write_b32 %0, %1" : : "v"(lds_offset(&cells[threadIdx.x])), "v"(5));
      int next = 0;
      for (int round = 0; round < 3; ++round) {
        if (waits) asm volatile("s_waitcnt lgkmcnt(0)");
        out[threadIdx.x] += next;
        asm volatile("ds_read_b32 %0, %1 offset:4*2" : "=v"(next) : "v"(lds_offset(cells)));
      }
    });
    CHECK(kinds_found(fault) == (waits ? "" : "missing-wait"));
  }
  CHECK(out.values() == std::vector(64, 20));
}

TEST_CASE("a load to LDS needs a wait before the barrier") {
  const Managed<unsigned> in(128), out(128);
  for (unsigned i = 0; i < 128; ++i) in[i] = i;
  const auto stage = [&](bool in_assembly, bool waits, unsigned mask) {
    return kinds_found(try_kernel(1, 128, [=, in = in.get(), out = out.get()] __device__ {
      __shared__ unsigned cells[128];
      unsigned* first = &cells[threadIdx.x / 64 * 64];
      if (in_assembly) {
        asm volatile("s_mov_b32 m0, %0\n buffer_load_dword %1, %2, 0 offen lds"
                     :
                     : "s"(lds_offset(first)), "v"(4 * threadIdx.x), "s"(descriptor(in, 512)));
      } else {
        __builtin_amdgcn_global_load_lds(in + threadIdx.x, (LdsWord*)first, 4, 0, 0);
      }
      if (waits) asm volatile("s_waitcnt vmcnt(0)");
      __builtin_amdgcn_s_barrier();
      out[threadIdx.x] = cells[threadIdx.x ^ mask];
    }));
  };
  for (const bool in_assembly : {false, true}) {
    CHECK(stage(in_assembly, true, 64).empty());
    CHECK(out.values() == tabulate(128, [](unsigned thread) { return thread ^ 64; }));
    CHECK(stage(in_assembly, false, 64) == "missing-wait");
    CHECK(stage(in_assembly, false, 1) == "missing-wait");
    CHECK(out.values() == tabulate(128, [](unsigned thread) { return thread ^ 1; }));
  }
}

TEST_CASE("__syncthreads() waits for what the compiler sees, and not for assembly") {
  const Managed<unsigned> in(128), out(128);
  const auto stage = [&](auto fill) {
    return kinds_found(try_kernel(1, 128, [=, in = in.get(), out = out.get()] __device__ {
      __shared__ unsigned cells[128];
      const unsigned own = fill(in, cells, &cells[threadIdx.x / 64 * 64]);
      __syncthreads();
      out[threadIdx.x] = cells[threadIdx.x ^ 64] + own;
    }));
  };
  CHECK(stage([] __device__(unsigned* from, unsigned*, unsigned* first) {
          __builtin_amdgcn_global_load_lds(from + threadIdx.x, (LdsWord*)first, 4, 0, 0);
          return 0;
        }).empty());
  CHECK(stage([] __device__(unsigned* from, unsigned*, unsigned* first) {
          asm volatile("s_mov_b32 m0, %0\n global_load_lds_dword %1, off"
                       :
                       : "s"(lds_offset(first)), "v"(from));
          return 0;
        }) == "missing-wait");
  CHECK(stage([] __device__(unsigned*, unsigned* cells, unsigned*) {
          asm volatile("ds_write_b32 %0, %1" : : "v"(lds_offset(&cells[threadIdx.x])), "v"(1));
          return 0;
        }) == "missing-wait");
  CHECK(stage([] __device__(unsigned* from, unsigned* cells, unsigned*) {
          cells[threadIdx.x] = 1;
          unsigned value = 0;
          asm volatile("global_load_dword %0, %1, off" : "=v"(value) : "v"(from));
          return value;
        }) == "missing-wait");
}

TEST_CASE("each part of a packed value has its own wait") {
  const Managed<unsigned> in(2, 0x35), out(64);
  const auto take = [&](auto use) {
    return kinds_found(try_kernel(1, 64, [=, in = in.get(), out = out.get()] __device__ {
      unsigned early = 0, late = 0;
      asm volatile("global_load_dword %0, %1, off" : "=v"(early) : "v"(in));
      asm volatile("global_load_dword %0, %1, off offset:4" : "=v"(late) : "v"(in));
      Ints4 vector = 0;
      std::uint64_t pair = 0;
      if (in != out) {  // The optimizer cannot see through this.
        vector = {static_cast<int>(late), 0, static_cast<int>(early), 0};
        pair = std::uint64_t{early} << 32 | late;
      }
      asm volatile("s_waitcnt vmcnt(1)");
      out[threadIdx.x] = use(vector, pair);
    }));
  };
  CHECK(take([] __device__(Ints4 vector, std::uint64_t) { return vector[2]; }).empty());
  CHECK(take([] __device__(Ints4, std::uint64_t pair) { return pair >> 32 >> 4 & 15; }).empty());
  CHECK(out[0] == 3);
  CHECK(take([] __device__(Ints4 vector, std::uint64_t) { return vector[0]; }) == "missing-wait");
  CHECK(take([] __device__(Ints4, std::uint64_t pair) { return pair & 15; }) == "missing-wait");
}

TEST_CASE("assembly moves pairs through LDS, and its atomics can return") {
  const Managed<int> counters(2, 50);
  const auto results = per_thread(64, [counters = counters.get()] __device__(int lane) {
    __shared__ int cells[128];
    hipemu::Vector<int, 2> pair;
    asm volatile(
        "ds_write2st64_b32 %1, %2, %3 offset1:1\n ds_read2_b32 %0, %4 offset0:65 offset1:2\n "
        "s_waitcnt lgkmcnt(0)"
        : "=v"(pair)
        : "v"(lds_offset(&cells[lane])), "v"(lane), "v"(100 + lane), "v"(lds_offset(cells)));
    int first = 1, second = 0;
    asm volatile(
        "buffer_atomic_add %0, off, %2, 0 sc0\n global_atomic_add %1, %3, %4, off sc0\n s_waitcnt "
        "vmcnt(0)"
        : "+v"(first), "=v"(second)
        : "s"(descriptor(counters, 4)), "v"(counters + 1), "v"(2));
    return std::array<int, 4>{pair[0], pair[1], first, second};
  });
  CHECK(results ==
        tabulate(64, [](int lane) { return std::array{101, 2, 50 + lane, 50 + 2 * lane}; }));
  check_no_findings();
}

TEST_CASE("a descriptor needs a format, and may swizzle the cache but not the addresses") {
  const Managed<int> memory(4, 7);
  const auto load = [&](int stride, int flags) {
    return try_kernel(1, 1, [=, memory = memory.get()] __device__ {
      Ints4 buffer = descriptor(memory, 16);
      buffer[1] |= stride << 16;
      buffer[3] = flags;
      memory[0] = buffer_load(buffer, 0, 0, 0)[3] + 1;
    });
  };
  CHECK(load(0x4040, 0x20000).empty());
  CHECK(memory[0] == 8);
  CHECK_THAT(load(0x40, 0x20000), ContainsSubstring("raw buffers only"));
  CHECK_THAT(load(0, 0), ContainsSubstring("no data format"));
}

TEST_CASE("offsets in LDS start at 0, and may be negative on the way") {
  const Managed<int> count(1, 4);
  const auto sums = per_thread(64, [count = count.get()] __device__(int lane) {
    __shared__ unsigned cells[64];
    cells[lane] = lane;
    __syncthreads();
    unsigned sum = ((LdsWord*)std::uintptr_t{lds_offset(cells) - 4 * *count})[4 + lane];
    auto* next = (LdsWord*)std::uintptr_t{0};
    for (int i = 0; i < *count; ++i, next += 2) sum += *next;
    return sum;
  });
  CHECK(sums == tabulate(64, [](unsigned lane) { return lane + 12; }));
}

TEST_CASE("a conversion to a byte wraps, and a division by zero fails at its line") {
  const Managed<float> value(1, 200);
  CHECK(per_thread(1, [value = value.get()](int) {
          return std::array<int, 3>{static_cast<signed char>(*value),
                                    static_cast<unsigned char>(-*value),
                                    static_cast<int>(*value * 1e9F)};
        })[0] == std::array{-56, 56, INT_MAX});
  const Managed<int> number(1, 0);
  CHECK_THAT(try_kernel(1, 1, [number = number.get()] __device__ { *number = 7 / *number; }),
             ContainsSubstring("cdna_test.hip:") && ContainsSubstring("divided by zero"));
}

TEST_CASE("loops over small arrays do not make inlined code explode") {
  // As in Composable Kernel, each level passes an array of indices through the level below, twice.
  const auto level = [] __device__(auto self, auto depth, std::array<int, 8> indices) {
    std::array<int, 8> next;
    for (int i = 0; i < 8; ++i) next[i] = indices[7 - i];
    if constexpr (depth > 0) {
      const std::integral_constant<int, depth - 1> below;
      return self(self, below, self(self, below, next));
    } else {
      return next;
    }
  };
  const auto first = per_thread(1, [=] __device__(int) {
    return level(level, std::integral_constant<int, 16>{}, {1, 2, 3, 4, 5, 6, 7, 8})[0];
  });
  CHECK(first[0] == 8);
}

}  // namespace cdna
