// Prefill for MXFP4 weights in two launches. The first leaves the activations in the workspace as
// bf16, so that the second converts none and can put each block scale into its weights. That pays
// where the matrix units have no fp8 path of their own, as with mma.sync on Hopper.
#include "kernels/configs.hpp"
#include "kernels/formats/widened.hpp"
#include "kernels/gemm/registration.hpp"

namespace gemmgate::kernels {
namespace {

constexpr int kWidenThreads = 128;
constexpr int kWidenCodes = 16;

/// The seven low bits of a code, placed in an f32, give its magnitude times 2^-120.
GEMMGATE_DEVICE uint32_t e4m3_to_bf16(uint32_t code) {
  const uint32_t magnitude = code & 0x7FU;
  const auto bits = bit_cast<uint32_t>(bit_cast<float>(magnitude << 20) * 0x1p120F) >> 16;
  return magnitude == 0x7FU ? 0x7FC0U : bits | (code & 0x80U) << 8;
}

__global__ void widen(const uint8_t* codes, int64_t lda, int64_t m, int64_t k, Words<8>* widened) {
  const int64_t index = int64_t{blockIdx.x} * kWidenThreads + thread_index();
  const int64_t row = index * kWidenCodes / k;
  if (row >= m) return;

  const uint8_t* const from = codes + row * (lda - k) + index * kWidenCodes;
  Chunk chunk;
  if (reinterpret_cast<std::uintptr_t>(from) % kChunkBytes == 0) {
    chunk = load<Chunk>(from);
  } else {
    __builtin_memcpy(&chunk, from, sizeof chunk);
  }
  Words<8> pairs;
#pragma unroll
  for (int pair = 0; pair < 8; ++pair) {
    const uint32_t two_codes = chunk.word[pair / 2] >> (pair % 2 * 16);
    pairs.word[pair] = e4m3_to_bf16(two_codes) | e4m3_to_bf16(two_codes >> 8) << 16;
  }
  widened[index] = pairs;
}

struct ShallowStages : Tile128x128 {
  static constexpr int kDepth = 64, kStages = 4, kRefillAt = 1;
};

void launch_widened(const Call& call) {
  if (call.m == 0) return;
  const int64_t blocks = ceil_div(call.m * call.k / kWidenCodes, kWidenThreads);
  check_limits(call, blocks);
  hipLaunchKernelGGL(widen, dim3(static_cast<unsigned>(blocks)), dim3(kWidenThreads), 0,
                     call.stream, call.a, call.lda, call.m, call.k, call.workspace);
  Call second = call;
  second.a = call.workspace;
  second.lda = call.k;
  launch_gemm<WidenedMxfp4, ShallowStages>(second, {});
}

GEMMGATE_KERNELS {
  declare(mxfp4(), prefill_name<ShallowStages>("widened"), {}, launch_widened)
      .tile(ShallowStages::kRows, ShallowStages::kColumns, ShallowStages::kDepth)
      .alignment(kChunkBytes)
      .workspace([](int64_t m, int64_t /*n*/, int64_t k) { return sizeof(uint16_t) * m * k; });
}

}  // namespace
}  // namespace gemmgate::kernels
