#include "generators/draw.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/interrupt.hpp"
#include "base/parallel.hpp"
#include "generators/exactness.hpp"

namespace gemmgate {
namespace {

enum Stream : std::uint64_t { kShared, kColumns, kRows, kReferences, kNans };

void draw_columns(Operands& operands, const Pattern& pattern, Random random) {
  const WeightFormat& format = *operands.weights;
  const std::int64_t depth = operands.shape.k;
  parallel_ranges(operands.shape.n, 4 * depth, [&](std::int64_t begin, std::int64_t end) {
    throw_if_interrupted();
    std::vector<float> values(depth);
    std::vector<double> scales(format.group_count(depth));
    for (std::int64_t n = begin; n < end; ++n) {
      Column column{operands, random.fork(kShared), random.fork(kColumns).fork(n), n, values,
                    scales};
      pattern.draw_column(column);
      if (format.scales == ScaleType::kNone) multiply(values, highest_bit(scales[0]));
      format.encode(operands, n, values);
      for (std::size_t group = 0; group < scales.size(); ++group)
        operands.set_weight_scale(n, group, scales[group]);
    }
  });
  if (!format.stores_w_ref) return;
  // A reference may lie above the largest scale, and a kernel must use the one that it is given.
  operands[Operand::kWRef] = largest_scales(operands);
  Random raises = random.fork(kReferences);
  for (std::uint8_t& reference : operands[Operand::kWRef])
    reference += raises.one_in(4) && reference < 254 ? 1 : 0;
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

void scale_row(Operands& operands, std::int64_t m, double factor, std::span<float> scratch) {
  if (!operands[Operand::kAScale].empty())
    return operands.set_token_scale(m, operands.token_scale(m) * factor);
  operands.decode_activations(m, scratch);
  multiply(scratch, factor);
  operands.encode_activations(m, scratch);
}

// One shift for all rows, so that their scales stay different.
void keep_f16_finite(Operands& operands, const ColumnLimits& limits) {
  const std::vector<Profile> rows = profile_rows(operands);
  double largest = 0;
  for (std::size_t m = 0; m < rows.size(); ++m) {
    largest = std::max(largest, limits.largest_output(rows[m]) * std::abs(operands.token_scale(m)));
  }
  if (largest < 0x1p15) return;
  std::vector<float> scratch(operands.shape.k);
  for (std::size_t m = 0; m < rows.size(); ++m)
    scale_row(operands, m, 0x1p14 / highest_bit(largest), scratch);
}

void draw_rows(Operands& operands, const Pattern& pattern, Random random) {
  parallel_ranges(
      operands.shape.m, 4 * operands.shape.k, [&](std::int64_t begin, std::int64_t end) {
        throw_if_interrupted();
        std::vector<float> values(operands.shape.k);
        for (std::int64_t m = begin; m < end; ++m) {
          Row row{operands, random.fork(kShared), random.fork(kRows).fork(m), m, values};
          pattern.draw_row(row);
          if (operands[Operand::kAScale].empty()) multiply(values, highest_bit(row.scale));
          operands.encode_activations(m, values);
          operands.set_token_scale(m, row.scale);
        }
      });
}

// The proof reads back what was stored. A row without activations is exact, so this ends.
void thin_until_exact(Operands& operands, const ColumnLimits& limits, bool mirrored, int bits) {
  parallel_ranges(operands.shape.m, 4 * operands.shape.k,
                  [&](std::int64_t begin, std::int64_t end) {
                    std::vector<float> values(operands.shape.k);
                    for (std::int64_t m = begin; m < end; ++m) {
                      operands.decode_activations(m, values);
                      for (std::int64_t choice = m;
                           !limits.proves_exact(profile_of(values), operands.token_scale(m), bits);
                           choice /= 2) {
                        halve(operands, mirrored, choice, values);
                        operands.encode_activations(m, values);
                      }
                    }
                  });
}

}  // namespace

Drawing draw_operands(const Problem& problem, const Pattern& pattern, std::uint64_t seed,
                      int exact_bits) {
  if (!pattern.allows(*problem.weights)) {
    fail("the pattern {} is not possible with {} weights", pattern.name, problem.weights->name);
  }
  Drawing drawing{allocate_operands(problem)};
  Operands& operands = drawing.operands;
  const Random random = Random(seed).fork(hash_text(strfmt(
      "{} {} {}x{}", problem.weights->name, pattern.name, problem.shape.n, problem.shape.k)));
  (problem.weights->weights_can_be_chosen() ? draw_columns : draw_tiles)(operands, pattern, random);
  drawing.columns = profile_columns(operands);
  const ColumnLimits limits(drawing.columns);
  draw_rows(operands, pattern, random);
  if (!pattern.may_overflow_f16) keep_f16_finite(operands, limits);
  if (exact_bits > 0) thin_until_exact(operands, limits, pattern.mirrored, exact_bits);
  if (pattern.plant_nans != nullptr) {  // the sums that stay finite stay exact
    pattern.plant_nans(operands, random.fork(kNans));
    drawing.columns = profile_columns(operands);
  }
  return drawing;
}

void draw_activations(Operands& operands, const Pattern& pattern, std::uint64_t seed) {
  if (pattern.needs_own_weights)
    fail("the pattern {} cannot be made for given weights", pattern.name);
  draw_rows(operands, pattern, Random(seed));
}

}  // namespace gemmgate
