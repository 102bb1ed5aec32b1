// Makes operands from parts of others.
#include <algorithm>

#include "base/parallel.hpp"
#include "vectors/operands.hpp"

namespace gemmgate {
namespace {

// Where `origin` lies along the first two dimensions of an operand.
std::array<std::int64_t, 2> offsets_of(const Problem& problem, Operand operand, Shape origin) {
  const std::vector<std::int64_t> dims = problem.with_shape(origin).spec(operand).dims;
  const std::vector<std::int64_t> fixed = problem.with_shape({}).spec(operand).dims;
  return {dims[0] - fixed[0], dims.size() > 1 ? dims[1] : 0};
}

// An array is so many runs of pieces, and each piece belongs to `rows` rows of its side.
struct Pieces {
  std::int64_t runs = 1, rows = 1;
};

// `rows` is 0 if the array belongs to all of them.
Pieces pieces_of(const Problem& problem, Operand operand) {
  const Format& format = problem.format(side_of(operand));
  const SideOperands parts = operands_of(side_of(operand));
  const std::vector<std::int64_t> dims = problem.spec(operand).dims;
  if (operand == parts.codes) return {dims.size() > 2 ? dims[0] : 1, format.row_multiple()};
  if (operand == parts.global) return {.rows = 0};
  if (operand == Operand::kBias || operand == Operand::kWRef) return {};
  return {format.packing->scales_by_group ? dims[0] : 1, format.block.rows};
}

}  // namespace

void copy_rows(const Operands& from, Side side,
               const std::function<std::int64_t(std::int64_t)>& source, Operands& to) {
  for (const Operand operand : kOperands) {
    if (side_of(operand) != side || is_routing(operand) || from[operand].empty()) continue;
    const Pieces pieces = pieces_of(from, operand);
    if (pieces.rows == 0) {
      to[operand] = from[operand];
      continue;
    }
    const std::int64_t from_count = ceil_div(from.rows(side), pieces.rows);
    const std::int64_t count = ceil_div(to.rows(side), pieces.rows);
    const std::int64_t size = std::ssize(from[operand]) / (pieces.runs * from_count);
    to[operand].resize(pieces.runs * count * size);
    parallel_for(count, pieces.runs * size / 4, [&](std::int64_t piece) {
      const std::int64_t row = source(piece * pieces.rows);
      for (std::int64_t run = 0; run < pieces.runs; ++run) {
        std::uint8_t* target = &to[operand][(run * count + piece) * size];
        if (row == kNoRow) {
          std::fill_n(target, size, guard_word(from.type_of(operand)) & 0xFF);
        } else {
          std::copy_n(&from[operand][(run * from_count + row / pieces.rows) * size], size, target);
        }
      }
    });
  }
}

Operands slice(const Operands& operands, Shape origin, Shape size) {
  Operands part = allocate_operands(operands.with_shape(size));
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
