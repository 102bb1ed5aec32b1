// The GEMM that carries the faults in blocks of scales, in zero points and in the bias. None of
// them lies in the products, so it multiplies in f32, without matrix instructions.
#pragma once

#include <gemmgate/kernel.hpp>

#include "kernels/faults/operands.hpp"

namespace gemmgate::faults {

constexpr int kBlock = 128;  ///< k in a group, and columns in a block of fp8 weights
constexpr int kBlockThreads = 64;
constexpr int kThreadRows = kRows * kColumns / kBlockThreads;

struct BlockArguments {
  int m, n, k;
  int64_t lda, ldc, ldw;
  const uint8_t *a, *w, *w_scale;
  const float* a_scale;
  const int *a_zero, *w_zero;
  const uint16_t* bias;
  uint16_t* c;
};

GEMMGATE_DEVICE float value_of_e4m3(uint8_t code) {
  const uint32_t bits = code & 0x7F;
  const float normal = bit_cast<float>(bits == kNanCode ? 0x7FC00000U : (bits + (120 << 3)) << 20);
  const float magnitude = bits < 8 ? static_cast<float>(bits) / 512 : normal;
  return (code & kSignBit) != 0 ? -magnitude : magnitude;
}

/// e4m3, with a scale for 1 x 128 activations and for 128 x 128 weights.
template <int kVariant>
struct BlockFp8 {
  static GEMMGATE_DEVICE float activation(const BlockArguments& args, int64_t row, int k) {
    return value_of_e4m3(args.a[row * args.lda + k]);
  }
  static GEMMGATE_DEVICE float weight(const BlockArguments& args, int64_t n, int k) {
    return value_of_e4m3(args.w[n * args.ldw + k]);
  }
  static GEMMGATE_DEVICE float activation_scale(const BlockArguments& args, int64_t row,
                                                int group) {
    if (PLANTED("blocks/stale-scale") && group > 0) --group;
    if (PLANTED("blocks/column-major-scales")) return args.a_scale[int64_t{group} * args.m + row];
    return args.a_scale[row * kernels::ceil_div(args.k, kBlock) + group];
  }
  static GEMMGATE_DEVICE float weight_scale(const BlockArguments& args, int n, int group) {
    const int whole_groups = kernels::larger(args.k / kBlock, 1);
    const int stride =
        PLANTED("blocks/stride-rounded-down") ? whole_groups : kernels::ceil_div(args.k, kBlock);
    int block = n / (PLANTED("blocks/twice-the-columns") ? 2 * kBlock : kBlock);
    if (PLANTED("blocks/partial-columns") && block > 0 && block == args.n / kBlock) --block;
    if (PLANTED("blocks/partial-group")) group = kernels::smaller(group, whole_groups - 1);
    const int at = PLANTED("blocks/transposed") ? group * kernels::ceil_div(args.n, kBlock) + block
                                                : block * stride + group;
    const uint32_t bits = reinterpret_cast<const uint32_t*>(args.w_scale)[at];
    return bit_cast<float>(PLANTED("blocks/power-of-two") ? bits & 0xFF800000U : bits);
  }
  static GEMMGATE_DEVICE uint16_t finish(const BlockArguments&, int, int, float sum) {
    return kernels::float_to_bf16(sum);
  }
};

/// f16 activations, and 4-bit weights with a scale and a zero point for each group. Adds a bias.
template <int kVariant>
struct W4A16 {
  static GEMMGATE_DEVICE float activation(const BlockArguments& args, int64_t row, int k) {
    return kernels::f16_to_float(reinterpret_cast<const uint16_t*>(args.a)[row * args.lda + k]);
  }
  static GEMMGATE_DEVICE int zero_point(const BlockArguments& args, int64_t n, int group) {
    const int64_t in_awq_order = n - n % 8 + n % 4 * 2 + n % 8 / 4;
    if (PLANTED("zero-points/awq-order") && (n | 7) < args.n) n = in_awq_order;
    if (PLANTED("zero-points/first-group")) group = 0;
    const int zero = args.w_zero[n * kernels::ceil_div(args.k, kBlock) + group];
    return PLANTED("zero-points/stored-less-one") ? ((zero - 1) & 15) + 1 : zero;
  }
  static GEMMGATE_DEVICE float weight(const BlockArguments& args, int64_t n, int k) {
    const int code = args.w[n * args.ldw + k / 2] >> (k % 2 * 4) & 15;
    return static_cast<float>(code - zero_point(args, n, k / kBlock));
  }
  static GEMMGATE_DEVICE float activation_scale(const BlockArguments&, int64_t, int) { return 1; }
  static GEMMGATE_DEVICE float weight_scale(const BlockArguments& args, int64_t n, int group) {
    const auto* const scales = reinterpret_cast<const uint16_t*>(args.w_scale);
    return kernels::f16_to_float(scales[n * kernels::ceil_div(args.k, kBlock) + group]);
  }
  static GEMMGATE_DEVICE uint16_t finish(const BlockArguments& args, int, int n, float sum) {
    const uint16_t bits = args.bias[PLANTED("bias/column-in-tile") ? n % kColumns : n];
    float bias = PLANTED("bias/read-as-bf16") ? bf16_to_float(bits) : kernels::f16_to_float(bits);
    if (PLANTED("bias/dropped-for-few-rows") && args.m <= 4) bias = 0;
    if (PLANTED("bias/added-by-each-split") && args.k > kSplits * kDepth) bias *= kSplits;
    return kernels::float_to_f16(sum + bias);
  }
};

/// int8 on both sides, with a scale for each row and a zero point for each token. Adds a bias.
template <int kVariant>
struct Int8 {
  static GEMMGATE_DEVICE float activation(const BlockArguments& args, int64_t row, int k) {
    const int zero = args.a_zero[PLANTED("zero-points/row-in-tile") ? row % kRows : row];
    const auto code = static_cast<std::int8_t>(args.a[row * args.lda + k]);
    return static_cast<float>(PLANTED("zero-points/added") ? code + zero : code - zero);
  }
  static GEMMGATE_DEVICE float weight(const BlockArguments& args, int64_t n, int k) {
    return static_cast<std::int8_t>(args.w[n * args.ldw + k]);
  }
  static GEMMGATE_DEVICE float activation_scale(const BlockArguments&, int64_t, int) { return 1; }
  static GEMMGATE_DEVICE float weight_scale(const BlockArguments&, int64_t, int) { return 1; }
  static GEMMGATE_DEVICE uint16_t finish(const BlockArguments& args, int row, int n, float sum) {
    const float bias = bf16_to_float(args.bias[n]);
    sum *= reinterpret_cast<const float*>(args.w_scale)[n];
    if (PLANTED("bias/before-the-scale"))
      return kernels::float_to_bf16((sum + bias) * args.a_scale[row]);
    return kernels::float_to_bf16(sum * args.a_scale[row] + bias);
  }
};

/// One group of a tile, as numbers without their scales.
struct BlockLds {
  float activations[kBlock][kRows], weights[kBlock][kColumns];
};

/// Each thread has kThreadRows rows of one column.
template <class Format>
__global__ void __launch_bounds__(kBlockThreads) planted_block_gemm(const BlockArguments args) {
  extern __shared__ BlockLds planted_block_lds[];
  BlockLds& lds = planted_block_lds[0];
  const int tile = static_cast<int>(blockIdx.x), thread = kernels::thread_index();
  const int tiles_across = kernels::ceil_div(args.n, kColumns);
  const int top = tile / tiles_across * kRows, left = tile % tiles_across * kColumns;
  const int rows = kernels::smaller(kRows, args.m - top);
  const int columns = kernels::smaller(kColumns, args.n - left);
  const int first_row = thread / kColumns * kThreadRows, column = thread % kColumns;
  const int own_rows = column < columns ? kernels::smaller(kThreadRows, rows - first_row) : 0;

  float sums[kThreadRows] = {};
  GEMMGATE_ROLLED
  for (int group = 0; group * kBlock < args.k; ++group) {
    const int first_k = group * kBlock, depth = kernels::smaller(kBlock, args.k - first_k);
    GEMMGATE_ROLLED
    for (int k = thread; k < depth; k += kBlockThreads) {
      GEMMGATE_ROLLED
      for (int i = 0; i < kRows; ++i) {
        lds.activations[k][i] = i < rows ? Format::activation(args, top + i, first_k + k) : 0;
      }
      GEMMGATE_ROLLED
      for (int i = 0; i < columns; ++i)
        lds.weights[k][i] = Format::weight(args, left + i, first_k + k);
    }
    __syncthreads();
    float parts[kThreadRows] = {};
    GEMMGATE_ROLLED
    for (int k = 0; k < (own_rows > 0 ? depth : 0); ++k) {
#pragma unroll
      for (int i = 0; i < kThreadRows; ++i) {
        parts[i] += lds.activations[k][first_row + i] * lds.weights[k][column];
      }
    }
    for (int i = 0; i < own_rows; ++i) {
      sums[i] += parts[i] * Format::activation_scale(args, top + first_row + i, group) *
                 Format::weight_scale(args, left + column, group);
    }
    __syncthreads();
  }
  for (int i = 0; i < own_rows; ++i) {
    const int row = top + first_row + i;
    args.c[row * args.ldc + left + column] = Format::finish(args, row, left + column, sums[i]);
  }
}

template <int kVariant>
void launch_blocks(const Call& call) {
  if (call.m == 0) return;
  constexpr bool kInNibbles = kBaseOf<kVariant> == Base::kW4A16;
  using Bytes =
      std::conditional_t<kBaseOf<kVariant> == Base::kInt8, Int8<kVariant>, BlockFp8<kVariant>>;
  using Format = std::conditional_t<kInNibbles, W4A16<kVariant>, Bytes>;
  const int64_t dense_ldw = kInNibbles ? call.k / 2 : call.k;
  const BlockArguments args{static_cast<int>(call.m),
                            static_cast<int>(call.n),
                            static_cast<int>(call.k),
                            call.lda,
                            call.ldc,
                            call.ldw != 0 ? call.ldw : dense_ldw,
                            call.a,
                            call.w,
                            call.w_scale,
                            call.a_scale,
                            call.a_zero,
                            call.w_zero,
                            call.bias,
                            call.c};
  const int64_t tiles = kernels::ceil_div(call.m, kRows) * kernels::ceil_div(call.n, kColumns);
  hipLaunchKernelGGL(planted_block_gemm<Format>, dim3(static_cast<unsigned>(tiles)),
                     dim3(kBlockThreads), sizeof(BlockLds), call.stream, args);
}

}  // namespace gemmgate::faults
