// Block-scaled e4m3, as in DeepSeek-V3. The activations have an f32 scale for every 128 k of a row,
// and the weights have one for every 128 k of 128 rows. The last blocks may be partial.
#pragma once

#include "kernels/formats/format.hpp"
#include "kernels/gemm/gather.hpp"

namespace gemmgate::kernels {

/// A tile's columns share their scale, so it is multiplied into the scales of the rows on the way
/// to LDS. The mainloop then spends one multiply-add on each sum, as it would for a single scale.
class BlockScaleProducts {
 public:
  static constexpr int kGroup = 128, kBlockColumns = 128;
  struct Loaded {
    float activations, weights;
  };
  using Entry = float;

  GEMMGATE_DEVICE BlockScaleProducts(const Problem& problem, const Work& work, int row)
      : a_scale_(row_of_groups<float, kGroup>(problem.a_scale, work.row + row, problem.k)),
        w_scale_(row_of_groups<float, kGroup>(problem.w_scale, work.column / kBlockColumns,
                                              problem.k)) {}

  static GEMMGATE_DEVICE int rows_left(const Problem& problem, const Work& work) {
    return problem.m - work.row;
  }
  GEMMGATE_DEVICE Loaded load(int group) const { return {a_scale_[group], w_scale_[group]}; }
  static GEMMGATE_DEVICE Entry entry(Loaded scales) { return scales.activations * scales.weights; }

 private:
  const float *a_scale_, *w_scale_;
};

template <class Tiling>
struct BlockFp8 : FormatDefaults<Tiling>, RowMajorCodes<Tiling, 8> {
  using Scales = Gather<Tiling, Tiling::kRows, BlockScaleProducts>;
  static constexpr int kScaledDepth = BlockScaleProducts::kGroup;
  static constexpr bool kScalesByRow = true;
  static_assert(BlockScaleProducts::kBlockColumns % Tiling::kColumns == 0);

  static GEMMGATE_DEVICE Scales scales(const Problem& problem, const Work& work) {
    return {problem, work};
  }
  static GEMMGATE_DEVICE auto decode(const WeightSlab& slab, TileRow column, int k, int /*ref*/) {
    return operand_from_e4m3(BlockFp8::read_codes(slab, column, k));
  }
  static GEMMGATE_DEVICE float group_scale(const WeightSlab& slab, TileRow row, int k) {
    return Scales::read(slab.scales, row.index(), k);
  }
};

}  // namespace gemmgate::kernels
