#include "harness/diagnosis/misreadings.hpp"

#include <optional>

namespace gemmgate {

Prediction misreading(Sides sides, Misreading misread) {
  return [sides = std::move(sides), misread = std::move(misread)](const Sample& sample) {
    std::optional<DecodedLine> a;
    std::optional<DecodedLine> w;
    for (const Side side : sides) {
      DecodedLine& line = (side == Side::kA ? a : w).emplace(sample.line(side));
      misread(sample, line);
      line.evaluate();
    }
    return dot(a ? *a : *sample.a, w ? *w : *sample.w) + sample.bias;
  };
}

std::vector<Sides> sides_with(const Problem& problem,
                              const std::function<bool(const Format&)>& has) {
  std::vector<Sides> choices;
  for (const Side side : kSides) {
    if (has(problem.format(side))) choices.push_back({side});
  }
  if (choices.size() == kSides.size()) choices.push_back({Side::kA, Side::kW});
  return choices;
}

SideWords words_of(const Problem& problem, Side side) {
  if (side == Side::kW) return {values_of({side}), "weight", "column", 'n'};
  const Format& format = *problem.activations;
  const bool by_token = !format.is_grouped() && !format.scales_span_rows();
  return {values_of({side}), by_token ? "token" : "activation", "row", 'm'};
}

std::string_view values_of(const Sides& sides) {
  if (sides.size() > 1) return "both operands";
  return sides[0] == Side::kA ? "the activations" : "the weights";
}

}  // namespace gemmgate
