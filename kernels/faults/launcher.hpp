// The host's side of the faulty kernels: which kernel runs, and what is kept between calls.
#pragma once

#include <gemmgate/kernel.hpp>
#include <map>
#include <stdexcept>
#include <utility>

#include "kernels/faults/kernel.hpp"

namespace gemmgate::faults {

inline void check(hipError_t status) {
  if (status != hipSuccess) throw std::runtime_error(hipGetErrorString(status));
}

/// kThreads as the GPU's code has it.
inline dim3 block_size() {
  static const int lanes = [] {
    int size = 0;
    check(hipDeviceGetAttribute(&size, hipDeviceAttributeWarpSize, 0));
    return size;
  }();
  return dim3(kWaves * lanes);
}

inline int64_t count_tiles(int64_t m, int64_t n) {
  return kernels::ceil_div(m, kRows) * kernels::ceil_div(n, kColumns);
}

inline std::size_t partials_bytes(int64_t m, int64_t n, int64_t /*k*/) {
  return sizeof(float) * count_tiles(m, n) * kSplits * kTileOutputs;
}

/// Device memory that one variant keeps from call to call, as a library's pool does.
template <int kVariant>
void* pooled(std::size_t bytes) {
  static void* memory = nullptr;
  static std::size_t size = 0;
  if (bytes > size) {
    check(hipFree(std::exchange(memory, nullptr)));
    size = 0;
    check(hipMalloc(&memory, 2 * bytes));
    size = 2 * bytes;
  }
  return memory;
}

/// 0 for a shape that was not tuned. The last row's 22 slabs do not divide by 3.
inline int tuned_splits(int n, int k) {
  constexpr int kTable[][3] = {{96, 1280, 2}, {352, 768, 4}, {160, 1408, 3}};
  for (const auto& row : kTable) {
    if (n == row[0] && k == row[1]) return row[2];
  }
  return 0;
}

/// A fault in dispatch lies on one path. All other shapes get the control's kernel.
template <int kVariant>
bool is_on_planted_path(const Arguments& args) {
  if (PLANTED("dispatch/aligned-fast-path")) return args.k % 256 == 0;
  if (PLANTED("dispatch/needs-larger-multiple")) return args.m <= 8 && args.k >= 2048;
  return !PLANTED("dispatch/tuned-entry") || tuned_splits(args.n, args.k) > 0;
}

template <int kVariant>
Arguments arguments_of(const Call& call) {
  constexpr bool kInNibbles = kBaseOf<kVariant> == Base::kInt4 || kBaseOf<kVariant> == Base::kMxfp4;
  const int64_t dense_ldw = kInNibbles ? call.k / 2 : call.k;
  Arguments args{static_cast<int>(call.m),
                 static_cast<int>(call.n),
                 static_cast<int>(call.k),
                 kSplitsK<kVariant> ? kSplits : 1,
                 call.lda,
                 call.ldc,
                 call.ldw != 0 ? call.ldw : dense_ldw,
                 call.a,
                 call.a_scale,
                 call.w,
                 call.w_scale,
                 call.w_ref,
                 call.c,
                 call.workspace,
                 call.counters.as<void>(),
                 /*compute_units=*/1};
  if ((PLANTED("tails/one-small-m") || PLANTED("state/pooled-output")) && args.m == 13) args.m = 12;
  if (PLANTED("order/batch-variant") && args.m > kRows) args.splits = 2;
  if (PLANTED("process/crash") && args.m == 3) args.c = nullptr;
  if (PLANTED("memory/base-rounded-down")) args.w -= call.w.address() % 16;
  if (PLANTED("dispatch/tuned-entry") || PLANTED("control/atomic-split-k")) {
    if (const int splits = tuned_splits(args.n, args.k)) args.splits = splits;
  }
  if (kDealsTiles<kVariant>) {
    check(hipDeviceGetAttribute(&args.compute_units, hipDeviceAttributeMultiprocessorCount, 0));
  }
  args.last_ticket = args.splits - 1;
  return args;
}

/// Replaces what the caller gave with what an earlier call left.
template <int kVariant>
void use_kept_state(const Call& call, Arguments& args, int64_t& blocks) {
  if constexpr (PLANTED("state/plan-without-m")) {
    static std::map<std::pair<int, int>, int64_t> plans;
    blocks = plans.try_emplace({args.n, args.k}, blocks).first->second;
  } else if constexpr (PLANTED("state/weights-by-address")) {
    static std::pair<const uint8_t*, std::size_t> copied;
    const std::pair<const uint8_t*, std::size_t> wanted{args.w, args.n * args.ldw};
    void* const copy = pooled<kVariant>(wanted.second);
    if (std::exchange(copied, wanted) != wanted) {
      check(hipMemcpyAsync(copy, args.w, wanted.second, hipMemcpyDeviceToDevice, call.stream));
    }
    args.w = static_cast<const uint8_t*>(copy);
  } else if constexpr (PLANTED("state/epoch-on-host")) {
    static int64_t counted_tiles = 0;
    static unsigned launches = 0;
    args.counters = pooled<kVariant>(blocks * sizeof(TileCounters));
    if (std::exchange(counted_tiles, blocks) != blocks) {
      check(hipMemsetAsync(args.counters, 0, blocks * sizeof(TileCounters), call.stream));
      launches = 0;
    }
    args.last_ticket += args.splits * launches++;
  } else if constexpr (PLANTED("state/shared-scratch")) {
    args.partials = static_cast<float*>(pooled<kVariant>(call.workspace_bytes));
  } else if constexpr (PLANTED("state/pooled-output")) {
    args.c = static_cast<uint16_t*>(pooled<kVariant>(sizeof(uint16_t) * call.m * call.n));
  }
}

template <int kVariant>
void launch(const Call& call) {
  if (call.m == 0 && !PLANTED("dispatch/empty-grid")) return;
  Arguments args = arguments_of<kVariant>(call);
  int64_t blocks =
      kernels::ceil_div(count_tiles(call.m, call.n), args.compute_units) * args.compute_units;
  use_kept_state<kVariant>(call, args, blocks);
  const hipStream_t stream = PLANTED("order/wrong-stream") ? nullptr : call.stream;

  if (kBaseOf<kVariant> == Base::kAtomicSplitK && !PLANTED("split-k/clear-races-with-adds")) {
    check(hipMemsetAsync(args.partials, 0, partials_bytes(call.m, call.n, call.k),
                         PLANTED("order/clear-on-null-stream") ? nullptr : stream));
  }
  const dim3 grid(static_cast<unsigned>(blocks), args.splits);
  if (is_on_planted_path<kVariant>(args)) {
    hipLaunchKernelGGL(planted_gemm<kVariant>, grid, block_size(), sizeof(Lds), stream, args);
  } else {
    constexpr int kControl = index_of(kSplitsK<kVariant> ? "control/split-k" : "control/e4m3");
    hipLaunchKernelGGL(planted_gemm<kControl>, grid, block_size(), sizeof(Lds), stream, args);
  }
  if (PLANTED("state/pooled-output")) {
    check(hipMemcpyAsync(call.c, args.c, sizeof(uint16_t) * call.m * call.n,
                         hipMemcpyDeviceToDevice, stream));
  }
}

}  // namespace gemmgate::faults
