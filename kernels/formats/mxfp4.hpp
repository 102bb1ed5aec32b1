// MXFP4 weights: E2M1 codes with an E8M0 scale for every 32 k, applied exactly or folded.
#pragma once

#include "kernels/formats/format.hpp"

namespace gemmgate::kernels {

/// 2^(byte - 127). Byte 0 is an f32 subnormal, and 255 is NaN.
GEMMGATE_DEVICE float e8m0_to_float(int byte) {
  const float power = fmaxf(bit_cast<float>(byte << 23), 0x1p-127F);
  return power * 0.0F + power;  // Turns infinity into NaN in one instruction.
}

/// The e4m3 codes of the eight E2M1 magnitudes times 2^-shift, with ties rounded toward zero.
__host__ __device__ constexpr Words<2> e2m1_as_e4m3(int shift) {
  constexpr int kInHalves[] = {0, 1, 2, 3, 4, 6, 8, 12};
  Words<2> codes{};
  for (int index = 0; index < 8; ++index) {
    // In units of 2^-9, a value below 16 is its own code, and each further binade adds 8.
    int units = ((kInHalves[index] << 9) + (1 << shift) - 1) >> (shift + 1);
    int code = 0;
    for (; units >= 16; units /= 2) code += 8;
    codes.word[index / 4] |= static_cast<uint32_t>(code + units) << (index % 4 * 8);
  }
  return codes;
}

GEMMGATE_DEVICE auto operand_from_e2m1(Words<kLaneDepth / 8> nibbles, Words<2> magnitudes) {
  Words<2> codes[kLaneDepth / 8];
#pragma unroll
  for (int word = 0; word < kLaneDepth / 8; ++word) {
    codes[word] = look_up_signed(nibbles.word[word], magnitudes);
  }
  return operand_from_e4m3(bit_cast<Words<kLaneDepth / 4>>(codes));
}

/// Fragment order: [N / 16][K / 8][16] words of eight k each.
template <class Tiling>
struct NibblesInFragments {
  static constexpr int kBytesPerK = kFragment / 2;
  using Codes =
      LdsTile<Tiling::kColumns / kFragment, Tiling::kDepth * kBytesPerK, Depth::kAlongRows>;

  static GEMMGATE_DEVICE Region codes(const Problem& problem, int n, int k) {
    return dense_array(problem.w, problem.n / kFragment, problem.k * kBytesPerK)
        .from(n / kFragment, k * kBytesPerK);
  }
  static GEMMGATE_DEVICE auto read_codes(const WeightSlab& slab, TileRow column, int k) {
    Words<kLaneDepth / 8> words;
#pragma unroll
    for (int word = 0; word < kLaneDepth / 8; ++word) {
      const int byte = (k + 8 * word) * kBytesPerK + column.index() % kFragment * 4;
      words.word[word] =
          load<uint32_t>(Codes::address(slab.codes, column.index() / kFragment, byte));
    }
    return words;
  }
};

/// True MXFP4 for every scale byte: each block's sum is scaled in f32.
template <class Tiling>
struct Mxfp4 : GroupScaled<Tiling, uint8_t, 32>, RowMajorCodes<Tiling, 4> {
  static constexpr int kScaledDepth = 32;

  static GEMMGATE_DEVICE auto decode(const WeightSlab& slab, TileRow column, int k, int /*ref*/) {
    constexpr Words<2> kMagnitudes = e2m1_as_e4m3(0);
    return operand_from_e2m1(Mxfp4::read_codes(slab, column, k), kMagnitudes);
  }
  static GEMMGATE_DEVICE float group_scale(const WeightSlab& slab, TileRow column, int k) {
    return e8m0_to_float(Mxfp4::stored_scale(slab, column, k));
  }
};

struct FoldTable {
  static constexpr int kLargestShift = 15;
  Words<2> magnitudes[kLargestShift + 1];
};

constexpr FoldTable make_fold_table() {
  FoldTable table{};
  for (int shift = 0; shift <= FoldTable::kLargestShift; ++shift) {
    table.magnitudes[shift] = e2m1_as_e4m3(shift);
  }
  return table;
}

static __device__ const FoldTable kFoldTable = make_fold_table();

/// The fold: a block's distance below its column's reference scale moves into the e4m3 weight, so
/// that the inner loop scales nothing.
template <class Tiling, class Layout>
struct Folded : GroupScaled<Tiling, uint8_t, 32>, Layout {
  static GEMMGATE_DEVICE auto decode(const WeightSlab& slab, TileRow column, int k, int ref) {
    const int distance = ref - Folded::stored_scale(slab, column, k);
    const int shift = smaller(larger(distance, 0), FoldTable::kLargestShift);
    return operand_from_e2m1(Layout::read_codes(slab, column, k), kFoldTable.magnitudes[shift]);
  }
  static GEMMGATE_DEVICE int column_ref(const Problem& problem, int n) { return problem.w_base[n]; }
  static GEMMGATE_DEVICE float column_scale(const Problem& problem, int n) {
    return e8m0_to_float(problem.w_base[n]);
  }
};

template <class Tiling>
struct FoldedRows : Folded<Tiling, RowMajorCodes<Tiling, 4>> {};

template <class Tiling>
struct FoldedFragments : Folded<Tiling, NibblesInFragments<Tiling>> {};

}  // namespace gemmgate::kernels
