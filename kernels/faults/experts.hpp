// The grouped GEMM that carries the faults in routing, in four libraries' layouts. It multiplies
// e4m3 in f32, and adds a bias for each expert.
#pragma once

#include "kernels/faults/blocks.hpp"

namespace gemmgate::faults {

struct ExpertArguments {
  int m, n, k, experts, top_k, padded_rows;
  int64_t lda, ldc;
  const uint8_t *a, *w;
  const float *a_scale, *w_scale;
  const uint16_t* bias;
  void* c;
  const int *group_ends, *sorted_ids, *expert_ids, *row_counts;
  const float *topk_weights, *sorted_weights;
};

/// One row of a tile.
struct RowWork {
  bool is_live = false;
  int expert = 0;  ///< The same in all rows of a tile. Below 0, it is on another rank.
  int64_t input = 0, scale = 0, output = 0;
  float weight = 1;
};

template <int kVariant>
GEMMGATE_DEVICE RowWork row_in_vllm_list(const ExpertArguments& args, int tile, int row) {
  const int count = args.row_counts[0];
  if (tile * kRows >= count) return {};
  if (PLANTED("experts/stops-at-other-rank")) {
    for (int before = 0; before < tile; ++before) {
      if (args.expert_ids[before] < 0) return {};
    }
  }
  const int place = tile * kRows + row, slots = args.m * args.top_k, id = args.sorted_ids[place];
  RowWork work{PLANTED("experts/padding-id-stored") ? id <= slots : id < slots,
               args.expert_ids[tile]};
  if (PLANTED("experts/id-in-a-byte") && work.expert >= 0) work.expert &= 0xFF;
  if (PLANTED("experts/other-rank-as-first") && work.expert < 0) work.expert = 0;
  if (PLANTED("experts/other-rank-unwritten") && work.expert < 0) work.is_live = false;
  const int slot = kernels::smaller(id, slots - 1);
  work.input = work.scale = PLANTED("experts/token-modulo") ? slot % args.m : slot / args.top_k;
  if (PLANTED("experts/scale-by-place")) work.scale = place % args.m;
  work.output = PLANTED("experts/slots-first") ? id % args.top_k * args.m + id / args.top_k : id;
  work.weight = args.topk_weights[PLANTED("experts/weight-by-token") ? slot / args.top_k : slot];
  return work;
}

template <int kVariant>
GEMMGATE_DEVICE RowWork row_in_aiter_list(const ExpertArguments& args, int tile, int row) {
  if (tile * kRows >= args.row_counts[0]) return {};
  const int place = tile * kRows + row, id = args.sorted_ids[place];
  const int token = id & 0xFFFFFF, slot = id >> 24;
  const int input = token * args.top_k + (PLANTED("experts/first-slots-input") ? 0 : slot);
  const bool is_dropped = PLANTED("experts/four-slots") && slot == 4;
  return {token < args.m && !is_dropped, args.expert_ids[tile], input, input, token,
          args.sorted_weights[place]};
}

template <int kVariant>
GEMMGATE_DEVICE RowWork row_in_segments(const ExpertArguments& args, int tile, int row) {
  for (int expert = 0, start = 0, filled = 0; expert < args.experts; ++expert) {
    const int end = args.group_ends[expert], size = end - start;
    if (PLANTED("experts/stops-at-empty") && size == 0 && start > 0) return {};
    int tiles = kernels::ceil_div(size, kRows);
    if (PLANTED("experts/whole-tiles-short") && size >= 2 * kRows && size % kRows == 0 &&
        end < args.m)
      --tiles;
    if (tile < tiles) {
      const int own = start + tile * kRows + row;
      return {own < end, PLANTED("experts/empty-ones-skipped") ? filled : expert, own, own, own};
    }
    tile -= tiles;
    filled += size > 0 ? 1 : 0;
    start = end;
  }
  return {};
}

template <int kVariant>
GEMMGATE_DEVICE RowWork row_under_mask(const ExpertArguments& args, int tile, int row) {
  const int own = tile * kRows + row, expert = own / args.padded_rows;
  const int count = args.row_counts[PLANTED("experts/first-count") ? 0 : expert];
  return {own % args.padded_rows < count, expert, own, own, own};
}

template <int kVariant>
GEMMGATE_DEVICE RowWork find_row(const ExpertArguments& args, int tile, int row) {
  if (kBaseOf<kVariant> == Base::kVllmExperts) return row_in_vllm_list<kVariant>(args, tile, row);
  if (kBaseOf<kVariant> == Base::kAiterExperts) return row_in_aiter_list<kVariant>(args, tile, row);
  if (kBaseOf<kVariant> == Base::kSegments) return row_in_segments<kVariant>(args, tile, row);
  return row_under_mask<kVariant>(args, tile, row);
}

template <int kVariant>
GEMMGATE_DEVICE void finish_output(const ExpertArguments& args, const RowWork& work, int n,
                                   float sum) {
  float value = 0;
  if (work.expert >= 0) {
    const int64_t column = int64_t{work.expert} * args.n + n;
    const float bias = bf16_to_float(args.bias[PLANTED("experts/first-bias") ? n : column]);
    sum *= args.a_scale[work.scale] * args.w_scale[PLANTED("experts/first-scales") ? n : column];
    float weight = PLANTED("experts/weight-missing") ? 1 : work.weight;
    if (PLANTED("experts/weight-twice")) weight *= weight;
    value = PLANTED("experts/bias-after-weight") ? sum * weight + bias : (sum + bias) * weight;
  }
  const int64_t at = work.output * args.ldc + n;
  if (kBaseOf<kVariant> == Base::kAiterExperts) {
    atomicAdd(static_cast<float*>(args.c) + at, value);
  } else {
    static_cast<uint16_t*>(args.c)[at] = kernels::float_to_bf16(value);
  }
}

/// A thread has one column of a tile. Threads share nothing but the tile's activations.
template <int kVariant>
__global__ void planted_expert_gemm(const ExpertArguments args) {
  __shared__ float activations[kDepth][kRows];
  __shared__ bool has_work;
  const int across = kernels::ceil_div(args.n, kColumns), thread = threadIdx.x;
  const int tile = blockIdx.x / across, n = blockIdx.x % across * kColumns + thread;
  const RowWork mine = find_row<kVariant>(args, tile, thread % kRows);
  if (thread == 0) has_work = mine.is_live;
  __syncthreads();
  if (!has_work) return;

  const bool has_column = n < args.n && mine.expert >= 0;
  const int expert = PLANTED("experts/first-codes") ? 0 : mine.expert;
  float sums[kRows] = {};
  for (int first = 0; first < args.k; first += kDepth) {
    const int depth = kernels::smaller(kDepth, args.k - first);
    if (PLANTED("experts/k-tail-dropped") && first > 0 && depth < kDepth) break;
    for (int k = thread / kRows; k < depth; k += kColumns / kRows) {
      activations[k][thread % kRows] =
          mine.is_live ? value_of_e4m3(args.a[mine.input * args.lda + first + k]) : 0;
    }
    __syncthreads();
    for (int k = 0; k < (has_column ? depth : 0); ++k) {
      const float weight =
          value_of_e4m3(args.w[(int64_t{expert} * args.n + n) * args.k + first + k]);
#pragma unroll
      for (int row = 0; row < kRows; ++row) sums[row] += activations[k][row] * weight;
    }
    __syncthreads();
  }
  GEMMGATE_ROLLED
  for (int row = 0; row < kRows && n < args.n; ++row) {
    const RowWork work = find_row<kVariant>(args, tile, row);
    if (work.is_live) finish_output<kVariant>(args, work, n, sums[row]);
  }
}

/// Copies the segments to the workspace, unless that seems to hold a plan for so many rows already.
template <int kVariant>
__global__ void keep_segments(const int* ends, int experts, int* kept) {
  if (kept[experts - 1] == ends[experts - 1]) return;
  for (int expert = 0; expert < experts; ++expert) kept[expert] = ends[expert];
}

template <int kVariant>
void launch_experts(const Call& call) {
  constexpr Base kBase = kBaseOf<kVariant>;
  if (call.m == 0) return;
  const auto narrow = [](int64_t size) { return static_cast<int>(size); };
  ExpertArguments args{narrow(call.m),
                       narrow(call.n),
                       narrow(call.k),
                       narrow(call.experts),
                       narrow(call.top_k),
                       narrow(call.padded_rows),
                       call.lda,
                       call.ldc,
                       call.a,
                       call.w,
                       call.a_scale,
                       call.w_scale,
                       call.bias,
                       call.c,
                       call.group_ends,
                       call.sorted_ids,
                       call.expert_ids,
                       call.row_counts,
                       call.topk_weights,
                       call.sorted_weights};
  int64_t tiles = call.padded_rows / kRows * (kBase == Base::kMasked ? call.experts : 1);
  if (kBase == Base::kSegments) {
    tiles = PLANTED("experts/grid-of-dense-gemm") ? kernels::ceil_div(call.m, kRows)
                                                  : call.m / kRows + call.experts;
  }
  if (kBase == Base::kAiterExperts && !PLANTED("experts/sum-not-cleared")) {
    static_cast<void>(hipMemset2DAsync(call.c, call.ldc * sizeof(float), 0, call.n * sizeof(float),
                                       call.m, call.stream));
  }
  if (PLANTED("experts/segments-kept")) {
    hipLaunchKernelGGL(keep_segments<kVariant>, dim3(1), dim3(1), 0, call.stream, args.group_ends,
                       args.experts, call.workspace.as<int>());
    args.group_ends = call.workspace;
  }
  const auto blocks = static_cast<unsigned>(tiles * kernels::ceil_div(call.n, kColumns));
  hipLaunchKernelGGL(planted_expert_gemm<kVariant>, dim3(blocks), dim3(kColumns), 0, call.stream,
                     args);
}

}  // namespace gemmgate::faults
