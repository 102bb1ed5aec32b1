// For scaling.py: as many configurations as CONFIGURATIONS says, each of which drops its last k.
#include <cstdlib>
#include <gemmgate/kernel.hpp>
#include <string>

namespace {

__global__ void gemm(const std::uint8_t* a, const std::uint8_t* w, const float* a_scale,
                     const float* w_scale, __bf16* c, int m, int n, int k) {
  const int output = blockIdx.x * blockDim.x + threadIdx.x;
  if (output >= m * n) return;
  const int row = output / n, column = output % n;
  float sum = 0;
  for (int i = 0; i < k - 1; ++i) {
    sum += __builtin_amdgcn_cvt_f32_fp8(a[row * k + i], 0) *
           __builtin_amdgcn_cvt_f32_fp8(w[column * k + i], 0);
  }
  c[output] = static_cast<__bf16>(sum * a_scale[row] * w_scale[column]);
}

void launch(const gemmgate::Call& call) {
  hipLaunchKernelGGL(gemm, dim3((call.m * call.n + 63) / 64), dim3(64), 0, call.stream, call.a,
                     call.w, call.a_scale, call.w_scale, call.c, call.m, call.n, call.k);
}

GEMMGATE_KERNELS {
  const char* count = std::getenv("CONFIGURATIONS");
  for (int index = 0; index < (count != nullptr ? std::stoi(count) : 1); ++index) {
    gemmgate::kernel("failing/" + std::to_string(index), launch)
        .tile(4, 8, 16)
        .m_range(1, 64)
        .n_range(1, 40)
        .k_range(1, 256);
  }
}

}  // namespace
