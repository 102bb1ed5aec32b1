// W4A16: f16 activations, 4-bit weights with an f16 scale and a zero point for every 128 k, and an
// f16 bias. The last group may be partial.
//
// A code minus its zero point is exact in f16, and each group's sum is scaled in f32. So no weight
// is rounded, and the format has no `round=`.
#pragma once

#include "kernels/formats/format.hpp"
#include "kernels/gemm/gather.hpp"

namespace gemmgate::kernels {

class ScalesAndZeroPoints {
 public:
  static constexpr int kGroup = 128;
  struct Loaded {
    int zero;
    uint16_t scale;
  };
  struct alignas(8) Entry {
    uint32_t zero;  ///< As operand_from_u4 takes it.
    float scale;
  };

  GEMMGATE_DEVICE ScalesAndZeroPoints(const Problem& problem, const Work& work, int column)
      : zero_(row_of_groups<int, kGroup>(problem.w_base, work.column + column, problem.k)),
        scale_(row_of_groups<uint16_t, kGroup>(problem.w_scale, work.column + column, problem.k)) {}

  static GEMMGATE_DEVICE int rows_left(const Problem& problem, const Work& work) {
    return problem.n - work.column;
  }
  GEMMGATE_DEVICE Loaded load(int group) const { return {zero_[group], scale_[group]}; }
  static GEMMGATE_DEVICE Entry entry(Loaded group) {
    return {biased_zero_point(group.zero), f16_to_float(group.scale)};
  }

 private:
  const int* zero_;
  const uint16_t* scale_;
};

template <class Tiling>
struct W4A16 : FormatDefaults<Tiling>, RowMajorCodes<Tiling, 4> {
  using Activations = WideRows<Tiling, HalfOperand>;
  using Scales = Gather<Tiling, Tiling::kColumns, ScalesAndZeroPoints>;
  static constexpr int kScaledDepth = ScalesAndZeroPoints::kGroup;
  static constexpr bool kAddsBias = true;

  static GEMMGATE_DEVICE Scales scales(const Problem& problem, const Work& work) {
    return {problem, work};
  }
  static GEMMGATE_DEVICE auto decode(const WeightSlab& slab, TileRow column, int k, int /*ref*/) {
    return operand_from_u4(W4A16::read_codes(slab, column, k),
                           Scales::read(slab.scales, column.index(), k).zero);
  }
  static GEMMGATE_DEVICE float group_scale(const WeightSlab& slab, TileRow column, int k) {
    return Scales::read(slab.scales, column.index(), k).scale;
  }
  static GEMMGATE_DEVICE float bias(const Problem& problem, int n) {
    return f16_to_float(static_cast<const uint16_t*>(problem.bias)[n]);
  }
};

}  // namespace gemmgate::kernels
