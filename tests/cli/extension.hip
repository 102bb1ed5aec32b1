// A PyTorch extension as projects ship them, and then the glue that gates it.
#include <ATen/cuda/CUDAContext.h>
#include <c10/hip/HIPGuard.h>
#include <cublas_v2.h>
#include <cuda_bf16.h>
#include <hip/amd_detail/amd_hip_fp8.h>
#include <pybind11/stl.h>
#include <torch/extension.h>

#include <gemmgate/kernel.hpp>

namespace {

template <class Output>
__global__ void scaled_gemm(const c10::Float8_e4m3fn* a, const c10::Float8_e4m3fn* w,
                            const float* a_scale, const float* w_scale, Output* c, int64_t count,
                            int64_t n, int64_t k, int64_t lda) {
  const int64_t index = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (index >= count) return;
  const int64_t row = index / n, column = index % n;
  float sum = 0;
  for (int64_t i = 0; i < k; ++i) sum += float{a[row * lda + i]} * float{w[column * k + i]};
  c[index] = sum * a_scale[row] * w_scale[column];
}

torch::Tensor scaled_mm(const torch::Tensor& a, const torch::Tensor& b,
                        const torch::Tensor& a_scale, const torch::Tensor& b_scale,
                        at::ScalarType output) {
  TORCH_CHECK(a.is_cuda() && a.dim() == 2 && a.size(1) == b.size(0), "a is ", a.sizes());
  TORCH_CHECK(b.t().is_contiguous());
  const at::hip::OptionalHIPGuardMasqueradingAsCUDA guard(device_of(a));
  auto c = torch::empty({size_to_dim_(1, a.sizes()), size_from_dim_(1, b.sizes())},
                        a.options().dtype(output));
  static_assert(sizeof(__nv_bfloat162) == 4);
  cudaStream_t stream = at::cuda::getCurrentCUDAStream();
  AT_DISPATCH_REDUCED_FLOATING_TYPES(c.scalar_type(), "scaled_mm", [&] {
    scaled_gemm<<<(c.numel() + 63) / 64, 64, 0, stream>>>(
        a.data_ptr<c10::Float8_e4m3fn>(), b.data_ptr<c10::Float8_e4m3fn>(),
        a_scale.data_ptr<float>(), b_scale.data_ptr<float>(), c.data_ptr<scalar_t>(), c.numel(),
        b.size(1), a.size(1), a.stride(0));
  });
  C10_CUDA_CHECK(cudaGetLastError());
  return torch::stable::new_zeros(c, {c.numel(), 2}, torch::kByte)
      .copy_(c.view({-1, 1}).view(torch::kByte))
      .view(output)
      .reshape(c.sizes())
      .clone();
}

}  // namespace

TORCH_LIBRARY(extension, library) { library.def("scaled_mm", &scaled_mm); }
PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) { module.def("scaled_mm", &scaled_mm, py::arg("a")); }

namespace {

template <at::ScalarType kOutput, at::ScalarType kCodes = torch::kFloat8_e4m3fn>
void launch(const gemmgate::Call& call) {
  at::hip::setCurrentHIPStream(call.stream);
  torch::from_blob(call.c, {call.m, call.n}, kOutput)
      .copy_(scaled_mm(torch::from_blob(call.a, {call.m, call.k}, kCodes),
                       torch::from_blob(call.w, {call.n, call.k}, kCodes).t(),
                       torch::from_blob(call.a_scale, {call.m}, torch::kFloat),
                       torch::from_blob(call.w_scale, {call.n}, torch::kFloat), kOutput));
}

GEMMGATE_KERNELS {
  const auto add = [](const char* name, void (*launcher)(const gemmgate::Call&), const char* type) {
    gemmgate::kernel(name, launcher)
        .output(type)
        .m_range(1, 4)
        .n_range(1, 40)
        .k_range(1, 300)
        .special_codes();
  };
  add("right/bf16", launch<torch::kBFloat16>, "bf16");
  add("right/f16", launch<torch::kHalf>, "f16");
  add("wrong/codes", launch<torch::kHalf, torch::kFloat8_e4m3fnuz>, "f16");
  add("wrong/output", launch<torch::kFloat>, "f32");
}

}  // namespace
