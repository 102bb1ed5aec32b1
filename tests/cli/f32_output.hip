// A plain e4m3 GEMM whose output is f32, and the ways in which such an output goes wrong.
#include <gemmgate/kernel.hpp>

#include <hip/hip_bf16.h>
#include <hip/hip_fp16.h>

namespace {

enum class Fault { kNone, kThroughBf16, kThroughF16, kSkipsLast, kWritesPastEnd, kWritesPadding };

__device__ float value_of(uint8_t code) { return __builtin_amdgcn_cvt_f32_fp8(code, 0); }

__global__ void gemm(const uint8_t* a, const uint8_t* w, const float* a_scale, const float* w_scale,
                     float* c, int m, int n, int k, int64_t lda, int64_t ldc, Fault fault) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= m * n - (fault == Fault::kSkipsLast ? 1 : 0)) return;
  const int row = index / n, column = index % n;
  float sum = 0;
  for (int i = 0; i < k; ++i) sum += value_of(a[row * lda + i]) * value_of(w[column * k + i]);
  float result = sum * a_scale[row] * w_scale[column];
  if (fault == Fault::kThroughBf16) result = __bfloat162float(__float2bfloat16(result));
  if (fault == Fault::kThroughF16) result = __half2float(__float2half(result));
  c[row * ldc + column] = result;
  if (index > 0) return;
  if (fault == Fault::kWritesPastEnd) c[(m + 1) * ldc + 2] = 1;
  if (fault == Fault::kWritesPadding && ldc > n) c[ldc - 1] = 1;
}

void add(const char* name, Fault fault) {
  const auto launch = [fault](const gemmgate::Call& call) {
    hipLaunchKernelGGL(gemm, dim3((call.m * call.n + 63) / 64), dim3(64), 0, call.stream, call.a,
                       call.w, call.a_scale, call.w_scale, call.c, call.m, call.n, call.k, call.lda,
                       call.ldc, fault);
  };
  gemmgate::kernel(name, launch)
      .output("f32")
      .tile(4, 8, 16)
      .n_range(1, 40)
      .k_range(1, 256)
      .row_strides(1);
}

}  // namespace

GEMMGATE_KERNELS {
  add("right", Fault::kNone);
  add("through-bf16", Fault::kThroughBf16);
  add("through-f16", Fault::kThroughF16);
  add("skips-last", Fault::kSkipsLast);
  add("writes-past-end", Fault::kWritesPastEnd);
  add("writes-padding", Fault::kWritesPadding);
}
