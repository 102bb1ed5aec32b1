// Refuses operands that have no defined product.
#include <algorithm>

#include "base/error.hpp"
#include "vectors/routing.hpp"

namespace gemmgate {
namespace {

bool has_infinity(const auto& numbers) {
  return std::ranges::any_of(numbers, [](double number) { return std::isinf(number); });
}

[[noreturn]] void refuse_infinity(std::string_view holder) {
  fail("{} holds an infinity, so the result would depend on the order of the sum", holder);
}

void check_side(const Operands& operands, Side side) {
  const Format& format = operands.format(side);
  const SideOperands parts = operands_of(side);
  if (std::isinf(operands.global(side))) refuse_infinity(name_of(parts.global));
  std::vector<double> terms(format.round != nullptr ? operands.shape.k : 0);
  const auto holder = [&](Operand part) {
    return name_of(format.scales_lie_among_codes() ? parts.codes : part);
  };
  for (std::int64_t row = 0; row < operands.rows(side); ++row) {
    const Line line = operands.load(side, row);
    if (format.element->has_infinity() && has_infinity(line.values))
      refuse_infinity(name_of(parts.codes));
    if (has_infinity(line.scales)) refuse_infinity(holder(parts.scale));
    if (has_infinity(line.offsets)) refuse_infinity(holder(parts.offset));
    // GPTQ stores a zero point less one, so it can give one above the largest code.
    const NumberType& element = *format.element;
    for (const double zero : line.zeros) {
      if (zero >= element.lowest() && zero <= element.largest + 1) continue;
      fail("{} holds {}, and a zero point of {} codes lies from {} to {}", name_of(parts.zero),
           zero, element.name, element.lowest(), element.largest + 1);
    }
    operands.terms(side, row, 0, terms);
    if (has_infinity(terms))
      refuse_infinity(strfmt("{}, once rounded to {},", name_of(parts.codes), format.round->name));
  }
  if (format.packing->check != nullptr) format.packing->check(operands, side);
}

void check_weights(const Operands& operands) {
  check_side(operands, Side::kW);
  for (std::int64_t n = 0; n < operands.shape.n; ++n) {
    if (std::isinf(operands.bias_at(n))) refuse_infinity(name_of(Operand::kBias));
  }
}

}  // namespace

void check_values(const Operands& operands) {
  check_side(operands, Side::kA);
  if (operands.experts.any()) check_routing(operands);
  for_each_matrix(operands, check_weights);
}

}  // namespace gemmgate
