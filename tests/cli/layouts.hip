// A plain GEMM that takes a layout on each side: GPTQ's words, and fp8 with its scales by columns.
#include <gemmgate/kernel.hpp>

#include <hip/hip_fp16.h>

namespace {

constexpr int kGroup = 32;

enum class Fault { kNone, kForgetsPlusOne, kIgnoresPadding };

__global__ void gemm(const uint8_t* a, const float* a_scale, const uint32_t* w,
                     const uint32_t* w_zero, const __half* w_scale, float* c, int m, int n, int k,
                     int64_t lda, int64_t ldc, int64_t words_in_row, Fault fault) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= m * n) return;
  const int row = index / n, column = index % n;
  const int padded_m = fault == Fault::kIgnoresPadding ? m : (m + 3) / 4 * 4;
  float sum = 0;
  for (int group = 0; group < k / kGroup; ++group) {
    const int stored = w_zero[(group * n + column) / 8] >> column % 8 * 4 & 15;
    // The zero point is taken off afterwards, which makes the largest sums that are allowed.
    float dot = 0, total = 0;
    for (int i = group * kGroup; i < (group + 1) * kGroup; ++i) {
      const float value = __builtin_amdgcn_cvt_f32_fp8(a[row * lda + i], 0);
      dot += value * (w[i / 8 * words_in_row + column] >> i % 8 * 4 & 15);
      total += value;
    }
    dot -= total * (stored + (fault == Fault::kForgetsPlusOne ? 0 : 1));
    sum += dot * a_scale[group * padded_m + row] * __half2float(w_scale[group * n + column]);
  }
  c[row * ldc + column] = sum;
}

void add(const char* name, Fault fault) {
  const auto launch = [fault](const gemmgate::Call& call) {
    if (!call.w_zero || call.ldw != 4 * call.n)
      throw std::logic_error("these are not GPTQ's words");
    if (call.m == 0) return;
    hipLaunchKernelGGL(gemm, dim3((call.m * call.n + 63) / 64), dim3(64), 0, call.stream, call.a,
                       call.a_scale, call.w, call.w_zero, call.w_scale, call.c, call.m, call.n,
                       call.k, call.lda, call.ldc, call.ldw / 4, fault);
  };
  for (const std::string zero : {"block", "8"}) {
    gemmgate::kernel(name + ("/" + zero), launch)
        .weights("u4:scale=f16:block=1x32:zero=" + zero)
        .activations("e4m3:block=1x32")
        .layout("tma-scales:a + GPTQ")
        .output("f32")
        .tile(4, 8, kGroup)
        .m_range(0, 20)
        .n_range(1, 24)
        .k_range(1, 128)
        .k_multiple(kGroup)
        .row_strides(1)
        .alignment(1)
        .concurrent();
  }
}

}  // namespace

GEMMGATE_KERNELS {
  add("right", Fault::kNone);
  add("forgets-plus-one", Fault::kForgetsPlusOne);
  add("ignores-padding", Fault::kIgnoresPadding);
}
