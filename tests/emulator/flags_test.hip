// What the sanitizer makes of volatile flags, and of unwritten memory.
#include <set>

#include "tests/emulator/support.hpp"

namespace flags {

using Kinds = std::set<std::string>;

/// The kinds of finding that `launch` gives. They must be the same for every order of blocks.
template <class Launch>
Kinds kinds_found(Launch launch) {
  std::set<Kinds> answers;
  for (int seed = 0; seed < 6; ++seed) {
    hipemu::seed_schedule(seed);
    launch();
    require_no_fault(finish());
    Kinds kinds;
    for (const hipemu::Finding& finding : hipemu::take_findings()) kinds.insert(finding.kind);
    answers.insert(kinds);
  }
  REQUIRE(answers.size() == 1);
  return *answers.begin();
}

enum class Fence { kByAll, kByOne, kNone, kTooEarly, kOfBlock };
enum class Side { kVolatile, kAtomic };

template <class Flag>
__device__ __attribute__((noinline)) Flag peek(const Flag* flag) {
  return *static_cast<const volatile Flag*>(flag);
}

// Block 0 hands values to block 1, which lowers the flag again.
template <Side kWriter, Side kReader, class Flag, class Data>
__global__ void hand_over(Fence fence, Flag* flag, Data* values, int* out) {
  if (blockIdx.x == 0) {
    if (fence == Fence::kTooEarly) __threadfence();
    values[threadIdx.x] = 1;
    if (fence == Fence::kByAll) __threadfence();
    if (fence == Fence::kOfBlock) __threadfence_block();
    __syncthreads();
    if (threadIdx.x != 0) return;
    if (fence == Fence::kByOne) __threadfence();
    if constexpr (kWriter == Side::kVolatile) {
      *static_cast<volatile Flag*>(flag) = 1;
    } else {
      atomicExch(flag, 1);
    }
    return;
  }
  if (threadIdx.x == 0) {
    if constexpr (kReader == Side::kVolatile) {
      for (int tries = 0; !peek(flag); ++tries) *out = tries;
    } else {
      while (atomicAdd(flag, 0) == 0) continue;
    }
    *flag = 0;
  }
  __syncthreads();
  out[threadIdx.x] = values[threadIdx.x];
}

template <Side kWriter, Side kReader, class Flag, class Data = int>
Kinds handing_over(Fence fence) {
  const Managed<Flag> flag(1);
  const Managed<int> values(64), out(64);
  return kinds_found([&] {
    hipLaunchKernelGGL((hand_over<kWriter, kReader, Flag, Data>), 2, 64, 0, nullptr, fence,
                       flag.get(), values.get(), out.get());
  });
}

TEST_CASE("a volatile flag orders blocks only after the writer's fence") {
  constexpr Side kVolatile = Side::kVolatile, kAtomic = Side::kAtomic;
  const Fence fence =
      GENERATE(Fence::kByAll, Fence::kByOne, Fence::kNone, Fence::kTooEarly, Fence::kOfBlock);
  const Kinds expected = fence <= Fence::kByOne ? Kinds{} : Kinds{"global-race"};
  CHECK(handing_over<kVolatile, kVolatile, unsigned>(fence) == expected);
  CHECK(handing_over<kVolatile, kVolatile, bool>(fence) == expected);
  CHECK(handing_over<kVolatile, kVolatile, std::uint64_t>(fence) == expected);
  CHECK(handing_over<kVolatile, kAtomic, unsigned>(fence) == expected);
  CHECK(handing_over<kAtomic, kVolatile, unsigned>(fence) == expected);
}

TEST_CASE("volatile data needs the fence too") {
  constexpr Side kVolatile = Side::kVolatile;
  CHECK(handing_over<kVolatile, kVolatile, int, volatile int>(Fence::kByAll).empty());
  CHECK(handing_over<kVolatile, kVolatile, int, volatile int>(Fence::kNone) ==
        Kinds{"global-race"});
}

__global__ void volatile_ticket(volatile int* counter) {
  __threadfence();
  *counter = *counter + 1;
}

TEST_CASE("a volatile counter is no atomic one") {
  const Managed<int> counter(1);
  CHECK(kinds_found([&] {
          hipLaunchKernelGGL(volatile_ticket, 4, 1, 0, nullptr, counter.get());
        }) == Kinds{"global-race"});
}

__global__ void between_waves(bool fences, int* out) {
  __shared__ int message;
  __shared__ volatile int ready;
  if (threadIdx.x == 0) ready = 0;
  __syncthreads();
  if (threadIdx.x == 32) {
    message = 5;
    if (fences) __threadfence_block();
    ready = 1;
  }
  if (threadIdx.x != 0) return;
  while (ready == 0) continue;
  *out = message;
}

TEST_CASE("a volatile flag in LDS orders waves only after the writer's fence") {
  const Managed<int> out(1);
  CHECK(kinds_found([&] {
          hipLaunchKernelGGL(between_waves, 1, 64, 0, nullptr, true, out.get());
        }).empty());
  CHECK(kinds_found([&] {
          hipLaunchKernelGGL(between_waves, 1, 64, 0, nullptr, false, out.get());
        }) == Kinds{"lds-race"});
}

TEST_CASE(
    "a read of unwritten memory gets the unwritten byte of now, in an allocation of any age") {
  short* pool = nullptr;
  REQUIRE(hipMalloc(&pool, std::size_t{1} << 30) == hipSuccess);
  require_no_fault(try_kernel(1, 1, [pool] { *reinterpret_cast<char*>(pool) = 1; }));
  for (const unsigned char byte : {0x22, 0xFF}) {
    hipemu::set_unwritten_byte(byte);
    CHECK(per_thread(1, [pool](int) { return *pool; })[0] == static_cast<short>(byte << 8 | 1));
    CHECK(hipemu::take_findings().size() == 1);
  }
  CHECK(hipFree(pool) == hipSuccess);
}

// A finding is kept for each chain of calls that leads to it. Here there are 64.
template <int kCount>
__device__ int sum_of(const volatile int* values) {
  if constexpr (kCount == 1) {
    return *values;
  } else {
    const int first_half = sum_of<kCount / 2>(values);
    return first_half + sum_of<kCount / 2>(values + kCount / 2);
  }
}

__global__ void read_all_then_race(const volatile int* unwritten, int* out) {
  *out = sum_of<64>(unwritten) + blockIdx.x;
}

TEST_CASE("reads of unwritten memory do not crowd out a race, which comes first") {
  int* unwritten = nullptr;
  REQUIRE(hipMalloc(&unwritten, 64 * sizeof(int)) == hipSuccess);
  const Managed<int> out(1);
  hipLaunchKernelGGL(read_all_then_race, 2, 1, 0, nullptr, unwritten, out.get());
  require_no_fault(finish());
  const std::vector<hipemu::Finding> findings = hipemu::take_findings();
  REQUIRE(findings.size() > 32);
  CHECK(findings[0].kind == "global-race");
  CHECK(hipFree(unwritten) == hipSuccess);
}

TEST_CASE("each replay of a graph is checked") {
  const OwnStream stream;
  const Managed<int> counter(1);
  hipGraph_t graph = nullptr;
  hipGraphExec_t executable = nullptr;
  REQUIRE(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal) == hipSuccess);
  hipLaunchKernelGGL(volatile_ticket, 4, 1, 0, stream, counter.get());
  REQUIRE(hipStreamEndCapture(stream, &graph) == hipSuccess);
  REQUIRE(hipGraphInstantiateWithFlags(&executable, graph, 0) == hipSuccess);
  CHECK(kinds_found([&] { hipGraphLaunch(executable, stream); }) == Kinds{"global-race"});
}

}  // namespace flags
