// In the parent: the operands in the layout that a kernel asks for. Every kind of subject hands
// these on, and not those of the vector.
#pragma once

#include "harness/subject.hpp"
#include "vectors/layouts.hpp"

namespace gemmgate {

/// It holds what the layout moves, and refers to the rest.
class ArrangedOperands {
 public:
  /// The operands that do not come with a call.
  ArrangedOperands(const Layout& layout, const Operands& weights);
  /// Those of one call, whose M is that of `problem`.
  ArrangedOperands(const Layout& layout, const Problem& problem, const CallInputs& inputs);

  /// Absent for an operand that is not among these. At M = 0, one may be present and have no bytes.
  const ArraySpec& spec(Operand operand) const { return specs_[static_cast<int>(operand)]; }
  std::span<const std::uint8_t> bytes(Operand operand) const;

 private:
  std::array<ArraySpec, kOperands.size()> specs_;
  std::array<Bytes, kOperands.size()> own_;
  std::array<std::span<const std::uint8_t>, kOperands.size()> others_;
};

}  // namespace gemmgate
