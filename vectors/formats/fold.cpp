// MXFP4 weights for kernels that may fold the scales: read as they are, or through the fold.
#include "vectors/formats/fold.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "vectors/formats/packings.hpp"
#include "vectors/routing.hpp"

namespace gemmgate {
namespace {

constexpr std::int64_t kBlock = 32;

void decode_folded(const Operands& operands, Side side, std::int64_t n, std::int64_t first_k,
                   std::span<float> values) {
  decode_row_codes(operands, side, n, first_k, values);
  for (std::size_t offset = 0; offset < values.size(); offset += kBlock) {
    const std::int64_t block = (first_k + offset) / kBlock;
    const int distance =
        operands[Operand::kWRef][n] - operands[Operand::kWScale][block * operands.shape.n + n];
    if (distance <= kLosslessFold) continue;
    for (float& value : values.subspan(offset, kBlock)) value = folded_value(value, distance);
  }
}

void check_references(const Operands& operands, Side /*side*/) {
  const Bytes& references = operands[Operand::kWRef];
  if (references.empty()) return;
  const Bytes largest = largest_scales(operands);
  for (std::size_t n = 0; n < largest.size(); ++n) {
    if (references[n] < largest[n]) {
      fail("w_ref[{}] is {}, below that column's largest scale byte, {}", n, references[n],
           largest[n]);
    }
    if (references[n] == 255) fail("w_ref[{}] is 255, which is NaN and cannot be folded", n);
  }
}

constexpr Packing mxfp4_packing(bool folds) {
  return {.k_multiple = kBlock,
          .scales_by_group = true,
          .offers_reference = true,
          .folds = folds,
          .codes_spec = row_codes_spec,
          .decode = folds ? decode_folded : decode_row_codes,
          .encode = encode_row_codes,
          .check = check_references};
}

}  // namespace

Bytes largest_scales(const Operands& operands) {
  if (operands.experts.any()) return stack_over_experts(operands, largest_scales);
  Bytes largest(operands.shape.n);
  const Bytes& scales = operands[Operand::kWScale];
  for (std::size_t row = 0; row < scales.size(); row += largest.size()) {
    for (std::size_t n = 0; n < largest.size(); ++n)
      largest[n] = std::max(largest[n], scales[row + n]);
  }
  return largest;
}

Bytes fold_references(const Operands& operands) {
  const bool needs_default =
      operands.weights->packing->offers_reference && operands[Operand::kWRef].empty();
  return needs_default ? largest_scales(operands) : operands[Operand::kWRef];
}

float folded_value(float value, int distance) {
  const int shift = std::clamp(distance, 0, 15);
  return std::ldexp(round_to(kE4M3, std::ldexp(value, -shift), Rounding::kNearestTowardZero),
                    shift);
}

FoldLoss measure_fold(const Operands& operands) {
  const Bytes references = fold_references(operands);
  const auto [rows, columns, depth] = operands.shape;
  std::vector<float> values(depth);
  FoldLoss loss;
  double lost = 0;
  double total = 0;
  for (std::int64_t n = 0; n < columns; ++n) {
    if (references[n] == 255) continue;  // NaN, with or without the fold
    decode_row_codes(operands, Side::kW, n, 0, values);
    for (std::int64_t group = 0; group < depth / kBlock; ++group) {
      const double scale = operands.scaling(Side::kW, n, group).scale;
      const int distance = references[n] - operands[Operand::kWScale][group * columns + n];
      for (const float value : std::span(values).subspan(group * kBlock, kBlock)) {
        if (value == 0) continue;
        const double error =
            distance <= kLosslessFold ? 0 : (folded_value(value, distance) - value) * scale;
        loss.widest = std::max(loss.widest, distance);
        loss.changed += error != 0 ? 1 : 0;
        lost += error * error;
        total += value * scale * value * scale;
      }
    }
  }
  if (loss.changed > 0) loss.relative_error = std::sqrt(lost / total);
  return loss;
}

constinit const Packing kMxfp4Packing = mxfp4_packing(false);
constinit const Packing kFoldedPacking = mxfp4_packing(true);

}  // namespace gemmgate
