// Waves that diverge, barriers, and the builtins that cross lanes.
#include "tests/emulator/support.hpp"

namespace {

__device__ __attribute__((noinline)) unsigned active_lanes() { return __ballot(1); }

using Ints2 = int __attribute__((vector_size(8)));
using Shorts8 = short __attribute__((vector_size(16)));

// It cannot be inlined.
__device__ unsigned count_down(int levels) {
  return levels == 0 ? 0 : count_down(levels - 1) + __popc(active_lanes());
}

}  // namespace

TEST_CASE("diverged lanes vote apart, and together again afterwards") {
  const auto masks = per_thread(64, [](int thread) {
    unsigned inside = 0;
    if (thread % 4 == 0) {
      inside = active_lanes();
    } else if (thread % 4 == 1) {
      inside = active_lanes() + 1;
    }
    return std::make_pair(inside, active_lanes());
  });
  CHECK(masks == tabulate(64, [](int thread) {
          constexpr unsigned kInside[] = {0x11111111, 0x22222223, 0, 0};
          return std::pair(kInside[thread % 4], ~0U);
        }));
}

TEST_CASE("lanes that leave a loop early wait for the rest") {
  const auto counts = per_thread(32, [](int lane) {
    int total = 0;
    for (int i = 0; i < lane; ++i) total += __popcll(__activemask());
    return total * 100 + __popcll(__activemask());
  });
  CHECK(counts ==
        tabulate(32, [](int lane) { return (31 * lane - lane * (lane - 1) / 2) * 100 + 32U; }));
}

TEST_CASE("the code after a strided loop comes after its last, partial round") {
  const Managed<int> size(1, 45), sink(32);
  const auto masks = per_thread(32, [size = size.get(), sink = sink.get()](int lane) {
    unsigned after = ~0U;
    for (int round = 0; round < *size / 20; ++round) {
      for (int i = lane; i < *size; i += 32) sink[lane] += __shfl_xor(i, 1);
      after &= __activemask();
    }
    for (int i = lane; i < *size; i += 32) sink[lane] += __popcll(__activemask());
    return after & __activemask();
  });
  CHECK(masks == std::vector(32, 0xFFFFFFFFULL));
}

TEST_CASE("lanes that skip the end of a loop's body do not run ahead") {
  const auto counts = per_thread(32, [](int lane) {
    int total = 0;
    int round = 0;
    while (round < __builtin_amdgcn_readfirstlane(5)) {
      total += __popcll(__activemask());
      ++round;
      if (lane < round) total += 1000 * __popcll(__activemask());
    }
    return total;
  });
  CHECK(counts == tabulate(32, [](int lane) {
          int total = 5 * 32;
          for (int round = lane + 1; round <= 5; round += 1) total += 1000 * round;
          return total;
        }));
}

TEST_CASE("lanes rejoin after a short circuit, and after a recursive call") {
  const auto counts = per_thread(32, [](int lane) {
    int votes = 0, value = lane;
    for (const int step : {1, 2, 3, 4}) {
      votes += __popcll(__ballot(1));
      value += (lane & 1) != 0 && __shfl(value, step) != 0;
    }
    const unsigned below = lane < 8 ? count_down(1) : count_down(lane < 12 ? 2 : 1) + 100;
    return std::array<unsigned, 3>{static_cast<unsigned>(votes), below, active_lanes()};
  });
  CHECK(counts == tabulate(32, [](int lane) {
          return std::array<unsigned, 3>{128, lane < 8 ? 8U : lane < 12 ? 128U : 124U, ~0U};
        }));
}

TEST_CASE("a shuffle reads zero from a lane that has returned or does not exist") {
  const auto read =
      per_thread(40, [](int thread) { return thread % 8 == 3 ? -1 : __shfl_down(thread, 1); });
  CHECK(read == tabulate(40, [](int thread) {
          if (thread % 8 == 2 || thread == 39) return 0;
          return thread % 8 == 3 ? -1 : std::min(thread + 1, thread | 31);
        }));
  CHECK(per_thread(32, [](int lane) {
          return lane < 7 ? 7 : __builtin_amdgcn_readfirstlane(lane);
        }) == std::vector(32, 7));
}

TEST_CASE("a wave's lanes see each other's stores after any wave-wide operation") {
  const auto read = per_thread(64, [](int thread) {
    __shared__ int cells[64];
    int value = thread;
    const auto rotate = [&](auto meet) {
      cells[thread] = value;
      meet();
      value = cells[(thread & 32) | ((thread + 1) & 31)];
      meet();
    };
    rotate([] { __builtin_amdgcn_wave_barrier(); });
    rotate([] { __builtin_amdgcn_sched_barrier(0); });
    rotate([] { __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront"); });
    rotate([] __device__ { asm volatile("" ::: "memory"); });
    rotate([] __device__ { asm volatile("s_waitcnt lgkmcnt(0)"); });
    return value;
  });
  CHECK(read == tabulate(64, [](int thread) { return (thread & 32) | ((thread + 5) & 31); }));
}

TEST_CASE("a wave passes data through LDS in lockstep") {
  const Managed<int> rounds(1, 3);
  const auto sums = per_thread(32, [rounds = rounds.get()](int lane) {
    __shared__ int cells[32];
    int value = lane;
    for (int round = 0; round < *rounds; ++round) {
      cells[lane] = value;
      value = cells[(lane + 1) % 32];
    }
    if (lane == 31) cells[0] = 100;
    for (int round = 0; round < *rounds; ++round) {
      if (lane % 2 == 0) value += cells[0] - 100;
    }
    volatile int* partial = cells;
    partial[lane] = value;
    for (int step = 16; step > 0 && lane < step; step /= 2)
      partial[lane] = partial[lane] + partial[lane + step];
    return std::make_pair(value, int{partial[0]});
  });
  CHECK(sums == tabulate(32, [](int lane) { return std::pair((lane + 3) % 32, 31 * 16); }));
}

TEST_CASE("barriers count the waves that are left, and may be split") {
  const auto read = per_thread(160, [](int thread) {
    __shared__ int cells[160];
    if (thread >= 100) return -1;
    cells[thread] = thread;
    __syncthreads();
    const int first = cells[99 - thread];
    __builtin_amdgcn_s_barrier_signal(-1);
    __builtin_amdgcn_s_barrier_wait(-1);
    cells[thread] = first;
    asm volatile("s_wait_dscnt 0\n\ts_barrier_signal -1\n\ts_barrier_wait -1" ::: "memory");
    return cells[(thread + 50) % 100];
  });
  CHECK(read ==
        tabulate(160, [](int thread) { return thread >= 100 ? -1 : 99 - (thread + 50) % 100; }));
}

TEST_CASE("data-parallel primitives move values as AMD's ISA says") {
  const auto moved = per_thread(32, [](int lane) {
    return std::array<int, 8>{
        __builtin_amdgcn_update_dpp(-1, lane, 0x112, 0xF, 0xF, false),  // row_shr:2
        __builtin_amdgcn_update_dpp(-1, lane, 0x161, 0x2, 0xF, true),   // row_xmask:1, second row
        __builtin_amdgcn_mov_dpp(lane, 0x1B, 0xF, 0xF, true),           // quad_perm:[3,2,1,0]
        __builtin_amdgcn_ds_swizzle(lane, 0x401F),                      // swap the halves
        static_cast<int>(
            __builtin_amdgcn_permlanex16(0, lane, 0x76543210, 0xFEDCBA98, false, false)),
        __builtin_amdgcn_ds_bpermute(4 * (lane + 3), lane),
        __builtin_amdgcn_ds_permute(4 * (lane + 3), lane),
        __builtin_amdgcn_readlane(lane * 2, 9)};
  });
  CHECK(moved == tabulate(32, [](int lane) {
          return std::array<int, 8>{lane % 16 < 2 ? -1 : lane - 2,
                                    lane < 16 ? -1 : lane ^ 1,
                                    lane ^ 3,
                                    lane ^ 16,
                                    lane ^ 16,
                                    (lane + 3) % 32,
                                    (lane + 29) % 32,
                                    18};
        }));
}

TEST_CASE("perm's selectors above 7 give signs and constants") {
  const auto words = per_thread(2, [](int lane) {
    return lane == 0 ? __builtin_amdgcn_perm(0x80007F00, 0x00008000, 0x0B0A0908)
                     : __builtin_amdgcn_perm(0x77665544, 0x33221100, 0x0C0DFF05);
  });
  CHECK(words == std::vector<unsigned>{0xFF0000FF, 0x00FFFF55});
}

TEST_CASE("a transposing load turns rows of k into WMMA's B operand") {
  const Managed<std::uint8_t> bytes(256);
  const Managed<short> words(256);
  for (int i = 0; i < 256; ++i) words[i] = bytes[i] = i;
  const auto wrong = per_thread(32, [bytes = bytes.get(), words = words.get()](int lane) {
    const auto narrow = __builtin_bit_cast(
        std::array<std::uint8_t, 8>,
        __builtin_amdgcn_global_load_tr_b64_v2i32((__attribute__((
            address_space(1))) Ints2*)(bytes + (lane / 8 * 4 + lane % 4) * 16 + lane / 4 % 2 * 8)));
    const auto wide = __builtin_amdgcn_global_load_tr_b128_v8i16((__attribute__((
        address_space(1))) Shorts8*)(words + (lane / 16 * 8 + lane % 8) * 16 + lane / 8 % 2 * 8));
    int count = 0;
    for (int j = 0; j < 8; ++j) {
      const int expected = (lane / 16 * 8 + j) * 16 + lane % 16;
      count += narrow[j] != expected || wide[j] != expected;
    }
    return count;
  });
  CHECK(wrong == std::vector(32, 0));
}

TEST_CASE("two bits of a descriptor choose its range check") {
  const Managed<unsigned> memory(8, 7);
  const auto words = per_thread(4, [memory = memory.get()](int lane) {
    const auto buffer = __builtin_amdgcn_make_buffer_rsrc(memory, 0, 8, 0x1004000 | lane << 28);
    return __builtin_amdgcn_raw_buffer_load_b32(buffer, 0, 0, 0) +
           __builtin_amdgcn_raw_buffer_load_b32(buffer, 16, 0, 0);
  });
  CHECK(words == std::vector<unsigned>{0, 14, 14, 7});
}

TEST_CASE("a buffer access out of range reads zero and writes nothing") {
  const Managed<unsigned> memory(8, 7);
  const auto sums = per_thread(3, [memory = memory.get()](int lane) {
    const auto buffer = __builtin_amdgcn_make_buffer_rsrc(memory, 0, 24, 0x31004000);
    const auto words = __builtin_amdgcn_raw_buffer_load_b128(buffer, 16 * lane, 0, 0);
    __syncthreads();
    __builtin_amdgcn_raw_buffer_store_b32(1, buffer, 20 + 4 * lane, 0, 0);
    return words[0] + words[1] + words[2] + words[3];
  });
  CHECK(sums == std::vector<unsigned>{28, 14, 0});
  CHECK(memory.values() == std::vector<unsigned>{7, 7, 7, 7, 7, 1, 7, 7});
}
