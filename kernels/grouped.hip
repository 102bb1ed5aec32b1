// Grouped GEMMs for mixtures of experts. Each block finds its expert's segment of the rows, and is
// then a block of the dense kernel on that segment. Only the device knows the segments, so the grid
// has a block for as many tiles as any routing needs.
#include "kernels/configs.hpp"
#include "kernels/formats/block_fp8.hpp"
#include "kernels/formats/plain.hpp"
#include "kernels/gemm/registration.hpp"

namespace gemmgate::kernels {
namespace {

struct Segments {
  const int* ends;
  int experts;
  int alignment;  ///< Each starts at the first multiple of this after the one before.
  // From one row of a, or from one expert, to the next.
  int64_t a_scales, w_bytes, w_scale_bytes;
};

template <class Tiling, class Format>
__global__ void __launch_bounds__(Tiling::kThreads, Tiling::kBlocksPerUnit)
    grouped_gemm(Problem problem, const Segments segments) {
  // Count off row tiles, expert by expert.
  const int tiles_across = ceil_div(problem.n, Tiling::kColumns);
  int tile = static_cast<int>(blockIdx.x) / tiles_across, expert = 0, start = 0;
  GEMMGATE_ROLLED
  for (; expert < segments.experts; ++expert) {
    const int end = segments.ends[expert];
    problem.m = end - start;
    if (tile < ceil_div(problem.m, Tiling::kRows)) break;
    tile -= ceil_div(problem.m, Tiling::kRows);
    start = ceil_div(end, segments.alignment) * segments.alignment;
  }
  if (expert == segments.experts) return;

  problem.a += start * problem.lda;
  problem.a_scale += start * segments.a_scales;
  problem.c += start * problem.ldc;
  problem.w += expert * segments.w_bytes;
  problem.w_scale += expert * segments.w_scale_bytes;
  const int column = static_cast<int>(blockIdx.x) % tiles_across * Tiling::kColumns;
  run_tile<Tiling, Format>(
      problem, {0, 0, tile * Tiling::kRows, column, 0, ceil_div(problem.k, Tiling::kDepth)});
}

/// `block` is the k and the columns that share a scale, or 0 for a scale in each row.
template <template <class> class Format, class Config>
void launch_grouped(const Call& call, int block, int alignment) {
  using Tiles = Tiling<Config>;
  using Weights = Format<Tiles>;
  if (call.m == 0) return;

  const int64_t tiles_down = call.m / Config::kRows + std::min(call.experts, call.m);
  const int64_t blocks = tiles_down * ceil_div(call.n, Config::kColumns);
  check_limits(call, blocks);
  const int64_t groups = block > 0 ? ceil_div(call.k, block) : 1;
  const int64_t w_scales = groups * (block > 0 ? ceil_div(call.n, block) : call.n);
  const Segments segments{call.group_ends, static_cast<int>(call.experts),   alignment, groups,
                          call.n * call.k, w_scales * int64_t{sizeof(float)}};

  constexpr int kLdsBytes = lds_bytes<Tiles, Weights>();
  allow_lds(grouped_gemm<Tiles, Weights>, kLdsBytes);
  hipLaunchKernelGGL((grouped_gemm<Tiles, Weights>), dim3(static_cast<unsigned>(blocks)),
                     dim3(Tiles::kThreads), kLdsBytes, call.stream, make_problem(call, {}),
                     segments);
}

template <template <class> class Format, class Config>
void add_grouped(Family family, int block, const std::string& layout, int alignment) {
  family.weight_stride = 0;
  declare(family, "grouped/" + layout, {},
          [=](const Call& call) { launch_grouped<Format, Config>(call, block, alignment); })
      .tile(Config::kRows, Config::kColumns, Config::kDepth)
      .experts(layout, alignment)
      .expert_parallel();
}

GEMMGATE_KERNELS {
  add_grouped<E4m3, Tile64x64>(e4m3(), 0, "segments", 1);
  add_grouped<BlockFp8, Tile64x64>(block_fp8(), BlockScaleProducts::kGroup, "contiguous", 64);
}

}  // namespace
}  // namespace gemmgate::kernels
