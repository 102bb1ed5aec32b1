// A small e4m3 GEMM for the tests of coverage and of mutants, which build it themselves. They find
// its lines by the words in their comments.
#include <gemmgate/kernel.hpp>

#include <hip/hip_bf16.h>

#ifndef RARE_GAIN
#define RARE_GAIN 1
#endif

namespace {

constexpr int kThreads = 32;

__device__ float value_of(uint8_t code) { return __builtin_amdgcn_cvt_f32_fp8(code, 0); }

template <bool kIsNarrow>
__global__ void gemm(const uint8_t* a, const uint8_t* w, const float* a_scale, const float* w_scale,
                     __hip_bfloat16* c, int n, int k, bool never) {
  __shared__ float row_scale;
  const int row = blockIdx.y, column = blockIdx.x * kThreads + threadIdx.x;
  if (threadIdx.x == 0) row_scale = a_scale[row];
  __syncthreads();          // barrier
  if (column >= n) return;  // bound
  float sum = 0;
  for (int i = 0; i < k; ++i) {  // loop
    sum += value_of(a[row * k + i]) * value_of(w[column * k + i]);
  }
  if (n > 8) {
    sum = __builtin_amdgcn_fmed3f(sum, sum, sum);  // wide
  }
  if (k == 371 && n % 7 == 5) {
    sum *= RARE_GAIN;  // rare
  }
  if (never) {       // condition
    sum = -sum + 1;  // unreached
  }
  if (kThreads > blockDim.x * 0 + 64 && kIsNarrow) {
    sum = 0;  // impossible
  }
  c[row * n + column] = __float2bfloat16(sum * row_scale * w_scale[column]);  // store
}

void launch(const gemmgate::Call& call) {
  if (call.m == 0) return;
  if (call.k > 100'000) {
    gemmgate::Call::decline("too deep");  // host
  }
  const dim3 grid((call.n + kThreads - 1) / kThreads, call.m);  // grid
  hipLaunchKernelGGL(call.n <= 8 ? gemm<true> : gemm<false>, grid, kThreads, 0, call.stream, call.a,
                     call.w, call.a_scale, call.w_scale, call.c, call.n, call.k, false);
}

GEMMGATE_KERNEL("small", launch).m_range(1, 4).n_range(1, 40).k_range(1, 512);  // declaration

}  // namespace
