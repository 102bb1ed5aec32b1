// Weights that the matrix instructions take as they are: e4m3 and f16.
#pragma once

#include "kernels/formats/format.hpp"

namespace gemmgate::kernels {

template <class Tiling>
struct E4m3 : FormatDefaults<Tiling>, RowMajorCodes<Tiling, 8> {
  static GEMMGATE_DEVICE auto decode(const WeightSlab& slab, TileRow column, int k, int /*ref*/) {
    return operand_from_e4m3(E4m3::read_codes(slab, column, k));
  }
  static GEMMGATE_DEVICE float column_scale(const Problem& problem, int n) {
    return reinterpret_cast<const float*>(problem.w_scale)[n];
  }
};

template <class Tiling>
struct F16 : FormatDefaults<Tiling>, RowMajorCodes<Tiling, 16, kChunkBytes> {
  using Activations = F16Rows<Tiling>;
  static constexpr bool kReadsFragments = true;

  static GEMMGATE_DEVICE void read_fragment(const WeightSlab& slab, TileRow top, int k,
                                            HalfOperand (&rows)[kLanePieces]) {
    read_f16<typename F16::Codes, true>(slab.codes, top, k, rows);
  }
};

}  // namespace gemmgate::kernels
