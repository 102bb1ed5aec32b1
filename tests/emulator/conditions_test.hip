// What a harness can vary: sparse memory, overlapping streams, unwritten bytes and compute units.
// This file runs with the sanitizer and without it.
#include "tests/emulator/support.hpp"

namespace conditions {

constexpr std::size_t kGiB = std::size_t{1} << 30;

// Two mapped pages, 5 GiB apart.
struct Sparse {
  Sparse() {
    REQUIRE(hipemu::reserve(reinterpret_cast<void**>(&first), 8 * kGiB) == hipSuccess);
    second = first + 5 * kGiB;
    for (char* start : {first, second}) REQUIRE(hipemu::map(start, page) == hipSuccess);
  }
  ~Sparse() { CHECK(hipemu::unreserve(first) == hipSuccess); }

  const std::size_t page = hipemu::page_bytes();
  char *first = nullptr, *second = nullptr;
};

TEST_CASE_METHOD(Sparse, "kernels, fills and copies work on the mapped parts of sparse memory") {
  REQUIRE(hipemu::mark(first, 6 * kGiB, hipemu::MemoryState::kUndefined, "c", nullptr) ==
          hipSuccess);
  REQUIRE(hipMemset2DAsync(first, 5 * kGiB, 7, 2, 2) == hipSuccess);
  require_no_fault(
      try_kernel(2, 1, [rows = first] { rows[blockIdx.x * 5 * kGiB + 1] += blockIdx.x + 1; }));
  REQUIRE(hipemu::map(first, 2 * page) == hipSuccess);
  std::vector<char> host(6);
  REQUIRE(hipMemcpy2D(host.data(), 3, first, 5 * kGiB, 3, 2, hipMemcpyDefault) == hipSuccess);
  CHECK(host == std::vector<char>{7, 8, -1, 7, 9, -1});
  check_no_findings();

  CHECK(hipMemset(second, 0, page + 1) == hipErrorInvalidValue);
  CHECK(hipMemset2D(first, kGiB, 0, 1, 6) == hipErrorInvalidValue);
  CHECK(hipemu::map(first + 1, page) == hipErrorInvalidValue);
  CHECK(hipemu::map(first + 8 * kGiB - page, 2 * page) == hipErrorInvalidValue);
  CHECK(finish() == "hipErrorInvalidValue");
}

TEST_CASE_METHOD(Sparse, "an access to an unmapped page fails the launch, and the next one runs") {
  const Managed<char> out(1);
  std::string fault = try_kernel(8, 64, [in = second + page, out = out.get()] {
    if (blockIdx.x == 5 && threadIdx.x == 33) *out = *in;
  });
  CHECK_THAT(fault, ContainsSubstring("conditions_test.hip:" + std::to_string(__LINE__ - 2)) &&
                        ContainsSubstring("unmapped page, just past mapped memory (run_body") &&
                        ContainsSubstring("block (5, 0, 0), thread (33, 0, 0)"));

  REQUIRE(hipemu::mark(first, 8 * kGiB, hipemu::MemoryState::kDefined, "c", nullptr) == hipSuccess);
  fault = try_kernel(8, 1, [sum = reinterpret_cast<int*>(second) - 1] { atomicAdd(sum, 1); });
  CHECK_THAT(fault, ContainsSubstring("4 bytes before mapped memory"));
  require_no_fault(try_kernel(8, 1, [sum = reinterpret_cast<int*>(second)] { atomicAdd(sum, 1); }));
  CHECK(*reinterpret_cast<int*>(second) == 7);
  hipemu::take_findings();
}

struct Interleaved {
  Interleaved() { hipemu::interleave_streams(true); }
  ~Interleaved() { hipemu::interleave_streams(false); }

  const OwnStream streams[2];
};

// The last block to arrive adds up what all have left in `partials`.
__global__ void sum_blocks(int value, int* partials, unsigned* counter, int* out) {
  partials[blockIdx.x] = value;
  __threadfence();
  if (atomicInc(counter, gridDim.x - 1) != gridDim.x - 1) return;
  for (unsigned block = 0; block < gridDim.x; ++block) *out += partials[block];
}

TEST_CASE_METHOD(Interleaved, "interleaved kernels spoil each other only through what they share") {
  const auto sums = [&](bool shares_counter) {
    const Managed<int> partials(16), out(2);
    const Managed<unsigned> counters(2);
    for (int call = 0; call < 2; ++call) {
      hipLaunchKernelGGL(sum_blocks, 8, 1, 0, streams[call], call + 1, &partials[8 * call],
                         &counters[shares_counter ? 0 : call], &out[call]);
    }
    require_no_fault(finish());
    return out.values();
  };
  CHECK(sums(false) == std::vector{8, 16});
  check_no_findings();
  CHECK(sums(true) != std::vector{8, 16});
  hipemu::take_findings();
  hipemu::interleave_streams(false);
  CHECK(sums(true) == std::vector{8, 16});
  check_no_findings();
}

TEST_CASE_METHOD(Interleaved, "interleaved calls overlap however much host work comes first") {
  const Managed<char> scratch(1), out(2);
  for (int call = 0; call < 2; ++call) {
    for (int i = 0; i < 10 * call; ++i) hipemu::enqueue(streams[call], [] {});
    hipMemsetAsync(scratch.get(), call + 1, 1, streams[call]);
    hipMemcpyAsync(&out[call], scratch.get(), 1, hipMemcpyDeviceToDevice, streams[call]);
  }
  require_no_fault(finish());
  CHECK(out[0] == out[1]);
}

// Each block waits for its neighbour at `step`.
__global__ void count_along(int* counts, int step) {
  const unsigned other = blockIdx.x + step;
  int count = 0;
  while (other < gridDim.x && (count = atomicAdd(&counts[other], 0)) == 0) {
  }
  atomicExch(&counts[blockIdx.x], count + 1);
}

TEST_CASE_METHOD(Interleaved, "interleaved blocks may wait for others of their kernel") {
  for (int seed = 0; seed < 6; ++seed) {
    hipemu::seed_schedule(seed);
    const Managed<int> up(40), down(40);
    hipLaunchKernelGGL(count_along, 40, 1, 0, streams[0], up.get(), -1);
    hipLaunchKernelGGL(count_along, 40, 1, 0, streams[1], down.get(), 1);
    require_no_fault(finish());
    CHECK(up[39] == 40);
    CHECK(down[0] == 40);
    check_no_findings();
  }
}

TEST_CASE("the unwritten byte fills LDS and new memory") {
  hipemu::set_unwritten_byte(0x11);
  int* fresh = nullptr;
  REQUIRE(hipMalloc(&fresh, sizeof(int)) == hipSuccess);
  const auto seen = per_thread(2, [fresh](int thread) {
    __shared__ volatile int cell;
    if (thread == 0) return *fresh;
    return +cell;
  });
  hipemu::set_unwritten_byte(0xFF);
  CHECK(seen == std::vector(2, 0x11111111));
  CHECK(hipemu::take_findings().size() == (hipemu::sanitized() ? 2 : 0));
  CHECK(hipFree(fresh) == hipSuccess);
}

__global__ void meet_all(unsigned* arrived) {
  atomicAdd(arrived, 1);
  while (atomicAdd(arrived, 0) < gridDim.x) {
  }
}

TEST_CASE_METHOD(Interleaved, "all the blocks that the device claims to hold are resident",
                 "[compute-units]") {
  hipemu::interleave_streams(GENERATE(false, true));
  const char* wanted = std::getenv("HIPEMU_COMPUTE_UNITS");
  const std::uint64_t queries = hipemu::compute_unit_queries();
  hipDeviceProp_t properties;
  int units = 0, blocks = 0;
  REQUIRE(hipDeviceGetAttribute(&units, hipDeviceAttributeWarpSize, 0) == hipSuccess);
  REQUIRE(hipGetDeviceProperties(&properties, 0) == hipSuccess);
  REQUIRE(hipDeviceGetAttribute(&units, hipDeviceAttributeMultiprocessorCount, 0) == hipSuccess);
  REQUIRE(hipOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, meet_all, 1, 0) == hipSuccess);
  CHECK(hipemu::compute_unit_queries() == queries + 3);
  CHECK(units == (wanted != nullptr ? std::atoi(wanted) : 32));
  CHECK(properties.multiProcessorCount == units);

  const Managed<unsigned> arrived(1);
  hipLaunchKernelGGL(meet_all, units * blocks, 1, 0, nullptr, arrived.get());
  require_no_fault(finish());
}

}  // namespace conditions
