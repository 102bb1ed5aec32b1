// Each fault is reported at its line, which is marked "here", and correct idioms are not.
#include <fstream>

#include "tests/emulator/support.hpp"

namespace {

using hipemu::MemoryState;
constexpr int kSeeds = 6;

std::string source_line(const hipemu::Finding& finding) {
  std::ifstream file(finding.file);
  std::string text;
  for (unsigned line = 0; line < finding.line; ++line) std::getline(file, text);
  return text;
}

__attribute__((noinline)) hipemu::Finding check_found(const std::string& kind,
                                                      const std::string& words) {
  const std::vector<hipemu::Finding> findings = hipemu::take_findings();
  const auto found = std::find_if(findings.begin(), findings.end(),
                                  [&](const auto& finding) { return finding.kind == kind; });
  INFO(kind << " " << words
            << "; the first finding: " << (findings.empty() ? "" : findings[0].message));
  REQUIRE(found != findings.end());
  CHECK_THAT(found->message, ContainsSubstring(words));
  CHECK_THAT(source_line(*found), ContainsSubstring("// here"));
  return *found;
}

__attribute__((noinline)) void check_clean(const std::string& fault) {
  require_no_fault(fault);
  check_no_findings();
}

__attribute__((noinline)) void mark(void* memory, std::size_t bytes, MemoryState state,
                                    const char* label) {
  REQUIRE(hipemu::mark(memory, bytes, state, label, nullptr) == hipSuccess);
}

enum class SplitK { kOneFences, kAllFence, kReleaseAtomic, kNoFence, kNoBarrier, kFenceTooEarly };

__global__ void split_k(SplitK style, short* partials, unsigned* counter, int* out) {
  __shared__ bool is_last;
  if (style == SplitK::kFenceTooEarly) __threadfence();
  partials[threadIdx.x * gridDim.x + blockIdx.x] = 1;
  if (style == SplitK::kAllFence) __threadfence();
  if (style != SplitK::kNoBarrier) __syncthreads();
  if (threadIdx.x == 0) {
    if (style == SplitK::kOneFences || style == SplitK::kNoBarrier) __threadfence();
    const unsigned ticket =
        style == SplitK::kReleaseAtomic
            ? __hip_atomic_fetch_add(counter, 1, __ATOMIC_ACQ_REL, __HIP_MEMORY_SCOPE_AGENT)
            : atomicAdd(counter, 1);
    is_last = ticket == gridDim.x - 1;
    if (is_last) *counter = 0;
  }
  __syncthreads();
  if (!is_last) return;
  int sum = 0;
  for (unsigned i = 0; i < gridDim.x; ++i) sum += partials[threadIdx.x * gridDim.x + i];  // here
  out[threadIdx.x] = sum;
}

}  // namespace

TEST_CASE("a global access out of bounds is reported, even if its value is not used") {
  const Managed<int> memory(100), out(64);
  try_kernel(2, 64, [in = memory.get(), out = out.get()] {
    const unsigned index = blockIdx.x * 64 + threadIdx.x;
    const int value = in[index < 101 ? index : 0];  // here
    if (index < 64) out[index] = value;
  });
  const auto finding = check_found("out-of-bounds", "just past the end of an allocation of 400");
  CHECK(finding.block.x * 64 + finding.thread.x == 100);

  try_kernel(1, 1, [in = memory.get()] {
    *reinterpret_cast<int4*>(in + 97) = make_int4(1, 2, 3, 4);  // here
  });
  check_found("out-of-bounds", "a write of 4 bytes just past the end");
  try_kernel(1, 1, [in = memory.get()] {
    atomicAdd(in - 2, 1);  // here
  });
  check_found("out-of-bounds", "8 bytes before the start");

  const std::string fault = try_kernel(1, 1, [in = memory.get()] {
    in[std::int64_t{1} << 44] = 0;  // here
  });
  CHECK_THAT(fault, ContainsSubstring("outside every allocation"));
  check_found("out-of-bounds", "outside every allocation");
}

TEST_CASE("a load whose value is thrown away is still checked") {
  const Managed<int> memory(4), out(4);
  try_kernel(1, 5, [in = memory.get(), out = out.get()] {
    int value = in[threadIdx.x];  // here
    if (threadIdx.x >= 4) value = 0;
    atomicAdd(out, value);
  });
  check_found("out-of-bounds", "a read of 4 bytes");

  try_kernel(1, 1, [in = memory.get(), out = out.get()] {
    int prefetched = in[0];
    for (int step = 0; step < 4; ++step) {
      *out += prefetched;
      prefetched = in[step + 1];  // here
    }
  });
  check_found("out-of-bounds", "a read of 4 bytes");

  try_kernel(1, 5, [in = memory.get()] {
    [[maybe_unused]] const int unused = in[threadIdx.x];  // here
  });
  check_found("out-of-bounds", "a read of 4 bytes");

  try_kernel(1, 2, [in = memory.get()] {
    const int* row = in + 4 * threadIdx.x;
    [[maybe_unused]] const int4 unused = *reinterpret_cast<const int4*>(row);  // here
  });
  check_found("out-of-bounds", "just past the end");
}

TEST_CASE("marks make memory read-only or undefined") {
  const Managed<int> memory(64);
  mark(memory.get(), 128, MemoryState::kReadOnly, "a");
  mark(&memory[32], 128, MemoryState::kUndefined, "workspace");
  try_kernel(1, 1, [in = memory.get()] {
    in[3] = in[4] + 1;  // here
  });
  check_found("read-only", "at offset 12 of a");

  const auto copy_next = [in = &memory[32]] {
    in[threadIdx.x] = in[threadIdx.x + 8];  // here
  };
  REQUIRE(hipMemsetAsync(&memory[40], 0, 28) == hipSuccess);
  try_kernel(1, 8, copy_next);
  CHECK(check_found("uninitialized", "at offset 60 of workspace").thread.x == 7);
  check_clean(try_kernel(1, 1, [in = &memory[32]] { in[15] = in[0]; }));
  check_clean(try_kernel(1, 8, copy_next));
  mark(&memory[32], 128, MemoryState::kUndefined, "workspace");
  try_kernel(1, 8, copy_next);
  CHECK(check_found("uninitialized", "workspace").thread.x == 0);
}

TEST_CASE("LDS is checked for bounds and for what this block has written") {
  const Managed<int> out(64);
  try_kernel(1, 33, [] {
    __shared__ int first[32], second[32];
    first[threadIdx.x] = second[threadIdx.x % 32] = 0;  // here
  });
  CHECK(check_found("out-of-bounds", "past the end of the LDS array first").thread.x == 32);

  const auto dynamic = [] {
    extern __shared__ int words[];
    words[threadIdx.x] = 1;  // here
  };
  check_clean(try_kernel(1, 32, dynamic, 128));
  try_kernel(1, 32, dynamic, 124);
  check_found("out-of-bounds", "extern __shared__ (124 bytes)");

  try_kernel(4, 32, [out = out.get()] {
    __shared__ char bytes[128];
    for (int i = 0; i < (blockIdx.x == 2 ? 3 : 4); ++i) bytes[4 * threadIdx.x + i] = 1;
    atomicAdd(out, reinterpret_cast<int*>(bytes)[threadIdx.x]);  // here
  });
  CHECK(check_found("uninitialized", "the LDS array bytes").block.x == 2);
}

TEST_CASE("a missing barrier is a race in any order of waves") {
  const Managed<int> out(64);
  const auto exchange = [&](int mask, int barriers) {
    return try_kernel(1, 64, [=, out = out.get()] {
      __shared__ int cells[64];
      for (int round = 0; round < 2; ++round) {
        cells[threadIdx.x] = round;  // here
        if ((barriers & 1) != 0) __syncthreads();
        if ((barriers & 4) != 0) __builtin_amdgcn_wave_barrier();
        out[threadIdx.x] += cells[threadIdx.x ^ mask];  // here
        if ((barriers & 2) != 0) __syncthreads();
        if ((barriers & 4) != 0) out[threadIdx.x] += __shfl(round, 0);
      }
    });
  };
  for (int seed = 0; seed < kSeeds; ++seed) {
    hipemu::seed_schedule(seed);
    check_clean(exchange(32, 3));
    check_clean(exchange(1, 4));
    for (const int barriers : {1, 2, 4}) {
      exchange(32, barriers);
      check_found("lds-race", "no barrier orders them");
    }
    exchange(1, 2);
    check_found("lds-race", "of the same wave");
  }
}

TEST_CASE("harmless sharing of LDS is accepted") {
  struct Cells {
    int count, same, message, ready;
    short halves[128];
  };
  const Managed<int> out(128);
  check_clean(try_kernel(1, 128, [out = out.get()] {
    __shared__ Cells cells;
    if (threadIdx.x == 0) cells.count = cells.ready = 0;
    __syncthreads();
    atomicAdd(&cells.count, 1);
    cells.halves[threadIdx.x % 4 * 32 + threadIdx.x / 4] = 1;
    cells.same = 7;
    if (threadIdx.x == 99) {
      cells.message = 5;
      __threadfence_block();
      atomicExch(&cells.ready, 1);
    }
    if (threadIdx.x == 0) {
      while (atomicAdd(&cells.ready, 0) == 0) {
      }
      out[0] = cells.message + cells.same;
    }
  }));
  CHECK(out[0] == 12);
}

TEST_CASE("split-K needs a barrier, then a fence, then an atomic") {
  const Managed<short> partials(64 * 5);
  const Managed<unsigned> counter(1);
  const Managed<int> out(64);
  const auto run = [&](SplitK style) {
    hipLaunchKernelGGL(split_k, 5, 64, 0, nullptr, style, partials.get(), counter.get(), out.get());
    return finish();
  };
  for (int seed = 0; seed < kSeeds; ++seed) {
    hipemu::seed_schedule(seed);
    for (const SplitK style : {SplitK::kOneFences, SplitK::kAllFence, SplitK::kReleaseAtomic}) {
      mark(partials.get(), 640, MemoryState::kUndefined, "workspace");
      check_clean(run(style));
      CHECK(out.values() == std::vector(64, 5));
    }
    for (const SplitK style : {SplitK::kNoFence, SplitK::kNoBarrier, SplitK::kFenceTooEarly}) {
      run(style);
      check_found("global-race", "no fence and atomic order them");
    }
  }
}

TEST_CASE("order passes from block to block along a chain of flags") {
  const Managed<int> values(8), flags(8);
  check_clean(try_kernel(8, 1, [values = values.get(), flags = flags.get()] {
    const int self = blockIdx.x;
    while (self > 0 && __atomic_load_n(&flags[self - 1], __ATOMIC_ACQUIRE) == 0) {
    }
    if (self > 0) flags[self - 1] = 0;
    values[self] = (self > 0 ? values[0] + values[self - 1] : 1);
    __atomic_store_n(&flags[self], 1, __ATOMIC_RELEASE);
  }));
  CHECK(values[7] == 8);
}

TEST_CASE("blocks may add to one output, or store the same value, but not clear it meanwhile") {
  const Managed<float> out(2);
  for (int seed = 0; seed < kSeeds; ++seed) {
    hipemu::seed_schedule(seed);
    check_clean(try_kernel(4, 32, [out = out.get()] {
      atomicAdd(out, 1);
      out[1] = 3;
    }));
    try_kernel(4, 1, [out = out.get()] {
      if (blockIdx.x == 0) *out = 0;  // here
      atomicAdd(out, 1);              // here
    });
    check_found("global-race", "races with");
    try_kernel(2, 1, [out = out.get()] {
      *out = blockIdx.x;  // here
    });
    check_found("global-race", "races with a write");
  }
}

TEST_CASE("threads of a block may store different values to one place only in some order") {
  const Managed<int> out(1);
  for (const int other : {1, 32}) {
    try_kernel(1, 64, [out = out.get(), other] {
      const int thread = threadIdx.x;
      if (thread == 0 || thread == other) *out = thread;  // here
    });
    check_found("global-race", other == 1 ? "of the same wave" : "no barrier orders them");
    check_clean(try_kernel(1, 64, [out = out.get(), other] {
      const int thread = threadIdx.x;
      if (thread == 0) *out = -1;
      if (thread == 0) *out = -2;
      other == 1 ? __syncwarp() : __syncthreads();
      if (thread == other) *out = thread;
    }));
    CHECK(out[0] == other);
  }
}

TEST_CASE("threads may overlap in a part of their stores, if they agree there") {
  using Pair = int __attribute__((ext_vector_type(2), aligned(4)));
  const Managed<int> out(3);
  const auto store_pairs = [&](int blocks, int threads, int disagreement) {
    std::fill_n(out.get(), 3, -1);
    return try_kernel(blocks, threads, [out = out.get(), disagreement] {
      const int first = blockIdx.x + threadIdx.x;
      *reinterpret_cast<Pair*>(out + first) = {first, first + 1 + disagreement};  // here
    });
  };
  for (const int blocks : {1, 2}) {
    check_clean(store_pairs(blocks, 3 - blocks, 0));
    CHECK(out.values() == std::vector{0, 1, 2});
    store_pairs(blocks, 3 - blocks, 5);
    check_found("global-race", "races with a write");
  }
}

TEST_CASE("a reference to an element outside a local array fails the launch") {
  const Managed<float> out(1);
  const auto add_up = [&](int count) {
    return try_kernel(1, 1, [=, out = out.get()] {
      const float only[1] = {*out + 1};
      const auto add = [=](const float& value) { *out += value; };
      for (int i = 0; i < count; ++i) add(only[i]);
    });
  };
  check_clean(add_up(1));
  CHECK_THAT(add_up(2), ContainsSubstring("outside its array"));
}

TEST_CASE("an index outside a vector, a local array or a member fails the launch") {
  using Sums = float __attribute__((ext_vector_type(2)));
  struct Pair {
    float first, second;
  };
  struct Holder {
    float rows[2][2], after[2];
  };
  const Managed<float> out(1);
  const Managed<Holder> held(1);
  const auto add_up = [&](int elements, int words, int pairs, int members) {
    return try_kernel(1, 1, [=, out = out.get(), holder = held.get()] {
      const Sums sums = {1, 2};
      float rows[2][2] = {{10, 20}, {30, *out}};
      Pair copies[2];
      for (int i = 0; i < elements; ++i) *out += sums[i];
      for (int i = 0; i < words; ++i) *out += rows[0][i];
      for (int i = 0; i < pairs; ++i) copies[i] = Pair{100, 200};
      for (int i = 0; i < members; ++i) holder->rows[0][i] = 1000;
      const bool is_odd = words % 2 != 0;
      *out += sums[is_odd] + copies[1].first + holder->rows[1][1];
      reinterpret_cast<int*>(holder->rows)[words] = 0;  // A pointer may go anywhere in the struct.
    });
  };
  check_clean(add_up(2, 4, 2, 4));
  CHECK(out[0] == 1164);
  CHECK_THAT(add_up(3, 4, 2, 4), ContainsSubstring("outside its vector"));
  CHECK_THAT(add_up(2, 5, 2, 4), ContainsSubstring("outside its array"));
  CHECK_THAT(add_up(2, 4, 3, 4), ContainsSubstring("outside its array"));
  CHECK_THAT(add_up(2, 4, 2, 5), ContainsSubstring("outside its array"));
}

TEST_CASE("a deadlock is a finding too") {
  const Managed<int> flag(1);
  const std::string fault = try_kernel(2, 32, [flag = flag.get()] {
    while (atomicAdd(flag, 0) == 0) continue;  // here
  });
  CHECK_THAT(fault, ContainsSubstring("deadlock"));
  check_found("deadlock", "nothing can end the wait");
}

TEST_CASE("on RDNA, a store does not count towards the wait for a load") {
  const Managed<int> in(1), out(64);
  require_no_fault(try_kernel(1, 32, [in = in.get(), out = out.get()] __device__ {
    int value = 0;
    asm volatile("global_load_b32 %0, %1, off" : "=v"(value) : "v"(in));
    out[threadIdx.x] = 1;
    asm volatile("global_store_b32 %0, %1, off\n s_wait_loadcnt 1"
                 :
                 : "v"(out + threadIdx.x), "v"(1));
    out[32 + threadIdx.x] = value;
  }));
  const auto findings = hipemu::take_findings();
  REQUIRE(findings.size() == 1);
  CHECK(findings[0].kind == std::string("missing-wait"));
}
