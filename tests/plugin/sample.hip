// A plug-in whose configurations use every part of the C interface. None of them is a GEMM.
#include <cstdlib>
#include <gemmgate/kernel.hpp>

namespace {

template <int kFactor, class Word>
__global__ void scale(const Word* from, Word* to, int count) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index < count) to[index] = from[index] * kFactor;
}

template <int kFactor>
void launch_on(hipStream_t stream, const gemmgate::Call& call) {
  hipLaunchKernelGGL((scale<kFactor, int>), (call.n + 63) / 64, 64, 0, stream, call.a, call.c,
                     call.n);
}

void* registered = nullptr;

}  // namespace

GEMMGATE_KERNELS {
  using gemmgate::Call;
  gemmgate::sweep<2, 3>([](auto factor) {
    constexpr int kFactor = factor;
    gemmgate::kernel("times" + std::to_string(kFactor),
                     [](const Call& call) { launch_on<kFactor>(call.stream, call); });
  });
  gemmgate::kernel("null-stream", [](const Call& call) { launch_on<2>(nullptr, call); });
  gemmgate::kernel("declines", [](const Call& call) { call.decline("too small"); });
  gemmgate::kernel("throws", [](const Call&) { throw std::logic_error("out of tiles"); });
  gemmgate::kernel("bad-launch", [](const Call& call) {
    hipLaunchKernelGGL((scale<2, int>), 1, 2048, 0, call.stream, call.a, call.c, 0);
  });
  gemmgate::kernel("declares",
                   [](const Call& call) {
                     if (registered != call.workspace.as<void>()) call.decline("no scratch");
                   })
      .weights("int4")
      .m_range(2, 64)
      .k_multiple(128)
      .tile(16, 32, 64)
      .m_switches({8, 33})
      .batch_invariant()
      .env("MODE", "fast")
      .scratch(4096, 16, [](const Call& call) { registered = call.workspace; })
      .repack_w([](const Call& call) {
        const std::uint8_t* bytes = call.w;
        return std::vector<std::uint8_t>{bytes[1], bytes[0]};
      });
}

// One more configuration, with the declaration that SAMPLE_DECLARES names.
GEMMGATE_KERNELS {
  const char* variable = std::getenv("SAMPLE_DECLARES");
  if (variable == nullptr) return;
  const std::string what = variable;
  const auto unchanged = [](const gemmgate::Call&) { return std::vector<std::uint8_t>{}; };
  gemmgate::Kernel& kernel = gemmgate::kernel("chosen", [](const gemmgate::Call&) {});
  if (what == "format") kernel.weights("u4:zero=block").layout("awq").output("f32");
  if (what == "repack_w_ref") kernel.repack_w_ref(unchanged);
  if (what == "repack_a_zero") kernel.repack_a_zero(unchanged);
  if (what == "bias") kernel.bias("bf16");
  if (what == "rounds_before_bias") kernel.rounds_before_bias();
  if (what == "code_offset") kernel.code_offset(1024);
}
