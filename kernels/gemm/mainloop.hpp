// The mainloop: slabs of both operands pass through a ring of LDS stages into the matrix units.
#pragma once

#include "kernels/formats/format.hpp"
#include "kernels/gemm/tiling.hpp"

namespace gemmgate::kernels {

template <class Tiling, class Format>
class Mainloop {
  using Activations = typename Format::Activations;
  using Operand = typename Activations::Operand;
  using Accumulators = typename Tiling::Accumulators;

  // A stage holds activations, then codes, then scales.
  static constexpr int kCodesAt = Activations::Tile::kBytes;
  static constexpr int kScalesAt = kCodesAt + Format::Codes::kBytes;
  static constexpr int kStageBytes = ceil_div(kScalesAt + Format::Scales::kBytes, 128) * 128;
  static constexpr int kDown = Tiling::kFragmentsDown, kAcross = Tiling::kFragmentsAcross;

  // A run is the steps whose weights are in registers together. Scaling a run's sums costs as much
  // as its products, so a run is as long as a scale's group, if the registers hold that.
  static constexpr int kRunSteps =
      larger(smaller(Format::kScaledDepth / kStep, Tiling::kHeldFragments / kAcross), 1);
  static constexpr int kRunDepth = kRunSteps * kStep, kRuns = Tiling::kDepth / kRunDepth;
  static_assert(Format::kScaledDepth % kRunDepth == 0);

  struct Weights {
    Operand steps[kRunSteps][kLanePieces];
    float scales[kLanePieces];
  };

 public:
  /// As many as the configuration asks for and the back end has room for.
  static constexpr int kStages =
      smaller(smaller(Tiling::kStages, kMostStages), kMostLdsBytes / kStageBytes);
  static constexpr int kLdsBytes = kStages * kStageBytes;
  static_assert(kStages >= 1);

  GEMMGATE_DEVICE Mainloop(const Problem& problem, const Work& work)
      : slabs_(work.slabs),
        depth_left_(problem.k - work.k),
        rows_left_(problem.m - work.row - Tiling::fragment_row(0)),
        columns_left_(problem.n - work.column - Tiling::fragment_column(0)),
        activations_(
            Activations::region(problem.a, problem.m, problem.k, problem.lda, work.row, work.k)),
        codes_(Format::codes(problem, work.column, work.k)),
        scales_(Format::scales(problem, work)) {
    GEMMGATE_UNROLL
    for (int across = 0; across < kAcross; ++across) {
      GEMMGATE_UNROLL
      for (int piece = 0; piece < kLanePieces; ++piece) {
        const int n = work.column + Tiling::fragment_column(across) + lane_row(piece);
        refs_[across][piece] = n < problem.n ? Format::column_ref(problem, n) : 0;
      }
    }
  }

  /// Adds the block's slabs to `sums`. Other waves may still be reading `lds` when it returns.
  GEMMGATE_DEVICE void run(uint8_t* lds, Accumulators& sums) {
    constexpr int kAhead = kStages - 1;

    // Fill all stages but one.
    GEMMGATE_ROLLED
    for (int slab = 0; slab < kAhead; ++slab) {
      uint8_t* const stage = lds + slab * kStageBytes;
      if (slab < slabs_) copy_if_ragged(stage);
      start_copy(stage, slab < slabs_);
      if (slab < slabs_) finish_copy(stage);
    }

    int oldest = 0, vacant = kAhead;
    GEMMGATE_ROLLED
    for (int slab = 0; slab < slabs_; ++slab) {
      // After this barrier the slab has arrived, and every wave is done with the one before it.
      await_copy_groups<larger(kAhead - 1, 0)>();
      __syncthreads();

      // Multiply the oldest stage, and refill the vacant one meanwhile.
      const uint8_t* const stage = lds + oldest * kStageBytes;
      uint8_t* const next = lds + vacant * kStageBytes;
      const bool refills = slab + kAhead < slabs_;
      if (refills) copy_if_ragged(next);
      if constexpr (kAhead > 0) {
        multiply_slab(stage, slab, sums, [&] { start_copy(next, refills); });
        if (refills) finish_copy(next);
      } else {
        start_copy(next, true);
        finish_copy(next);
        await_copy_groups<0>();
        __syncthreads();
        multiply_slab(stage, slab, sums, [] {});
      }
      vacant = oldest;
      oldest = oldest == kAhead ? 0 : oldest + 1;
    }

    // Sums that are scaled by groups got their factor before their scale.
    if constexpr (kSumFactor<Operand> != 1 && Format::kScaledDepth == 0) {
      GEMMGATE_UNROLL
      for (auto& row : sums) {
        GEMMGATE_UNROLL
        for (Sums& fragment : row) apply_sum_factor<Operand>(fragment);
      }
    }
  }

 private:
  GEMMGATE_DEVICE void copy_if_ragged(uint8_t* stage) const {
    codes_.copy_if_ragged(stage + kCodesAt);
    scales_.copy_if_ragged(stage + kScalesAt);
    activations_.copy_if_ragged(stage);
  }

  GEMMGATE_DEVICE void start_copy(uint8_t* stage, bool wanted) {
    codes_.start(stage + kCodesAt, wanted);
    scales_.start(stage + kScalesAt, wanted);
    activations_.start(stage, wanted);
    close_copy_group();
  }

  GEMMGATE_DEVICE void finish_copy(uint8_t* stage) const {
    codes_.finish(stage + kCodesAt);
    scales_.finish(stage + kScalesAt);
    activations_.finish(stage);
  }

  template <class Refill>
  GEMMGATE_DEVICE void multiply_slab(const uint8_t* stage, int slab, Accumulators& sums,
                                     Refill refill) const {
    const int runs = worth_doing<kRuns, kRunDepth>(depth_left_ - slab * Tiling::kDepth);
    if constexpr (Tiling::kUnrolled) {
      GEMMGATE_UNROLL
      for (int run = 0; run < runs; ++run) {
        if (run == smaller(Tiling::kRefillAt, kRuns - 1)) refill();
        multiply_run(stage, run * kRunDepth, sums);
      }
    } else {
      refill();
      GEMMGATE_ROLLED
      for (int run = 0; run < runs; ++run) multiply_run(stage, run * kRunDepth, sums);
    }
  }

  GEMMGATE_DEVICE void multiply_run(const uint8_t* stage, int k, Accumulators& sums) const {
    const int fragments_down = worth_doing<kDown, kFragment>(rows_left_);
    const int fragments_across = worth_doing<kAcross, kFragment>(columns_left_);
    if (fragments_down <= 0 || fragments_across <= 0) return;

    // Decode each weight fragment once.
    const WeightSlab slab{stage + kCodesAt, stage + kScalesAt};
    Weights weights[kAcross];
    GEMMGATE_UNROLL
    for (int across = 0; across < fragments_across; ++across) {
      decode(slab, across, k, weights[across]);
    }

    // Pass each activation fragment along them.
    GEMMGATE_UNROLL
    for (int down = 0; down < fragments_down; ++down) {
      const TileRow top = fragment_at(Tiling::fragment_row(0), down);
      Sums unscaled[kAcross] = {};
      Sums* const target = Format::kScaledDepth > 0 ? unscaled : sums[down];
      GEMMGATE_UNROLL
      for (int step = 0; step < kRunSteps; ++step) {
        Operand activations[kLanePieces];
        Activations::read_fragment(stage, top, k + step * kStep, activations);
        GEMMGATE_UNROLL
        for (int across = 0; across < fragments_across; ++across) {
          target[across] = multiply_add(activations, weights[across].steps[step], target[across]);
        }
      }
      [[maybe_unused]] const Sums by_row = row_scales(slab, top, k);
      GEMMGATE_UNROLL
      for (int across = 0; across < fragments_across; ++across) {
        if constexpr (Format::kScaledDepth > 0) apply_sum_factor<Operand>(unscaled[across]);
        if constexpr (Format::kScalesByRow) {
          add_scaled(unscaled[across], by_row, sums[down][across]);
        } else if constexpr (Format::kScaledDepth > 0) {
          add_scaled(unscaled[across], weights[across].scales, sums[down][across]);
        }
        if constexpr (!Format::kReadsFragments) settle(sums[down][across]);
      }
    }
  }

  GEMMGATE_DEVICE void decode(const WeightSlab& slab, int across, int k, Weights& weights) const {
    const TileRow top = fragment_at(Tiling::fragment_column(0), across);
    GEMMGATE_UNROLL
    for (int step = 0; step < kRunSteps; ++step) {
      if constexpr (Format::kReadsFragments) {
        Format::read_fragment(slab, top, k + step * kStep, weights.steps[step]);
      } else {
        for_lane_pieces(top, k + step * kStep, [&](int piece, TileRow column, int first_k) {
          weights.steps[step][piece] = Format::decode(slab, column, first_k, refs_[across][piece]);
        });
      }
    }
    if constexpr (Format::kScaledDepth > 0 && !Format::kScalesByRow) {
      for_lane_pieces(top, k, [&](int piece, TileRow column, int /*first_k*/) {
        weights.scales[piece] = Format::group_scale(slab, column, k);
      });
    }
  }

  /// The scale of each of a lane's sums, if the format's scales go by row.
  static GEMMGATE_DEVICE Sums row_scales(const WeightSlab& slab, TileRow top, int k) {
    Sums scales = {};
    if constexpr (Format::kScalesByRow) {
#pragma unroll
      for (int element = 0; element < kLaneSums; ++element) {
        scales[element] = Format::group_scale(slab, {top.first + sum_row(element), top.further}, k);
      }
    }
    return scales;
  }

  static GEMMGATE_DEVICE void add_scaled(const Sums& part, const Sums& scales, Sums& total) {
#pragma unroll
    for (int element = 0; element < kLaneSums; ++element) {
      total[element] += part[element] * scales[element];
    }
  }

  static GEMMGATE_DEVICE void add_scaled(const Sums& part, const float (&scales)[kLanePieces],
                                         Sums& total) {
#pragma unroll
    for (int element = 0; element < kLaneSums; ++element) {
      total[element] += part[element] * scales[sum_owner(element)];
    }
  }

  static GEMMGATE_DEVICE TileRow fragment_at(unsigned wave_start, unsigned fragment) {
    return {wave_start, fragment * kFragment};
  }

  int slabs_, depth_left_;
  int rows_left_, columns_left_;  ///< From this wave's first output to the edges of the problem.
  int refs_[kAcross][kLanePieces];
  TileCopy<typename Activations::Tile, Tiling::kThreads> activations_;
  TileCopy<typename Format::Codes, Tiling::kThreads> codes_;
  typename Format::Scales scales_;
};

}  // namespace gemmgate::kernels
