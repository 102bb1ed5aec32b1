#include "vectors/operands.hpp"

#include <algorithm>

#include "base/memory.hpp"
#include "base/parallel.hpp"

namespace gemmgate {
namespace {

// Terms are decoded in pieces of this many, which is a multiple of every format's k_multiple.
constexpr std::int64_t kCodesAtOnce = 256;

// Without a type, it is an i32.
double read_number(const Bytes& bytes, const NumberType* type, std::int64_t index) {
  if (type == nullptr) return element<std::int32_t>(bytes, index);
  if (type->bytes() == 4) return element<float>(bytes, index);
  if (type->is_exponent()) return decode_e8m0(bytes[index]);
  return decode(*type, type->bytes() == 2 ? element<std::uint16_t>(bytes, index) : bytes[index]);
}

void write_number(Bytes& bytes, const NumberType* type, std::int64_t index, double value) {
  const std::uint32_t code =
      type != nullptr ? encode(*type, value) : static_cast<std::int32_t>(value);
  const int size = type != nullptr ? type->bytes() : sizeof(std::int32_t);
  std::memcpy(&bytes[index * size], &code, size);
}

GEMMGATE_VECTORIZED void add_to(std::span<float> values, float addend) {
  for (float& value : values) value += addend;
}

GEMMGATE_VECTORIZED void scale_codes(const float* codes, std::int64_t count, Scaling scaling,
                                     double* terms) {
  for (std::int64_t i = 0; i < count; ++i)
    terms[i] = (codes[i] - scaling.zero) * scaling.scale + scaling.offset;
}

// Adding and removing a number whose last place is that of the type makes the processor round.
GEMMGATE_VECTORIZED void round_terms(const NumberType& type, std::span<double> terms, double unit) {
  const double last_place = std::ldexp(1.5, 52 - type.mantissa_bits);
  const double smallest_normal = type.smallest_normal();
  const double largest = type.largest;
  for (double& term : terms) {
    const double binade =
        __builtin_bit_cast(double, __builtin_bit_cast(std::uint64_t, term) & 0x7FF0000000000000);
    const double rounder = (binade > smallest_normal ? binade : smallest_normal) * last_place;
    const double rounded = (term + rounder) - rounder;
    term = rounded * (__builtin_fabs(rounded) > largest ? INFINITY : unit);
  }
}

}  // namespace

Line::Line(const Format& format, std::int64_t k)
    : values(k),
      scales(format.group_count(k), 1),
      zeros(scales.size(), format.zero),
      offsets(scales.size()),
      group_size(format.group_size(k)) {}

std::span<float> Line::group(std::int64_t index) {
  const std::span<float> rest = std::span(values).subspan(index * group_size);
  return rest.first(std::min(group_size, std::ssize(rest)));
}

std::span<const float> Line::group(std::int64_t index) const {
  const std::span<const float> rest = std::span(values).subspan(index * group_size);
  return rest.first(std::min(group_size, std::ssize(rest)));
}

double Operands::number(Operand operand, std::int64_t index) const {
  return read_number((*this)[operand], type_of(operand), index);
}

void Operands::set_number(Operand operand, std::int64_t index, double value) {
  write_number((*this)[operand], type_of(operand), index, value);
}

std::int64_t Operands::block_index(Side side, std::int64_t row, std::int64_t group) const {
  const Format& owner = format(side);
  if (owner.packing->scales_by_group) return group * rows(side) + row;
  return (owner.block.rows > 0 ? row / owner.block.rows : 0) * owner.group_count(shape.k) + group;
}

Scaling Operands::scaling(Side side, std::int64_t row, std::int64_t group) const {
  const Format& owner = format(side);
  if (owner.scales_lie_among_codes()) return owner.packing->read_scaling(*this, side, row, group);
  const SideOperands parts = operands_of(side);
  const std::int64_t index = block_index(side, row, group);
  return {
      .scale = owner.scale != nullptr ? read_number((*this)[parts.scale], owner.scale, index) : 1,
      .zero = owner.has_zeros ? number(parts.zero, index) : owner.zero,
      .offset =
          owner.offset != nullptr ? read_number((*this)[parts.offset], owner.offset, index) : 0};
}

double Operands::global(Side side) const {
  return format(side).has_global ? number(operands_of(side).global, 0) : 1;
}

Line Operands::load(Side side, std::int64_t row) const {
  Line line(format(side), shape.k);
  format(side).packing->decode(*this, side, row, 0, line.values);
  for (std::size_t group = 0; group < line.scales.size(); ++group) {
    const auto [scale, zero, offset] = scaling(side, row, group);
    line.scales[group] = scale;
    line.zeros[group] = zero;
    line.offsets[group] = offset;
    if (zero != 0) add_to(line.group(group), -zero);
  }
  return line;
}

void Operands::store(Side side, std::int64_t row, const Line& line) {
  const Format& owner = format(side);
  if (owner.has_zero_point()) {
    Line codes = line;
    for (std::size_t group = 0; group < line.zeros.size(); ++group)
      add_to(codes.group(group), line.zeros[group]);
    owner.packing->encode(*this, side, row, codes.values, line);
  } else {
    owner.packing->encode(*this, side, row, line.values, line);
  }
  if (owner.scales_lie_among_codes() || row % owner.block_rows(rows(side)) != 0) return;
  const SideOperands parts = operands_of(side);
  for (std::size_t group = 0; group < line.scales.size(); ++group) {
    const std::int64_t index = block_index(side, row, group);
    if (owner.scale != nullptr)
      write_number((*this)[parts.scale], owner.scale, index, line.scales[group]);
    if (owner.has_zeros) set_number(parts.zero, index, line.zeros[group]);
    if (owner.offset != nullptr)
      write_number((*this)[parts.offset], owner.offset, index, line.offsets[group]);
  }
}

double Operands::factor(Side side, std::int64_t row) const {
  return global(side) * (format(side).scales_whole_sum() ? scaling(side, row, 0).scale : 1);
}

void Operands::terms(Side side, std::int64_t row, std::int64_t first_k, std::span<double> terms,
                     double unit) const {
  const Format& owner = format(side);
  const std::int64_t size = owner.group_size(shape.k);
  const double early_unit = owner.round != nullptr ? 1 : unit;
  std::array<float, kCodesAtOnce> codes;
  for (std::int64_t start = 0; start < std::ssize(terms); start += kCodesAtOnce) {
    const std::int64_t count = std::min(kCodesAtOnce, std::ssize(terms) - start);
    owner.packing->decode(*this, side, row, first_k + start, std::span(codes).first(count));
    for (std::int64_t i = 0, run = 0; i < count; i += run) {
      const std::int64_t k = first_k + start + i;
      run = std::min(size - k % size, count - i);
      Scaling block = scaling(side, row, k / size);
      block.scale = (owner.scales_whole_sum() ? 1 : block.scale) * early_unit;
      block.offset *= early_unit;
      scale_codes(&codes[i], run, block, &terms[start + i]);
    }
  }
  if (owner.round != nullptr) round_terms(*owner.round, terms, unit);
}

Operands allocate_operands(const Problem& problem) {
  check_shape(problem);
  require_memory(problem.operand_bytes(), "shape " + to_string(problem.shape));
  Operands operands{problem, {}};
  for (const Operand operand : kOperands)
    resize_on_all_cores(operands[operand], problem.spec(operand).bytes());
  return operands;
}

}  // namespace gemmgate
