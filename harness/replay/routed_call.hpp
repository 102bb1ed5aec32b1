// One call of a grouped GEMM, in the routing layout that its kernel takes, and the way back from
// its output to the rows of the vector.
#pragma once

#include "harness/subject.hpp"

namespace gemmgate {

/// How a call's tokens differ from the stored ones.
enum class Tokens {
  kPlain,
  kMirrored,  ///< in reverse order, and negated with the bias where the format can
  /// They go to other experts, in other numbers. Nobody knows the answer to such a call.
  kRerouted,
};

struct RoutedCall {
  Operands operands;  ///< all that comes with a call
  /// Where the kernel puts each row of the vector's output. kNoRow: it need not write that one.
  std::vector<std::int64_t> places;
  bool negated = false;
};

/// For `m` tokens, in which the stored ones repeat.
RoutedCall route_call(const Operands& stored, const Configuration& kernel, std::int64_t m,
                      Tokens tokens);

/// Moves the rows of the kernel's output to where the vector has them, negates them back, and gives
/// them. A row that the kernel need not write becomes zero.
MutableOutputView gather_output(MutableOutputView output, const RoutedCall& call);

}  // namespace gemmgate
