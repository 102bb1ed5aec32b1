// How the faulty kernels share out K, and add up their partial sums.
#pragma once

#include "kernels/faults/operands.hpp"

namespace gemmgate::faults {

using kernels::kLaneSums;
using kernels::Sums;

constexpr int kTileOutputs = kRows * kColumns;

/// What a tile keeps from one launch to the next.
struct TileCounters {
  unsigned arrivals, launches;
};

/// For a kernel that keeps its partial sums in memory of its own, where nothing poisons them.
struct TileHistory : TileCounters {
  float partials[2][kSplits * kTileOutputs];
};

template <int kVariant>
using TileState = std::conditional_t<PLANTED("split-k/stale-partials"), TileHistory, TileCounters>;

template <int kVariant>
GEMMGATE_DEVICE int find_tile(const Arguments& args) {
  const int block = static_cast<int>(blockIdx.x), units = args.compute_units;
  if (!kDealsTiles<kVariant>) return block;
  const int unit = PLANTED("dispatch/compute-units") ? block & (units - 1) : block % units;
  return unit * (static_cast<int>(gridDim.x) / units) + block / units;
}

template <int kVariant>
GEMMGATE_DEVICE Share find_share(const Arguments& args) {
  const int tiles_across = kernels::ceil_div(args.n, kColumns);
  const int tile = find_tile<kVariant>(args), split = static_cast<int>(blockIdx.y);
  int slabs = kernels::ceil_div(args.k, kDepth);
  if (PLANTED("tails/k-tail-dropped")) slabs = kernels::larger(args.k / kDepth, 1);
  if (PLANTED("dispatch/aligned-fast-path")) --slabs;
  if (PLANTED("dispatch/needs-larger-multiple")) slabs = slabs / 2 * 2;

  int first = slabs * split / args.splits, end = slabs * (split + 1) / args.splits;
  if (PLANTED("dispatch/aligned-device-branch") && args.k % 256 == 0) ++first;
  if (PLANTED("split-k/slices-overlap") && slabs >= args.splits) {
    end = first + kernels::ceil_div(slabs, args.splits);
  }
  if ((PLANTED("split-k/slices-leave-gap") || PLANTED("dispatch/tuned-entry")) &&
      slabs >= args.splits) {
    first = slabs / args.splits * split;
    end = first + slabs / args.splits;
  }

  int row = tile / tiles_across * kRows, column = tile % tiles_across * kColumns;
  if (PLANTED("tails/last-band-unclamped") && args.m > 8 * kRows && tiles_across > 8) {
    row = (tile / (8 * tiles_across) * 8 + tile % 8) * kRows;
    column = tile / 8 % tiles_across * kColumns;
  }
  if (PLANTED("tails/column-in-16-bits")) column = static_cast<uint16_t>(column);
  return {tile, split, row, column, first, end};
}

GEMMGATE_DEVICE int partial_index(int split, int element) {
  return split * kTileOutputs + element * kThreads + kernels::thread_index();
}

template <int kVariant>
GEMMGATE_DEVICE void publish(const Share& share, const Sums& sums, float* partials) {
  if (PLANTED("split-k/empty-split-added") && share.first_slab == share.end_slab) return;
  GEMMGATE_UNROLL
  for (int element = 0; element < kLaneSums; ++element) {
    const float sum =
        PLANTED("split-k/bf16-partials") ? through_bf16(sums[element]) : sums[element];
    if (kBaseOf<kVariant> == Base::kAtomicSplitK) {
      float* const total = partials + partial_index(0, element);
      if (PLANTED("split-k/clear-races-with-adds") && share.split == 0) *total = 0;
      atomicAdd(total, sum);
    } else {
      partials[partial_index(share.split, element)] = sum;
    }
  }
}

/// Takes a ticket, and tells all threads whether it was the last.
template <int kVariant>
GEMMGATE_DEVICE bool arrives_last(const Arguments& args, TileCounters& counters, bool& is_last) {
  if (!PLANTED("split-k/missing-fence")) __threadfence();
  __syncthreads();
  if (kernels::thread_index() == 0) {
    const auto splits = static_cast<unsigned>(args.splits);
    is_last = atomicAdd(&counters.arrivals, 1U) == args.last_ticket;
    if (PLANTED("process/endless-spin") && is_last && args.m == 7) {
      while (atomicAdd(&counters.arrivals, 0U) <= splits) {
      }
    }
    const bool resets = !PLANTED("split-k/counter-not-reset") && !PLANTED("state/epoch-on-host");
    if (is_last && resets) atomicExch(&counters.arrivals, 0U);
    if (is_last && PLANTED("split-k/stale-partials")) ++counters.launches;
  }
  __syncthreads();
  if (!PLANTED("split-k/missing-fence")) __threadfence();
  return is_last;
}

/// Returns whether this block came last, and then leaves the tile's whole sums in `sums`.
template <int kVariant>
GEMMGATE_DEVICE bool combine(const Arguments& args, const Share& share, bool& is_last, Sums& sums) {
  auto& state = static_cast<TileState<kVariant>*>(args.counters)[share.tile];
  float* written = args.partials + int64_t{share.tile} * kSplits * kTileOutputs;
  const float* added = written;
  if constexpr (PLANTED("split-k/stale-partials")) {
    written = state.partials[state.launches % 2];
    added = state.launches == 0 ? written : state.partials[(state.launches - 1) % 2];
  }

  publish<kVariant>(share, sums, written);
  if (!arrives_last<kVariant>(args, state, is_last)) return false;

  const int parts = kBaseOf<kVariant> == Base::kAtomicSplitK ? 1 : args.splits;
  sums = Sums{};
  GEMMGATE_ROLLED
  for (int split = 0; split < parts; ++split) {
    GEMMGATE_UNROLL
    for (int element = 0; element < kLaneSums; ++element) {
      const int at = partial_index(split, element);
      sums[element] += added[at];  // split-k/missing-fence, split-k/empty-split-added
    }
  }
  return true;
}

}  // namespace gemmgate::faults
