// In the parent.
#include "harness/worker/arranged_operands.hpp"

namespace gemmgate {

ArrangedOperands::ArrangedOperands(const Layout& layout, const Operands& weights) {
  for (const Operand operand : kOperands) {
    if (comes_with_call(operand)) continue;
    const int index = static_cast<int>(operand);
    specs_[index] = layout.spec(weights, operand);
    if (operand == Operand::kWRef) {
      own_[index] = fold_references(weights);
    } else if (layout.moves(operand)) {
      own_[index] = layout.arrange(weights, operand);
    } else {
      others_[index] = weights[operand];
    }
  }
}

ArrangedOperands::ArrangedOperands(const Layout& layout, const Problem& problem,
                                   const CallInputs& inputs) {
  Operands call{problem, {}};
  for (const Operand operand : kOperands) {
    if (!comes_with_call(operand)) continue;
    const int index = static_cast<int>(operand);
    specs_[index] = layout.spec(problem, operand);
    if (layout.moves(operand)) {
      call[operand].assign(inputs[index].begin(), inputs[index].end());
      own_[index] = layout.arrange(call, operand);
    } else {
      others_[index] = inputs[index];
    }
  }
}

std::span<const std::uint8_t> ArrangedOperands::bytes(Operand operand) const {
  const int index = static_cast<int>(operand);
  return own_[index].empty() ? others_[index] : own_[index];
}

}  // namespace gemmgate
