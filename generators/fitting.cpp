#include "generators/fitting.hpp"

#include <algorithm>

#include "base/parallel.hpp"

namespace gemmgate {
namespace {

// A 16-bit element has so much range that it can take the power of two of a scale that it lacks.
bool holds_own_scale(const Format& format) {
  return format.scale == nullptr && is_unquantized(*format.element);
}

// Patterns ask for activation scales as small as f32 has them. They know how far the scales of
// weights reach in f16, and choose subnormal ones on purpose.
bool keeps_scales_normal(const Format& format, Side side) {
  return format.scale != nullptr && !format.scale->has_range_of_f32() &&
         (side == Side::kA || format.scale->bits == 8);
}

double least_magnitude(std::span<const double> numbers) {
  double least = INFINITY;
  for (const double number : numbers)
    least = is_number(number) ? std::min(least, std::abs(number)) : least;
  return least;
}

// The largest scale that this line may have.
double scale_limit(const Draft& draft) {
  const Format& format = draft.format;
  double limit = std::min(format.scale->largest, format.packing->largest_scale);
  if (format.offset != nullptr) limit = std::min(limit, format.offset->largest / 4);
  if (format.round == nullptr) return limit;
  const double offset_steps = format.offset != nullptr ? 4 : 0;
  return std::min(limit, format.round->largest / (profile_of(draft.values).largest + offset_steps));
}

// One power of two for the whole line, so that its scales stay as different as they were.
void shift_into_range(Draft& draft, bool lift) {
  const NumberType& type = *draft.format.scale;
  double largest = 0;
  for (const double scale : draft.scales) largest = std::max(largest, std::abs(scale));
  const double limit = scale_limit(draft);
  if (largest == 0) return;
  double wanted = 1;
  if (lift) {
    wanted = type.smallest_normal() / (draft.wants_subnormal_scales
                                           ? 2 * highest_bit(largest)
                                           : highest_bit(least_magnitude(draft.scales)));
  }
  const double shift = std::min(std::max(wanted, 1.0), highest_bit(limit / largest));
  for (double& scale : draft.scales) scale *= shift;
}

// An odd multiple of half the scale, so that no weight becomes zero. A group of mostly zeros is
// meant to stay so. Unsigned codes without a zero point need negative offsets to have both signs.
void draw_offsets(Draft& draft, bool mirrored, Random random) {
  const bool negative = draft.element().lowest() == 0 && !draft.format.has_zero_point();
  double steps = 0;
  for (std::size_t i = 0; i < draft.offsets.size(); ++i) {
    if (i == 0 || !mirrored) steps = (random.between(0, 3) + 0.5) * (negative ? -1 : random.sign());
    const std::span<const float> values = draft.group(i);
    const bool is_sparse = 2 * std::ranges::count(values, 0.0F) > std::ssize(values);
    const double offset =
        round_to_bits(steps * std::abs(draft.scales[i]), draft.format.packing->scale_precision);
    draft.offsets[i] = is_sparse || std::isnan(draft.scales[i]) ? 0 : offset;
  }
}

}  // namespace

// Mirrored values must fit on both sides of any zero point, or they would not stay equal.
void draw_zeros(Draft& draft, const Pattern& pattern, Random random) {
  if (!draft.format.has_zeros) return;
  const auto lowest = static_cast<std::int64_t>(draft.element().lowest());
  const auto largest = static_cast<std::int64_t>(draft.element().largest);
  const std::int64_t middle = (lowest + largest + 1) / 2;
  for (double& zero : draft.zeros)
    zero = pattern.mirrored ? middle + random.between(-1, 1) : random.between(lowest, largest);
}

void fit_scales(Draft& draft, Side side, const Pattern& pattern, Random random) {
  const Format& format = draft.format;
  for (double& scale : draft.scales) {
    scale *= draft.scale;
    if (!format.has_signed_scales()) scale = std::abs(scale);
  }
  if (holds_own_scale(format)) multiply(draft.values, highest_bit(draft.scales[0]));
  if (format.scale == nullptr || pattern.quantizes) return;

  const bool tries_every_binade = side == Side::kW && pattern.may_overflow_f16;
  shift_into_range(draft, keeps_scales_normal(format, side) && !tries_every_binade);
  // Thinning may have to drop the offsets of activations, which it cannot do for a shared one.
  const bool takes_offsets = side == Side::kW || !(format.scales_span_rows() || pattern.mirrored);
  if (format.offset != nullptr && takes_offsets) draw_offsets(draft, pattern.mirrored, random);
}

void fit_values(Draft& draft) {
  if (!draft.element().is_integer()) return;
  for (std::size_t i = 0; i < draft.zeros.size(); ++i) {
    const float lowest = draft.element().lowest() - draft.zeros[i];
    const float largest = draft.element().largest - draft.zeros[i];
    for (float& value : draft.group(i)) {
      const bool negate = value > largest ? -lowest > largest : value < lowest && largest > -lowest;
      value = negate ? -value : value;
    }
  }
}

double shrink_side(Operands& operands, Side side, double factor) {
  const Format& format = operands.format(side);
  if (format.has_global) {
    operands.set_number(operands_of(side).global, 0, operands.global(side) * factor);
    return 1;
  }
  const bool can_shrink =
      format.scale != nullptr ? !format.packing->folds : holds_own_scale(format);
  if (!can_shrink) return factor;

  // Only the first row of a block stores its scales.
  const std::int64_t step = format.block_rows(operands.rows(side));
  const std::int64_t blocks = ceil_div(operands.rows(side), step);
  // Such a line is small already, and would vanish.
  const auto is_subnormal = [&](const Line& line) {
    return keeps_scales_normal(format, side) && std::ranges::all_of(line.scales, [&](double scale) {
             return std::abs(scale) < format.scale->smallest_normal();
           });
  };
  double applied = factor;
  if (keeps_scales_normal(format, side)) {
    for (std::int64_t block = 0; block < blocks; ++block) {
      const Line line = operands.load(side, block * step);
      if (!is_subnormal(line))
        applied = std::max(applied, std::min(format.scale->smallest_normal() /
                                                 highest_bit(least_magnitude(line.scales)),
                                             1.0));
    }
  }
  parallel_for(blocks, 4 * operands.shape.k, [&](std::int64_t block) {
    Line line = operands.load(side, block * step);
    if (is_subnormal(line)) return;
    if (holds_own_scale(format)) multiply(line.values, applied);
    for (double& scale : line.scales) scale *= applied;
    for (double& offset : line.offsets) offset *= applied;
    operands.store(side, block * step, line);
  });
  return factor / applied;
}

}  // namespace gemmgate
