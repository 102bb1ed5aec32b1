#include "vectors/operands.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/memory.hpp"

namespace gemmgate {
namespace {

bool holds_infinity(const Bytes& bytes, ElementType type) {
  if (type == ElementType::kHalf) {
    for (std::size_t i = 0; i < bytes.size() / 2; ++i) {
      if ((element<std::uint16_t>(bytes, i) & 0x7FFF) == 0x7C00) return true;
    }
  } else if (type == ElementType::kFloat) {
    for (std::size_t i = 0; i < bytes.size() / 4; ++i) {
      if (std::isinf(element<float>(bytes, i))) return true;
    }
  }
  return false;
}

// Zero, which E8M0 does not have, gets the least scale.
std::uint8_t encode_e8m0(double scale) {
  if (std::isnan(scale)) return 255;
  return scale == 0 ? 0 : std::clamp(std::ilogb(scale), -127, 127) + 127;
}

// Where `origin` lies along the first two dimensions of an operand.
std::array<std::int64_t, 2> offsets_of(const Problem& problem, Operand operand, Shape origin) {
  Problem corner = problem;
  corner.shape = origin;
  const std::vector<std::int64_t> dims = corner.spec(operand).dims;
  return {dims[0], dims.size() > 1 ? dims[1] : 0};
}

}  // namespace

std::string_view name_of(Operand operand) {
  constexpr std::array<std::string_view, kOperands.size()> kNames{"a", "a_scale", "w", "w_scale",
                                                                  "w_ref"};
  return kNames[static_cast<int>(operand)];
}

ArraySpec Problem::spec(Operand operand) const {
  const auto [m, n, k] = shape;
  const bool fp8 = activations->bits == 8;
  switch (operand) {
    case Operand::kA:
      return {fp8 ? ElementType::kUint8 : ElementType::kHalf, {m, k}};
    case Operand::kAScale:
      return fp8 ? ArraySpec{ElementType::kFloat, {m}} : ArraySpec{};
    case Operand::kW:
      return weights->w_spec(n, k);
    case Operand::kWRef:
      return weights->stores_w_ref ? ArraySpec{ElementType::kUint8, {n}} : ArraySpec{};
    case Operand::kWScale:
      break;
  }
  switch (weights->scales) {
    case ScaleType::kF32PerColumn:
      return {ElementType::kFloat, {n}};
    case ScaleType::kE8M0PerGroup:
      return {ElementType::kUint8, {k / weights->group, n}};
    case ScaleType::kF16PerGroup:
      return {ElementType::kHalf, {k / weights->group, n}};
    case ScaleType::kNone:
      break;
  }
  return {};
}

std::int64_t Problem::operand_bytes() const {
  std::int64_t total = 0;
  for (const Operand operand : kOperands) total += spec(operand).bytes();
  return total;
}

void Operands::decode_activations(std::int64_t m, std::span<float> values) const {
  decode_row(*activations, &(*this)[Operand::kA][m * shape.k * activations->bytes()], values);
}

void Operands::encode_activations(std::int64_t m, std::span<const float> values) {
  encode_row(*activations, values, &(*this)[Operand::kA][m * shape.k * activations->bytes()]);
}

double Operands::token_scale(std::int64_t m) const {
  const Bytes& scales = (*this)[Operand::kAScale];
  return scales.empty() ? 1 : element<float>(scales, m);
}

void Operands::set_token_scale(std::int64_t m, double scale) {
  Bytes& scales = (*this)[Operand::kAScale];
  if (!scales.empty()) set_element<float>(scales, m, scale);
}

double Operands::weight_scale(std::int64_t n, std::int64_t group) const {
  const Bytes& scales = (*this)[Operand::kWScale];
  const std::int64_t index = group * shape.n + n;
  switch (weights->scales) {
    case ScaleType::kF32PerColumn:
      return element<float>(scales, index);
    case ScaleType::kE8M0PerGroup:
      return decode_e8m0(scales[index]);
    case ScaleType::kF16PerGroup:
      return decode(kF16, element<std::uint16_t>(scales, index));
    case ScaleType::kNone:
      break;
  }
  return 1;
}

void Operands::set_weight_scale(std::int64_t n, std::int64_t group, double scale) {
  Bytes& scales = (*this)[Operand::kWScale];
  const std::int64_t index = group * shape.n + n;
  switch (weights->scales) {
    case ScaleType::kF32PerColumn:
      set_element<float>(scales, index, scale);
      break;
    case ScaleType::kE8M0PerGroup:
      scales[index] = encode_e8m0(scale);
      break;
    case ScaleType::kF16PerGroup:
      set_element<std::uint16_t>(scales, index, encode(kF16, scale));
      break;
    case ScaleType::kNone:
      break;
  }
}

Operands allocate_operands(const Problem& problem) {
  check_shape(*problem.weights, problem.shape);
  check_activations(*problem.weights, *problem.activations);
  require_memory(problem.operand_bytes(), "shape " + to_string(problem.shape));
  Operands operands{problem, {}};
  for (const Operand operand : kOperands)
    resize_on_all_cores(operands[operand], problem.spec(operand).bytes());
  return operands;
}

Bytes largest_scales(const Operands& operands) {
  Bytes largest(operands.shape.n);
  const Bytes& scales = operands[Operand::kWScale];
  for (std::size_t row = 0; row < scales.size(); row += largest.size()) {
    for (std::size_t n = 0; n < largest.size(); ++n)
      largest[n] = std::max(largest[n], scales[row + n]);
  }
  return largest;
}

Bytes fold_references(const Operands& operands) {
  const bool needs_default = operands.weights->codes == &kE2M1 && operands[Operand::kWRef].empty();
  return needs_default ? largest_scales(operands) : operands[Operand::kWRef];
}

void check_values(const Operands& operands) {
  for (const Operand operand : kOperands) {
    if (holds_infinity(operands[operand], operands.spec(operand).type)) {
      fail("{} holds an infinity, so the result would depend on the order of the sum",
           name_of(operand));
    }
  }
  const Bytes& references = operands[Operand::kWRef];
  if (references.empty()) return;
  const Bytes largest = largest_scales(operands);
  for (std::size_t n = 0; n < largest.size(); ++n) {
    if (references[n] < largest[n]) {
      fail("w_ref[{}] is {}, below that column's largest scale byte, {}", n, references[n],
           largest[n]);
    }
    if (references[n] == 255) fail("w_ref[{}] is 255, which is NaN and cannot be folded", n);
  }
}

Operands slice(const Operands& operands, Shape origin, Shape size) {
  Operands part = allocate_operands({size, operands.weights, operands.activations});
  for (const Operand operand : kOperands) {
    const ArraySpec from = operands.spec(operand);
    const ArraySpec to = part.spec(operand);
    if (!to.present()) continue;
    const auto [first_row, first_column] = offsets_of(operands, operand, origin);
    const std::int64_t from_pitch = from.bytes() / from.dims[0];
    const std::int64_t to_pitch = to.bytes() / to.dims[0];
    const std::int64_t skipped =
        from.dims.size() > 1 ? first_column * (from_pitch / from.dims[1]) : 0;
    for (std::int64_t row = 0; row < to.dims[0]; ++row) {
      std::copy_n(&operands[operand][(first_row + row) * from_pitch + skipped], to_pitch,
                  &part[operand][row * to_pitch]);
    }
  }
  if (!operands[Operand::kWRef].empty()) {  // plain mxfp4 may bring its own, too
    const auto first = operands[Operand::kWRef].begin() + origin.n;
    part[Operand::kWRef].assign(first, first + size.n);
  }
  return part;
}

}  // namespace gemmgate
