// The kernel of docs/tutorial.md, with the fault that the tutorial finds.
//
// C[M][N] (bf16) = A[M][K] x W[N][K] (both e4m3), scaled by row and by column.
#include <hip/hip_bf16.h>
#include <hip/hip_fp8.h>
#include <hip/hip_runtime.h>

#include <gemmgate/kernel.hpp>

constexpr int kTile = 8, kStep = 32;

__global__ void gemm(const __hip_fp8_e4m3* a, const __hip_fp8_e4m3* w, const float* a_scale,
                     const float* w_scale, __hip_bfloat16* c, int m, int n, int k) {
  const size_t row = blockIdx.x * kTile + threadIdx.y, column = blockIdx.y * kTile + threadIdx.x;
  if (row >= m || column >= n) return;
  float sum = 0;
  const int steps = k / kStep;
  for (int step = 0; step < steps; ++step) {
    for (int i = step * kStep; i < min(k, (step + 1) * kStep); ++i) {
      sum += static_cast<float>(a[row * k + i]) * static_cast<float>(w[column * k + i]);
    }
  }
  c[row * n + column] = __float2bfloat16(sum * a_scale[row] * w_scale[column]);
}

// The glue: how to launch it, and what it computes.
void launch(const gemmgate::Call& call) {
  const dim3 grid((call.m + kTile - 1) / kTile, (call.n + kTile - 1) / kTile);
  hipLaunchKernelGGL(gemm, grid, dim3(kTile, kTile), 0, call.stream, call.a, call.w, call.a_scale,
                     call.w_scale, call.c, call.m, call.n, call.k);
}

GEMMGATE_KERNEL("mine", launch).weights("e4m3").tile(kTile, kTile, kStep);
