// Other operands than a vector's own, whose product is known all the same, and the way back from
// their output to the vector's.
#pragma once

#include <utility>

#include "harness/subject.hpp"

namespace gemmgate {

/// A and its scales for a launch that does not take the stored rows as they are. Mirrored rows are
/// negated, and in reverse order.
std::pair<Bytes, Bytes> arrange_activations(const Operands& operands, const Launch& launch,
                                            bool mirrored);
/// Reverses the rows and negates them, but for poison. Doing it twice changes nothing.
void mirror_output(MutableOutputView output, std::int64_t rows);

/// Reverses the columns of the weights and of their scales. Where a format stores columns in
/// blocks, it reverses the blocks.
Operands with_reversed_columns(Operands operands);
/// The same for each row of an output.
void reverse_columns(MutableOutputView output, const Problem& problem);

}  // namespace gemmgate
