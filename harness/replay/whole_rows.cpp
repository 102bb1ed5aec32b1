#include "harness/replay/whole_rows.hpp"

#include <utility>

namespace gemmgate {

std::optional<CallInputs> WholeRows::inputs(std::int64_t m, std::int64_t lda, bool mirrored) {
  const bool padded = lda > stored_.shape.k;
  if (m > stored_.shape.m || (mirrored && padded)) return std::nullopt;
  if (mirrored) return mirrored_inputs(m);
  CallInputs inputs = inputs_of(stored_, m);
  if (!padded) return inputs;
  if (std::exchange(lda_, lda) != lda) padded_ = padded_activations(stored_, lda);
  inputs[static_cast<int>(Operand::kA)] =
      std::span(padded_).first(m * stored_.activations->row_bytes(lda));
  return inputs;
}

// The first rows in reverse order are the last of all rows in reverse order, unless rows that share
// a scale must stay together.
std::optional<CallInputs> WholeRows::mirrored_inputs(std::int64_t m) {
  const Format& format = *stored_.activations;
  const std::int64_t rows = stored_.shape.m;
  if (format.row_multiple() > 1 || format.block_rows(rows) > 1) return std::nullopt;
  // How integers are negated depends on the codes in the rows at hand.
  if (!stored_.type_of(Operand::kA)->is_float()) return std::nullopt;
  if (!mirrored_) mirrored_ = arrange_call(stored_, rows, /*mirrored=*/true);
  CallInputs inputs = inputs_of(mirrored_->operands, m);
  for (std::size_t index = 0; index < inputs.size(); ++index)
    inputs[index] = std::span(mirrored_->operands[kOperands[index]]).last(inputs[index].size());
  return inputs;
}

}  // namespace gemmgate
