#include <cstdlib>

#include "fp8_gemm.h"
#include "library.h"

namespace {

float* g_partials = nullptr;
unsigned* g_counters = nullptr;

// One wave for each 16 columns and slice of K. The last block to arrive adds the slices in order.
__global__ void decode(const uint8_t* A, const uint8_t* W, const float* a_scale,
                       const float* w_scale, __bf16* C, int M, int N, int K, sums_t* partials,
                       unsigned* counters) {
  __shared__ bool is_last;
  const int lane = threadIdx.x, n = 16 * blockIdx.x + lane % 16;
  const uint8_t* a = A + (size_t)min(lane % 16, M - 1) * K + lane / 16 * 8;
  const uint8_t* w = W + (size_t)min(n, N - 1) * K + lane / 16 * 8;
  sums_t sums = {};
  for (int k = 16 * blockIdx.y; k < K; k += 16 * gridDim.y) {
    sums = __builtin_amdgcn_wmma_f32_16x16x16_fp8_fp8_w32_gfx12(*(const fragment_t*)(a + k),
                                                                *(const fragment_t*)(w + k), sums);
  }
  partials += blockIdx.x * gridDim.y * 32 + lane;
  partials[blockIdx.y * 32] = sums;
  __syncthreads();
  if (lane == 0) {
    __threadfence();
    is_last = atomicAdd(&counters[blockIdx.x], 1) == gridDim.y - 1;
    if (is_last) counters[blockIdx.x] = 0;
  }
  __syncthreads();
  if (!is_last) return;

  __threadfence();
  sums = partials[0];
  for (unsigned split = 1; split < gridDim.y; ++split) sums += partials[split * 32];
  for (int e = 0; e < 8; ++e) {
    const int m = lane / 16 * 8 + e;
    if (m < M && n < N) C[(size_t)m * N + n] = (__bf16)(sums[e] * w_scale[n] * a_scale[m]);
  }
}

}  // namespace

void set_scratch(uintptr_t partials, uintptr_t counters) {
  g_partials = (float*)partials;
  g_counters = (unsigned*)counters;
}

void gemm(uintptr_t a, uintptr_t w, uintptr_t a_scale, uintptr_t w_scale, uintptr_t c, int m, int n,
          int k, uintptr_t stream) {
  static const int splits = getenv("DECODE_SPLITS") ? atoi(getenv("DECODE_SPLITS")) : 4;
  if (m == 0) return;
  const dim3 grid((n + 15) / 16, splits);
  const bool fits = grid.x * sizeof(unsigned) <= kCounterBytes &&
                    grid.x * grid.y * 32 * sizeof(sums_t) <= kPartialBytes;
  const auto *A = (const uint8_t*)a, *W = (const uint8_t*)w;
  const auto *As = (const float*)a_scale, *Ws = (const float*)w_scale;
  if (m <= kDecodeRows && g_partials != nullptr && fits) {
    decode<<<grid, 32, 0, (hipStream_t)stream>>>(A, W, As, Ws, (__bf16*)c, m, n, k,
                                                 (sums_t*)g_partials, g_counters);
  } else {
    launch_fp8_gemm<2>(A, W, As, Ws, (__bf16*)c, m, n, k, (hipStream_t)stream);
  }
}
