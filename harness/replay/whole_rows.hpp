// All rows of a vector, mirrored or padded once. The cases at each M take theirs from these.
#pragma once

#include <optional>

#include "harness/replay/rearrangements.hpp"

namespace gemmgate {

class WholeRows {
 public:
  /// `stored` must outlive this, and have no experts.
  explicit WholeRows(const Operands& stored) : stored_(stored) {}

  /// The inputs of arrange_call(stored, m, mirrored), with rows `lda` codes apart. Mirrored ones
  /// are negated. Empty if they are no part of those for all rows.
  std::optional<CallInputs> inputs(std::int64_t m, std::int64_t lda, bool mirrored);

 private:
  std::optional<CallInputs> mirrored_inputs(std::int64_t m);

  const Operands& stored_;
  std::optional<CallOperands> mirrored_;
  std::int64_t lda_ = 0;
  Bytes padded_;
};

}  // namespace gemmgate
