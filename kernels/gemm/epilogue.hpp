// The epilogue: scales the sums, adds a bias, rounds them, and turns them around in LDS. A lane's
// sums lie down a column of the output, and memory wants 16 bytes along a row.
#pragma once

#include "kernels/gemm/staging.hpp"
#include "kernels/gemm/tiling.hpp"

namespace gemmgate::kernels {

/// The trip through LDS. A pass takes one row of fragments from every wave.
template <class Tiling>
struct Shuffle {
  static constexpr int kPasses = Tiling::kFragmentsDown;
  static constexpr int kChunkOutputs = kChunkBytes / 2;
  static constexpr int kRowChunks = Tiling::kColumns / kChunkOutputs;
  static constexpr int kPassRows = Tiling::kWavesDown * kFragment;
  static constexpr int kTurns = kPassRows * kRowChunks / Tiling::kThreads;
  /// One chunk of padding puts the rows that a wave writes together in different banks.
  static constexpr int kPitch = Tiling::kColumns + kChunkOutputs;

  struct Lds {
    alignas(kChunkBytes) uint16_t outputs[kPassRows][kPitch];
  };

  /// Rounds one of this wave's fragments into LDS.
  template <Output kOutput>
  static GEMMGATE_DEVICE void write(Lds& lds, int across, const Sums& values) {
#pragma unroll
    for (int element = 0; element < kLaneSums; ++element) {
      const int row = Tiling::wave_down() * kFragment + sum_row(element);
      const int column = Tiling::fragment_column(across) + lane_row(sum_owner(element));
      lds.outputs[row][column] =
          kOutput == Output::kF16 ? float_to_f16(values[element]) : float_to_bf16(values[element]);
    }
  }

  /// Calls visit(row, column, outputs) for each of this thread's chunks, with its place in the
  /// tile.
  template <class Visit>
  static GEMMGATE_DEVICE void read(const Lds& lds, int pass, Visit visit) {
    GEMMGATE_UNROLL
    for (int turn = 0; turn < kTurns; ++turn) {
      const unsigned chunk = turn * Tiling::kThreads + threadIdx.x;
      const int row = chunk / kRowChunks, column = chunk % kRowChunks * kChunkOutputs;
      visit(row / kFragment * Tiling::kWaveRows + pass * kFragment + row % kFragment, column,
            &lds.outputs[row][column]);
    }
  }
};

template <class Tiling, class Format>
class Epilogue {
  using Turn = Shuffle<Tiling>;
  static_assert(Tiling::kThreads >= Tiling::kRows && Tiling::kThreads >= Tiling::kColumns);

 public:
  struct Lds {
    float row_scales[Tiling::kRows];
    float column_scales[Tiling::kColumns];
    typename Turn::Lds shuffle;
    float biases[Format::kAddsBias ? Tiling::kColumns : 1];
  };

  /// Loads one scale of each kind per thread. Made before the mainloop, which hides the wait.
  GEMMGATE_DEVICE Epilogue(const Problem& problem, const Work& work)
      : problem_(problem), work_(work) {
    const int thread = thread_index();
    if (!Format::kScalesByRow && problem.a_scale != nullptr &&
        thread < smaller(Tiling::kRows, problem.m - work.row)) {
      row_scale_ = problem.a_scale[work.row + thread];
    }
    if (thread < smaller(Tiling::kColumns, problem.n - work.column)) {
      column_scale_ = Format::column_scale(problem, work.column + thread);
      if constexpr (Format::kAddsBias) bias_ = Format::bias(problem, work.column + thread);
    }
  }

  /// Its first barrier comes before its first use of `lds`.
  GEMMGATE_DEVICE void run(Lds& lds, const typename Tiling::Accumulators& sums) const {
    __syncthreads();
    if (thread_index() < Tiling::kRows) lds.row_scales[thread_index()] = row_scale_;
    if (thread_index() < Tiling::kColumns) lds.column_scales[thread_index()] = column_scale_;
    if (Format::kAddsBias && thread_index() < Tiling::kColumns) lds.biases[thread_index()] = bias_;

    const int passes = worth_doing<Turn::kPasses, kFragment>(problem_.m - work_.row);
    GEMMGATE_UNROLL
    for (int pass = 0; pass < passes; ++pass) {
      __syncthreads();
      if (problem_.options.output == Output::kF16) {
        scale_into_lds<Output::kF16>(lds, pass, sums[pass]);
      } else {
        scale_into_lds<Output::kBf16>(lds, pass, sums[pass]);
      }
      __syncthreads();
      store_pass(lds.shuffle, pass);
    }
  }

 private:
  template <Output kOutput>
  static GEMMGATE_DEVICE void scale_into_lds(Lds& lds, int pass,
                                             const Sums (&sums)[Tiling::kFragmentsAcross]) {
    float row_scales[kLaneSums];
#pragma unroll
    for (int element = 0; element < kLaneSums; ++element) {
      row_scales[element] = lds.row_scales[Tiling::fragment_row(pass) + sum_row(element)];
    }
    GEMMGATE_UNROLL
    for (int across = 0; across < Tiling::kFragmentsAcross; ++across) {
      Sums values;
#pragma unroll
      for (int element = 0; element < kLaneSums; ++element) {
        const int column = Tiling::fragment_column(across) + lane_row(sum_owner(element));
        values[element] = sums[across][element] * lds.column_scales[column] * row_scales[element];
        if constexpr (Format::kAddsBias) values[element] += lds.biases[column];
      }
      Turn::template write<kOutput>(lds.shuffle, across, values);
    }
  }

  GEMMGATE_DEVICE void store_pass(const typename Turn::Lds& lds, int pass) const {
    const int64_t ldc = problem_.ldc;
    uint16_t* const corner = problem_.c + work_.row * ldc + work_.column;
    const int rows = problem_.m - work_.row, columns = problem_.n - work_.column;
    const bool aligned = (reinterpret_cast<std::uintptr_t>(corner) | 2 * ldc) % kChunkBytes == 0;

    if (problem_.options.stores == Stores::kFast && aligned && rows >= Tiling::kRows &&
        columns >= Tiling::kColumns) {
      Turn::read(lds, pass, [&](int row, int column, const uint16_t* outputs) {
        store(corner + row * ldc + column, load<Chunk>(outputs));
      });
      return;
    }
    Turn::read(lds, pass, [&](int row, int column, const uint16_t* outputs) {
      if (row >= rows) return;
      uint16_t* const to = corner + row * ldc + column;
      const int count = smaller(columns - column, Turn::kChunkOutputs);
      if (aligned && count == Turn::kChunkOutputs) return store(to, load<Chunk>(outputs));
      GEMMGATE_ROLLED
      for (int index = 0; index < count; ++index) to[index] = outputs[index];
    });
  }

  const Problem& problem_;
  const Work& work_;
  float row_scale_ = 1, column_scale_ = 1, bias_ = 0;
};

}  // namespace gemmgate::kernels
