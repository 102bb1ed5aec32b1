#include "generators/quantize.hpp"

#include <algorithm>

#include "base/parallel.hpp"

namespace gemmgate {
namespace {

// The value of the largest magnitude, with its sign.
GEMMGATE_VECTORIZED float extreme_of(std::span<const float> values) {
  std::uint32_t best = 0;  // rotated, so that the sign is the least significant bit
  for (const float value : values) {
    const auto bits = __builtin_bit_cast(std::uint32_t, value);
    const std::uint32_t rotated = bits << 1 | bits >> 31;
    best = rotated > best ? rotated : best;
  }
  return __builtin_bit_cast(float, best >> 1 | best << 31);
}

GEMMGATE_VECTORIZED void unscale(std::span<float> values, float scale, float offset) {
  if (scale == 0) return;
  for (float& value : values) value = (value - offset) / scale;
}

// Of one block, divided by the global.
struct Extremes {
  double farthest = 0;         // from zero, with its sign
  double least = 0, most = 0;  // the range includes zero
};

// A scale of 8 bits that rounded to zero would lose its block. Where the scaled weight is rounded,
// 12 bits keep it exact in f32, so that a kernel rounds it only once.
double nearest_scale(const Format& format, double wanted) {
  const NumberType& type = *format.scale;
  const double largest = std::min(type.largest, format.packing->largest_scale);
  if (format.round != nullptr) wanted = round_to_bits(wanted, 12);
  return round_to(type, std::clamp(wanted, type.bits == 8 ? type.step() : -largest, largest));
}

// The codes span the block's range, from its least value to its most.
Scaling asymmetric_scaling(const Format& format, Extremes block, double zero) {
  const NumberType& element = *format.element;
  const double wanted = (block.most - block.least) / (element.largest - element.lowest());
  const double scale = nearest_scale(format, format.scale->is_exponent() ? 2 * wanted : wanted);
  if (format.offset != nullptr) {
    const double offset = block.least - (element.lowest() - zero) * scale;
    const double largest = format.offset->largest;
    return {scale, zero, round_to(*format.offset, std::clamp(offset, -largest, largest))};
  }
  return {scale, scale > 0 ? round_to(element, element.lowest() - block.least / scale) : zero};
}

double symmetric_scale(const Format& format, double extreme) {
  const NumberType& element = *format.element;
  // A 16-bit element needs no more of its range than any other float has.
  const double largest = std::min(std::max(element.largest - format.zero, 1.0), kE5M2.largest);
  // The largest magnitude gets the exponent of the element's largest value, and may saturate.
  if (format.scale->is_exponent())
    return extreme == 0 ? 0 : std::max(highest_bit(extreme) / highest_bit(largest), 0x1p-127);
  // The extreme becomes the one code without an opposite, so half the scales are negative.
  const double lowest = element.lowest() - format.zero;
  if (element.encoding == Encoding::kUnsigned && lowest < -largest && format.has_signed_scales())
    return nearest_scale(format, extreme / lowest);
  const float scale = static_cast<float>(std::abs(extreme)) / static_cast<float>(largest);
  return nearest_scale(format, scale > 0 ? scale : 1);
}

Scaling scaling_for(const Format& format, std::span<const Line> lines, std::int64_t group,
                    double global) {
  const bool is_asymmetric = format.has_zeros || format.offset != nullptr;
  Extremes block;
  for (const Line& line : lines) {
    const double extreme = extreme_of(line.group(group)) / global;
    if (std::abs(extreme) >= std::abs(block.farthest)) block.farthest = extreme;
    if (!is_asymmetric) continue;
    const auto [least, most] = std::ranges::minmax(line.group(group));
    block.least = std::min(block.least, least / global);
    block.most = std::max(block.most, most / global);
  }
  const double zero = lines.front().zeros[group];
  return is_asymmetric ? asymmetric_scaling(format, block, zero)
                       : Scaling{symmetric_scale(format, block.farthest), zero};
}

constexpr std::int64_t kRowsAtOnce = 256;

// As for NVFP4: the largest value takes the largest code, and the largest of narrow scales.
double global_for(const Format& format, const RowSource& source, std::int64_t rows) {
  float largest = 0;
  for (std::int64_t first = 0; first < rows; first += kRowsAtOnce) {
    const std::vector<float> values = source(first, std::min(kRowsAtOnce, rows - first));
    largest = std::max(largest, std::abs(extreme_of(values)));
  }
  const bool has_narrow_scales = format.scale != nullptr && format.scale->largest <= kE4M3.largest;
  const double reach = std::clamp(format.element->largest - format.zero, 1.0, kE5M2.largest) *
                       (has_narrow_scales ? format.scale->largest : 1);
  return largest > 0 ? std::max(round_to(kF32, largest / reach), kF32.smallest_normal()) : 1;
}

// A packing may store other scales than it was given, as Q4_K does. The codes must suit those.
void refit_codes(Operands& operands, Side side, std::int64_t row, const Line& given,
                 std::span<const float> values) {
  Line line = operands.load(side, row);
  if (line.scales == given.scales && line.offsets == given.offsets) return;
  line.values.assign(values.begin(), values.end());
  for (std::size_t group = 0; group < line.scales.size(); ++group)
    unscale(line.group(group), line.scales[group], line.offsets[group]);
  operands.store(side, row, line);
}

// The values of the rows that share scales, from row `first` on.
void store_block(Operands& operands, Side side, std::int64_t first, std::span<const float> values) {
  const Format& format = operands.format(side);
  const std::int64_t k = operands.shape.k;
  std::vector<Line> lines(values.size() / k, Line(format, k));
  for (std::size_t i = 0; i < lines.size(); ++i)
    std::ranges::copy(values.subspan(i * k, k), lines[i].values.begin());
  quantize(format, lines, operands.global(side));
  for (std::size_t i = 0; i < lines.size(); ++i) {
    operands.store(side, first + i, lines[i]);
    if (format.scales_lie_among_codes())
      refit_codes(operands, side, first + i, lines[i], values.subspan(i * k, k));
  }
}

}  // namespace

void quantize_side(Operands& operands, Side side, const RowSource& rows) {
  const Format& format = operands.format(side);
  const std::int64_t count = operands.rows(side);
  const std::int64_t k = operands.shape.k;
  if (format.has_global)
    operands.set_number(operands_of(side).global, 0, global_for(format, rows, count));
  const std::int64_t block = format.block_rows(count);
  const std::int64_t piece = round_up(kRowsAtOnce, block);
  parallel_for(ceil_div(count, piece), piece * k, [&](std::int64_t index) {
    const std::int64_t size = std::min(piece, count - index * piece);
    const std::vector<float> values = rows(index * piece, size);
    for (std::int64_t row = 0; row < size; row += block) {
      store_block(operands, side, index * piece + row,
                  std::span(values).subspan(row * k, std::min(block, size - row) * k));
    }
  });
}

void quantize(const Format& format, std::span<Line> lines, double global, int widest_spread) {
  std::vector<Scaling> blocks(lines.front().scales.size(),
                              {.zero = static_cast<double>(format.zero)});
  if (format.scale != nullptr) {
    for (std::size_t group = 0; group < blocks.size(); ++group)
      blocks[group] = scaling_for(format, lines, group, global);
  }
  if (format.scale != nullptr && format.scale->is_exponent()) {
    const double lowest =
        std::ldexp(std::ranges::max(blocks, {}, &Scaling::scale).scale, -widest_spread);
    for (Scaling& block : blocks)
      block.scale = block.scale != 0 ? std::max(block.scale, lowest) : 0;
  }
  for (Line& line : lines) {
    for (std::size_t group = 0; group < blocks.size(); ++group) {
      const auto [scale, zero, offset] = blocks[group];
      line.scales[group] = scale;
      line.zeros[group] = zero;
      line.offsets[group] = offset;
      unscale(line.group(group), scale * global, offset * global);
    }
  }
}

}  // namespace gemmgate
