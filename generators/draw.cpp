#include "generators/draw.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/interrupt.hpp"
#include "base/parallel.hpp"
#include "generators/bias.hpp"
#include "generators/fitting.hpp"

namespace gemmgate {
namespace {

enum Stream : std::uint64_t {
  kShared,
  kColumns,
  kRows,
  kReferences,
  kNans,
  kZeros,
  kOffsets,
  kGlobals,
  kBiases
};

// The two differ, and their product is not 1. That of a model takes the scales to the top of e4m3.
double draw_global(Side side, const Pattern& pattern, Random random) {
  const double low_bits = pattern.fine_global == side ? significand(random, 13) : 1;
  if (!pattern.quantizes) return (side == Side::kA ? 2 : 0.25) * low_bits;
  return significand(random, 24) * (side == Side::kA ? 0x1p-8 : 0x1p-15);
}

void draw_lines(Operands& operands, Side side, const Pattern& pattern, Random random) {
  const Format& format = operands.format(side);
  const std::int64_t rows = operands.rows(side);
  const Stream stream = side == Side::kA ? kRows : kColumns;
  if (format.has_global) {
    operands.set_number(operands_of(side).global, 0,
                        draw_global(side, pattern, random.fork(kGlobals).fork(stream)));
  }
  const auto draw_line = [&](std::int64_t index, const Line* block) {
    Draft draft{Line(format, operands.shape.k),
                operands,
                format,
                random.fork(kShared),
                random.fork(stream).fork(index),
                index,
                operands.global(side)};
    draw_zeros(draft, pattern, draft.random.fork(kZeros));
    if (block != nullptr) draft.zeros = block->zeros;
    (side == Side::kA ? pattern.draw_row : pattern.draw_column)(draft);
    fit_scales(draft, side, pattern, draft.random.fork(kOffsets));
    if (block != nullptr)
      std::tie(draft.scales, draft.zeros, draft.offsets) =
          std::tie(block->scales, block->zeros, block->offsets);
    if (!pattern.quantizes) fit_values(draft);
    return draft;
  };

  const std::int64_t block_rows = format.block_rows(rows);
  std::vector<Line> blocks;
  for (std::int64_t first = 0; first < rows && format.scales_span_rows(); first += block_rows)
    blocks.emplace_back(draw_line(std::ssize(blocks) + 1, nullptr)).values = std::vector<float>();
  parallel_for(rows, 4 * operands.shape.k, [&](std::int64_t row) {
    throw_if_interrupted();
    operands.store(side, row, draw_line(row, blocks.empty() ? nullptr : &blocks[row / block_rows]));
  });
}

// A reference may lie above the largest scale, and a kernel must use the one that it is given.
void draw_references(Operands& operands, Random random) {
  operands[Operand::kWRef] = largest_scales(operands);
  for (std::uint8_t& reference : operands[Operand::kWRef])
    reference += random.one_in(4) && reference < 254 ? 1 : 0;
}

// Any bits are valid trellis tiles.
void draw_tiles(Operands& operands, const Pattern& pattern, Random random) {
  Bytes& words = operands[Operand::kW];
  const std::int64_t tile_rows = operands.spec(Operand::kW).dims[0];
  const std::int64_t per_row = words.size() / sizeof(std::uint64_t) / tile_rows;
  parallel_for(tile_rows, per_row, [&](std::int64_t row) {
    Random bits =
        random.fork(kColumns).fork(pattern.mirrored ? std::min(row, tile_rows - 1 - row) : row);
    for (std::int64_t i = 0; i < per_row; ++i) set_element(words, row * per_row + i, bits.bits());
  });
}

// Drops every other non-zero activation. Which half goes depends on the next bit of `choice`, so
// that consecutive rows cover every k between them.
void halve(const Problem& problem, bool mirrored, std::int64_t choice, std::span<float> values) {
  std::vector<std::int64_t> kept;
  for (std::int64_t k = 0; k < problem.shape.k; ++k) {
    if (values[k] != 0 && (!mirrored || mirror_of(problem, k) >= k)) kept.push_back(k);
  }
  for (std::size_t rank = kept.size() == 1 ? 0 : 1 - choice % 2; rank < kept.size(); rank += 2) {
    values[kept[rank]] = 0;
    if (mirrored) values[mirror_of(problem, kept[rank])] = 0;
  }
}

// One shift for all rows, so that their scales stay different. The weights take what the
// activations cannot.
void keep_f16_finite(Drawing& drawing, std::int64_t code_offset) {
  Operands& operands = drawing.operands;
  const ColumnLimits limits(operands, drawing.columns);
  double largest = 0;
  for (const LineProfile& row : profile_lines(operands, Side::kA))
    largest = std::max(largest, limits.largest_output(row));
  if (largest < 0x1p15) return;
  const double rest = shrink_side(operands, Side::kA, 0x1p14 / highest_bit(largest));
  if (rest == 1) return;
  shrink_side(operands, Side::kW, rest);
  drawing.columns = profile_lines(operands, Side::kW, code_offset);
}

// The proof reads back what was stored. A row without activations is exact.
void thin_until_exact(Drawing& drawing, bool mirrored, const Arithmetic& arithmetic) {
  Operands& operands = drawing.operands;
  const ColumnLimits limits(operands, drawing.columns);
  const std::int64_t rows = operands.shape.m;
  const std::int64_t block_rows = operands.activations->block_rows(rows);
  const auto thin = [&](std::int64_t m) {
    for (std::int64_t choice = m;; choice /= 2) {
      const LineProfile profile = profile_line(operands, Side::kA, m);
      if (profile.gross.nonzeros == 0 || limits.proves_exact(profile, arithmetic)) return;
      Line row = operands.load(Side::kA, m);
      if (std::ranges::any_of(row.offsets, is_number)) {
        std::ranges::fill(row.offsets, 0);
      } else {
        halve(operands, mirrored, choice, row.values);
      }
      operands.store(Side::kA, m, row);
    }
  };
  // The first row of a block stores its scales again, so it goes before those that read them.
  for (const bool firsts : {true, false}) {
    parallel_for(rows, 4 * operands.shape.k, [&](std::int64_t m) {
      if ((m % block_rows == 0) == firsts) thin(m);
    });
  }
}

}  // namespace

Drawing draw_operands(const Problem& problem, const Pattern& pattern, std::uint64_t seed,
                      int exact_bits) {
  Drawing drawing{allocate_operands(problem)};
  Operands& operands = drawing.operands;
  const Random random = Random(seed).fork(hash_text(strfmt(
      "{} {} {}x{}", problem.weights->name, pattern.name, problem.shape.n, problem.shape.k)));
  Arithmetic arithmetic = pattern.also_exact_in;
  arithmetic.bits = exact_bits;

  if (problem.weights->codes_can_be_chosen()) {
    draw_lines(operands, Side::kW, pattern, random);
  } else {
    draw_tiles(operands, pattern, random);
  }
  if (problem.weights->packing->folds) draw_references(operands, random.fork(kReferences));
  drawing.columns = profile_lines(operands, Side::kW, arithmetic.code_offset);
  draw_lines(operands, Side::kA, pattern, random);
  if (!pattern.may_overflow_f16) keep_f16_finite(drawing, arithmetic.code_offset);
  if (exact_bits > 0) thin_until_exact(drawing, pattern.mirrored, arithmetic);

  if (problem.bias != nullptr && pattern.quantizes) {
    draw_realistic_bias(operands, drawing.columns, random.fork(kBiases));
  } else if (problem.bias != nullptr && pattern.has_bias) {
    draw_exact_bias(operands, drawing.columns, arithmetic, random.fork(kBiases));
    thin_until_exact(drawing, pattern.mirrored, arithmetic);
  }
  if (pattern.plant_nans != nullptr) {  // the sums that stay finite stay exact
    pattern.plant_nans(operands, random.fork(kNans));
    drawing.columns = profile_lines(operands, Side::kW);
  }
  return drawing;
}

void draw_activations(Operands& operands, const Pattern& pattern, std::uint64_t seed) {
  if (pattern.needs_own_weights)
    fail("the pattern {} cannot be made for given weights", pattern.name);
  draw_lines(operands, Side::kA, pattern, Random(seed));
}

}  // namespace gemmgate
