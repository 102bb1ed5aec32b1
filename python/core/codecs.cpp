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
  if (given.shape != spec.dims || bytes != spec.bytes()) {
    const Side side = side_of(operand);
    fail("{} does not fit {} {}: expected {}, got {}", name_of(operand), operands.format(side).name,
         side == Side::kA ? "activations" : "weights", described(spec.dims, spec.bytes()),
         described(given.shape, bytes));
  }
  operands[operand].assign(given.content.begin(), given.content.end());
}

// The side's rows and K, as far as its codes tell. They may have no rows.
Shape shape_of(const Format& format, Operand operand, const RawArray& codes) {
  const bool tiled = codes.shape.size() > 2;
  if (codes.shape.size() < 2 || codes.shape[1] == 0) fail("{} is not a matrix", name_of(operand));
  const std::int64_t rows = tiled ? codes.shape[1] * format.row_multiple() : codes.shape[0];
  const std::int64_t row_bytes =
      tiled ? std::ssize(codes.content) / rows : codes.shape[1] * codes.element_bytes;
  const std::int64_t step = format.k_multiple();
  return {rows, rows, std::max<std::int64_t>(row_bytes / format.row_bytes(step), 1) * step};
}

}  // namespace

Decoded decode_side(Side side, const std::string& format_name,
                    const std::map<std::string, RawArray>& arrays) {
  const Format& format = find_format(format_name, side);
  const auto given = [&](Operand operand) {
    const auto found = arrays.find(std::string(name_of(operand)));
    return found != arrays.end() ? found->second : RawArray{};
  };
  const SideOperands parts = operands_of(side);
  Operands operands{{shape_of(format, parts.codes, given(parts.codes)), &format, &format}, {}};
  for (const Operand operand : {parts.codes, parts.scale, parts.zero, parts.offset, parts.global})
    fill(operands, operand, given(operand));
  if (format.packing->folds) {
    operands[Operand::kWRef] = largest_scales(operands);
    if (!given(Operand::kWRef).shape.empty()) fill(operands, Operand::kWRef, given(Operand::kWRef));
  }

  const std::int64_t k = operands.shape.k;
  Decoded decoded{operands.rows(side), k, std::vector<double>(operands.rows(side) * k)};
  for (std::int64_t row = 0; row < decoded.rows; ++row) {
    const std::span<double> values = std::span(decoded.values).subspan(row * k, k);
    operands.terms(side, row, 0, values);
    const double factor = operands.factor(side, row);
    for (double& value : values) value *= factor;
  }
  return decoded;
}

}  // namespace gemmgate::python
