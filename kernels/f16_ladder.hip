// An f16 GEMM as a ladder: each step is the one before it with one change.
#include "kernels/formats/plain.hpp"
#include "kernels/gemm/registration.hpp"

namespace gemmgate::kernels {
namespace {

constexpr int kNaiveSide = 16;

/// One thread for each output, straight from memory.
__global__ void naive_gemm(const Problem problem) {
  const int tiles_across = ceil_div(problem.n, kNaiveSide);
  const int block = static_cast<int>(blockIdx.x);
  const int row = block / tiles_across * kNaiveSide + thread_index() / kNaiveSide;
  const int column = block % tiles_across * kNaiveSide + thread_index() % kNaiveSide;
  if (row >= problem.m || column >= problem.n) return;

  const auto* a = reinterpret_cast<const uint16_t*>(problem.a) + row * problem.lda;
  const auto* w =
      reinterpret_cast<const uint16_t*>(problem.w + column * problem.w_pitch(2 * problem.k));
  float sum = 0;
  for (int k = 0; k < problem.k; ++k) sum += f16_to_float(a[k]) * f16_to_float(w[k]);
  problem.c[row * problem.ldc + column] = float_to_f16(sum);
}

void launch_naive(const Call& call) {
  if (call.m == 0) return;
  const int64_t blocks = ceil_div(call.m, kNaiveSide) * ceil_div(call.n, kNaiveSide);
  check_limits(call, blocks);
  if (blocks * kNaiveSide * kNaiveSide > UINT32_MAX)
    Call::decline("it needs a thread for each output, and an AMD GPU's grid has fewer than 2^32");
  hipLaunchKernelGGL(naive_gemm, dim3(static_cast<unsigned>(blocks)), dim3(kNaiveSide * kNaiveSide),
                     0, call.stream, make_problem(call, {}));
}

struct MatrixInstructions : DefaultConfig {
  static constexpr int kRows = 64, kColumns = 64, kDepth = 32, kStages = 1;
  static constexpr bool kSwizzled = false, kUnrolled = false;
};

struct WiderK : MatrixInstructions {
  static constexpr int kDepth = 64;
};

struct Swizzled : WiderK {
  static constexpr bool kSwizzled = true;
};

struct LargerTile : Swizzled {
  static constexpr int kRows = 128, kColumns = 128;
};

struct Prefetch : LargerTile {
  static constexpr int kStages = 2;
};

struct Scheduled : Prefetch {
  static constexpr bool kUnrolled = true;
};

GEMMGATE_KERNELS {
  const Family family = f16();
  const Options by_rows{Output::kF16, Stores::kFast, 1, /*band=*/1};
  const Options by_bands{Output::kF16};

  declare(family, "ladder/1-naive", by_rows, launch_naive).tile(kNaiveSide, kNaiveSide, 1);
  add_tiled<F16, MatrixInstructions>(family, "ladder/2-matrix", by_rows);
  add_tiled<F16, WiderK>(family, "ladder/3-wider-k", by_rows);
  add_tiled<F16, Swizzled>(family, "ladder/4-swizzle", by_rows);
  add_tiled<F16, LargerTile>(family, "ladder/5-block-tile", by_rows);
  add_tiled<F16, Prefetch>(family, "ladder/6-prefetch", by_rows);
  add_tiled<F16, Scheduled>(family, "ladder/7-schedule", by_rows);
  add_tiled<F16, Scheduled>(family, "ladder/8-block-order", by_bands);
}

}  // namespace
}  // namespace gemmgate::kernels
