#include "harness/results/case_result.hpp"

#include "vectors/vector.hpp"

namespace gemmgate {
namespace {

std::int64_t count_rows_to_cover_k(const Operands& operands) {
  std::vector<double> values(operands.shape.k);
  std::vector<bool> covered(operands.shape.k);
  std::int64_t missing = operands.shape.k;
  for (std::int64_t row = 0; row < operands.rows(Side::kA); ++row) {
    operands.terms(Side::kA, row, 0, values);
    for (std::size_t k = 0; k < values.size(); ++k) {
      if (values[k] == 0 || covered[k]) continue;
      covered[k] = true;
      --missing;
    }
    if (missing == 0) return row / operands.experts.input_rows(1) + 1;
  }
  return 0;
}

}  // namespace

VectorRecord record_of(const Vector& vector) {
  const VectorInfo& info = vector.info;
  const Operands& operands = vector.operands;
  return {.id = info.id,
          .weights = operands.weights->name,
          .activations = operands.activations->name,
          .bias = std::string(operands.bias != nullptr ? operands.bias->name : ""),
          .pattern = info.pattern,
          .hash = info.hash,
          .shape = operands.shape,
          .exact_bits = info.exact_bits,
          .seed = info.seed,
          .repeat_to = info.repeat_to,
          .rows_to_cover_k = info.exact_bits > 0 ? count_rows_to_cover_k(operands) : 0};
}

}  // namespace gemmgate
