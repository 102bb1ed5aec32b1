// The kernel behind every bundled configuration, and its launcher.
#pragma once

#include <gemmgate/kernel.hpp>

#include "kernels/gemm/epilogue.hpp"
#include "kernels/gemm/mainloop.hpp"
#include "kernels/gemm/split_k.hpp"

namespace gemmgate::kernels {

/// All that one block does.
template <class Tiling, class Format>
GEMMGATE_DEVICE void run_tile(const Problem& problem, const Work& work) {
  extern __shared__ Chunk dynamic_lds[];
  auto* const lds = reinterpret_cast<uint8_t*>(dynamic_lds);

  const Epilogue<Tiling, Format> epilogue(problem, work);

  typename Tiling::Accumulators sums = {};
  Mainloop<Tiling, Format>(problem, work).run(lds, sums);

  if constexpr (Tiling::kSplitsK) {
    if (problem.options.splits > 1 && !SplitK<Tiling>::combine(problem, work, lds, sums)) return;
  }
  epilogue.run(*reinterpret_cast<typename Epilogue<Tiling, Format>::Lds*>(lds), sums);
}

template <class Tiling, class Format>
__global__ void __launch_bounds__(Tiling::kThreads, Tiling::kBlocksPerUnit)
    gemm(const Problem problem) {
  run_tile<Tiling, Format>(problem, Tiling::find_work(problem));
}

template <class Tiling, class Format>
constexpr int lds_bytes() {
  constexpr int kBytes =
      larger(Mainloop<Tiling, Format>::kLdsBytes, sizeof(typename Epilogue<Tiling, Format>::Lds));
  static_assert(kBytes <= kMostLdsBytes);
  return kBytes;
}

/// Declines sizes whose row lengths in bytes, or whose count of blocks, could pass 31 bits.
inline void check_limits(const Call& call, int64_t blocks) {
  if (call.m > (1 << 30) || call.n > (1 << 28) || call.k > (1 << 27) || blocks > INT32_MAX) {
    Call::decline("the bundled kernels take M up to 2^30, N up to 2^28 and K up to 2^27");
  }
}

inline Problem make_problem(const Call& call, const Options& options) {
  return {static_cast<int>(call.m),
          static_cast<int>(call.n),
          static_cast<int>(call.k),
          call.lda,
          call.ldc,
          call.ldw,
          call.a,
          call.a_scale,
          call.w,
          call.w_scale,
          call.w_zero ? call.w_zero : call.w_ref,
          call.c,
          call.workspace,
          call.counters,
          options,
          call.bias};
}

template <template <class> class Format, class Config>
void launch_gemm(const Call& call, Options options) {
  using Tiles = Tiling<Config>;
  using Weights = Format<Tiles>;
  constexpr int kLdsBytes = lds_bytes<Tiles, Weights>();

  if (call.m == 0) return;  // An empty grid is an error.

  // No split is left without a slab.
  const int64_t slabs = ceil_div(call.k, Config::kDepth);
  if (slabs < options.splits) options.splits = static_cast<int>(slabs);
  const int64_t blocks =
      ceil_div(call.m, Config::kRows) * ceil_div(call.n, Config::kColumns) * options.splits;
  check_limits(call, blocks);

  allow_lds(gemm<Tiles, Weights>, kLdsBytes);
  hipLaunchKernelGGL((gemm<Tiles, Weights>), dim3(static_cast<unsigned>(blocks)),
                     dim3(Tiles::kThreads), kLdsBytes, call.stream, make_problem(call, options));
}

}  // namespace gemmgate::kernels
