// A simple tiled GEMM that is correct but for the one fault that kVariant plants in it.
//
// A line that the sanitizer should blame for a fault carries that fault's name.
#pragma once

#include "kernels/faults/split_k.hpp"

namespace gemmgate::faults {

using kernels::kLanePieces;
using kernels::kStep;
using LaneCodes = kernels::Words<kernels::kLaneDepth / 4>;

struct alignas(16) Lds {
  bool is_last;
  alignas(16) uint8_t weights[kColumns][kDepth];
  alignas(16) uint8_t activations[kRows][kDepth];
};

/// The column, within the tile, of one of this lane's weight rows.
GEMMGATE_DEVICE int lane_column(int piece) {
  return kernels::wave_index() * kernels::kFragment + kernels::lane_row(piece);
}

/// Each wave copies 32 k of every row, and each thread one of those. In a wave of 64, the halves
/// take turns with the rows.
template <int kVariant>
GEMMGATE_DEVICE void stage_slab(const Arguments args, const Share share, int first_k, Lds& lds) {
  static_assert(kWaves * kStep == kDepth);
  constexpr int kHalves = kernels::kWaveSize / kStep;
  const int half = kernels::lane_index() / kStep;
  const int at = kHalves == 1 ? kernels::thread_index()
                              : kernels::wave_index() * kStep + kernels::lane_index() % kStep;
  const int k = first_k + at;
  GEMMGATE_ROLLED
  for (int row = half; row < kRows; row += kHalves) {
    if (PLANTED("memory/unwritten-lds") && k >= args.k) break;
    const uint8_t code = activation_code<kVariant>(args, share.row + row, k);
    lds.activations[row][at] = code;  // order/no-barrier-*
  }
  GEMMGATE_ROLLED
  for (int column = half; column < kColumns; column += kHalves) {
    const uint8_t code = weight_code<kVariant>(args, share.column + column, k);
    lds.weights[column][at] = code;  // order/no-barrier-*
  }
}

GEMMGATE_DEVICE kernels::ByteOperand read_operand(const uint8_t* row, int k, int piece) {
  const auto* const codes = reinterpret_cast<const LaneCodes*>(row + k + kernels::lane_k(piece));
  return kernels::operand_from_e4m3(*codes);  // memory/unwritten-lds, order/no-barrier-*
}

template <int kVariant>
GEMMGATE_DEVICE void multiply_step(const Arguments& args, const Share& share, int first_k, int k,
                                   const Lds& lds, Sums& sums) {
  kernels::ByteOperand activations[kLanePieces], weights[kLanePieces];
  float scales[kLanePieces];
  GEMMGATE_UNROLL
  for (int piece = 0; piece < kLanePieces; ++piece) {
    const uint8_t* const row = lds.activations[kernels::lane_row(piece)];
    const volatile uint8_t* const next_step = row + k + kStep;
    [[maybe_unused]] const uint8_t ahead = PLANTED("memory/discarded-lds-read") ? *next_step : 0;
    activations[piece] = read_operand(row, k, piece);
    weights[piece] = read_operand(lds.weights[lane_column(piece)], k, piece);
    scales[piece] = group_scale<kVariant>(args, share.column + lane_column(piece), first_k + k);
  }

  Sums part = kernels::multiply_add(activations, weights, Sums{});
  kernels::apply_sum_factor<kernels::ByteOperand>(part);
#pragma unroll
  for (int element = 0; element < kLaneSums; ++element) {
    float sum = sums[element] + part[element] * scales[kernels::sum_owner(element)];
    if (PLANTED("rounding/narrow-accumulator")) {
      sum = bit_cast<float>(bit_cast<uint32_t>(sum) & 0xFFFFFC00U);
    }
    sums[element] = sum;
  }
}

template <int kVariant>
GEMMGATE_DEVICE float scaled(const Arguments& args, int row, int column, float sum) {
  if (PLANTED("scales/sum-in-f16")) sum = kernels::f16_to_float(kernels::float_to_f16(sum));
  sum *= column_scale<kVariant>(args, column);
  if (PLANTED("rounding/rounded-twice")) sum = through_bf16(sum);
  sum *= token_scale<kVariant>(args, row);
  return PLANTED("scales/constant-gain") ? sum * (449.0F / 448) : sum;
}

template <int kVariant>
GEMMGATE_DEVICE uint16_t rounded(float value) {
  if (PLANTED("rounding/clamped-to-f16") && fabsf(value) > 65504) value = copysignf(65504, value);
  if (PLANTED("rounding/truncated")) return bit_cast<uint32_t>(value) >> 16;
  if (PLANTED("rounding/ties-away") && !isnan(value)) {
    return (bit_cast<uint32_t>(value) + 0x8000U) >> 16;
  }
  return kernels::float_to_bf16(value);
}

template <int kVariant>
GEMMGATE_DEVICE bool is_stored(const Arguments& args, const Share& share, int64_t row, int column) {
  if (PLANTED("tails/unguarded-epilogue") && share.column + kColumns <= args.n) return true;
  if (PLANTED("tails/columns-wrap")) return row * args.n + column < int64_t{args.m} * args.n;
  if (PLANTED("tails/odd-column-unwritten")) column |= 1;
  return (PLANTED("memory/row-past-m") ? row <= args.m : row < args.m) && column < args.n;
}

template <int kVariant>
GEMMGATE_DEVICE void store_output(const Arguments& args, int row, int column, float value) {
  int64_t at = row * (PLANTED("memory/ldc-ignored") ? args.n : args.ldc) + column;
  if (PLANTED("memory/offset-wraps")) at = static_cast<uint32_t>(2 * at) / 2;
  if (PLANTED("split-k/output-not-cleared")) value += bf16_to_float(args.c[at]);
  args.c[at] = rounded<kVariant>(value);  // tails/unguarded-epilogue, memory/row-past-m
}

/// Calls visit(element, row, column) for each of this lane's sums.
template <class Visit>
GEMMGATE_DEVICE void for_each_output(const Share& share, Visit visit) {
  GEMMGATE_UNROLL
  for (int element = 0; element < kLaneSums; ++element) {
    visit(element, share.row + kernels::sum_row(element),
          share.column + lane_column(kernels::sum_owner(element)));
  }
}

template <int kVariant>
__global__ void __launch_bounds__(kThreads) planted_gemm(const Arguments args) {
  extern __shared__ Lds planted_lds[];
  Lds& lds = planted_lds[0];
  const Share share = find_share<kVariant>(args);
  if (kDealsTiles<kVariant> && share.row >= args.m) return;
  if (PLANTED("memory/prefetch-past-end")) {
    const volatile uint8_t* const next_tile = args.w + (share.column + kColumns) * args.ldw;
    [[maybe_unused]] const uint8_t ahead = *next_tile;
  }

  // Multiply this block's slabs.
  Sums sums = {};
  GEMMGATE_ROLLED
  for (int slab = share.first_slab; slab < share.end_slab; ++slab) {
    int first_k = slab * kDepth;
    if (PLANTED("tails/k-slab-repeats") && slab > 0) {
      first_k = kernels::smaller(first_k, args.k - kDepth);
    }
    stage_slab<kVariant>(args, share, first_k, lds);
    if (!PLANTED("order/no-barrier-before-read")) __syncthreads();
    const int depth = PLANTED("tails/short-k-dropped") && args.k < kDepth ? kStep : kDepth;
    GEMMGATE_ROLLED
    for (int k = 0; k < depth; k += kStep) {
      multiply_step<kVariant>(args, share, first_k, k, lds, sums);
    }
    if (!PLANTED("order/no-barrier-before-write")) __syncthreads();
  }

  // Scale. Stale partial sums are scaled first, so that they are the previous launch's outputs.
  const auto scale_sums = [&] {
    for_each_output(share, [&](int element, int row, int column) {
      sums[element] = scaled<kVariant>(args, row, column, sums[element]);
    });
  };
  if (PLANTED("split-k/stale-partials")) scale_sums();
  if constexpr (kSplitsK<kVariant>) {
    if (!combine<kVariant>(args, share, lds.is_last, sums)) return;
  }
  if (!PLANTED("split-k/stale-partials")) scale_sums();

  for_each_output(share, [&](int element, int row, int column) {
    if (is_stored<kVariant>(args, share, row, column)) {
      store_output<kVariant>(args, row, column, sums[element]);
    }
  });
}

}  // namespace gemmgate::faults
