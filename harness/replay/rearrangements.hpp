// Other operands than a vector's own, whose product is known all the same, and the way back from
// their output to the vector's.
#pragma once

#include "harness/subject.hpp"

namespace gemmgate {

/// The row of one side that a reversal puts at `row`, of `rows` in all. Rows that share scales stay
/// together, so a partial last block keeps its place. Doing it twice changes nothing.
std::int64_t reversed_row(const Format& format, std::int64_t rows, std::int64_t row);

/// The operands that come with one call. The weights are left out.
struct CallOperands {
  Operands operands;
  /// The activations and the bias are negated, and with them the output. It is false for a mirrored
  /// call too if the format cannot negate them, as with -128 under a scale that has no sign.
  bool negated = false;
};

/// `m` rows, in which the stored ones repeat. Mirrored rows are in reverse order, and negated.
CallOperands arrange_call(const Operands& stored, std::int64_t m, bool mirrored);
/// Negates the activations and the bias. False if the format cannot, and then nothing is changed.
bool negate_call(Operands& call);
/// Negates all words but poison.
void negate_output(MutableOutputView output);
/// The rows of `a`, `lda` codes apart, with its guard_word between them.
Bytes padded_activations(const Operands& operands, std::int64_t lda);
/// Does the same to the rows of an output, but for poison. Doing it twice changes nothing.
void mirror_output(MutableOutputView output, const CallOperands& call);

/// Reverses the columns of the weights, with their scales and the bias.
Operands with_reversed_columns(const Operands& operands);
/// The same for each row of an output.
void reverse_columns(MutableOutputView output, const Problem& problem);

}  // namespace gemmgate
