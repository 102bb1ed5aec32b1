#include "python/core/codecs.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace gemmgate::python {
namespace {

std::string described(const std::vector<std::int64_t>& shape, std::int64_t bytes) {
  std::string text;
  for (const std::int64_t size : shape) text += strfmt("[{}]", size);
  return shape.empty() ? "none" : strfmt("{} in {}", text, counted(bytes, "byte"));
}

void fill(Operands& operands, Operand operand, const RawArray& given) {
  const ArraySpec spec = operands.spec(operand);
  const std::int64_t bytes = std::ssize(given.content);
  if (given.shape != spec.dims || (spec.present() && bytes != spec.bytes())) {
    fail("{} does not fit {} weights: expected {}, got {}", name_of(operand),
         operands.weights->name, described(spec.dims, spec.bytes()), described(given.shape, bytes));
  }
  operands[operand].assign(given.content.begin(), given.content.end());
}

}  // namespace

std::pair<Shape, std::vector<double>> decode_weights(const std::string& format_name,
                                                     const RawArray& w, const RawArray& w_scale,
                                                     const RawArray& w_ref) {
  const Format& format = find_weight_format(format_name);
  if (w.shape.size() < 2 || w.content.empty()) fail("w is not a matrix");
  const bool tiled = w.shape.size() > 2;
  const std::int64_t columns = tiled ? w.shape[1] * format.row_multiple() : w.shape[0];
  const std::int64_t step = format.k_multiple();
  const std::int64_t depth = std::ssize(w.content) / columns * step / format.row_bytes(step);
  Operands operands = allocate_operands({{1, columns, depth}, &format});
  fill(operands, Operand::kW, w);
  fill(operands, Operand::kWScale, w_scale);
  if (format.packing->folds) {
    operands[Operand::kWRef] = largest_scales(operands);
    if (!w_ref.shape.empty()) fill(operands, Operand::kWRef, w_ref);
  }

  std::vector<double> weights(columns * depth);
  for (std::int64_t n = 0; n < columns; ++n) {
    const std::span<double> column = std::span(weights).subspan(n * depth, depth);
    operands.terms(Side::kW, n, 0, column);
    for (double& weight : column) weight *= operands.factor(Side::kW, n);
  }
  return {operands.shape, std::move(weights)};
}

}  // namespace gemmgate::python
