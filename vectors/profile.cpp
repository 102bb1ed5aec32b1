#include "vectors/profile.hpp"

#include <algorithm>
#include <limits>
#include <tuple>
#include <utility>

#include "base/parallel.hpp"

namespace gemmgate {
namespace {

// Magnitudes are compared as integers, which orders them alike and lets the loop vectorize.
template <class Float, class Bits>
GEMMGATE_VECTORIZED Profile measure(const Float* values, std::size_t count) {
  using Limits = std::numeric_limits<Float>;
  constexpr Bits kMantissa = (Bits{1} << (Limits::digits - 1)) - 1;
  constexpr Bits kInfinity = __builtin_bit_cast(Bits, Limits::infinity());
  constexpr Float kNeverZero = Limits::min();
  Bits below_unit = ~Bits{0};
  Bits largest = 0;
  Bits widest = 0;
  Bits nonzeros = 0;
  double sum = 0;
  double squares = 0;
#pragma omp simd reduction(min : below_unit) reduction(max : largest, widest) \
    reduction(+ : nonzeros, sum, squares)
  for (std::size_t i = 0; i < count; ++i) {
    const Bits absolute = __builtin_bit_cast(Bits, values[i]) & (kInfinity | kMantissa);
    const Bits bits = absolute > kInfinity ? 0 : absolute;
    const Float magnitude = __builtin_bit_cast(Float, bits);
    const Bits without_lowest = (bits & kMantissa) != 0 ? bits & (bits - 1) : 0;
    const Float lowest = magnitude - __builtin_bit_cast(Float, without_lowest);
    const Bits below_lowest = __builtin_bit_cast(Bits, lowest) - 1;  // 0 wraps to the top
    const Bits width = __builtin_bit_cast(Bits, magnitude / (lowest + kNeverZero));
    below_unit = below_lowest < below_unit ? below_lowest : below_unit;
    largest = bits > largest ? bits : largest;
    widest = width > widest ? width : widest;
    nonzeros += bits != 0 ? 1 : 0;
    sum += magnitude;
    squares += static_cast<double>(magnitude) * magnitude;
  }
  if (nonzeros == 0) return {};
  return {
      __builtin_bit_cast(Float, below_unit + 1), __builtin_bit_cast(Float, largest), sum, squares,
      __builtin_bit_cast(Float, widest),         static_cast<std::int64_t>(nonzeros)};
}

// Of |code| + |zero| + twice the code offset, given each code less its zero point. The parts are
// summed apart, so only 1 is sure to divide them all.
Profile gross_codes(const Format& format, std::span<float> values, float zero, float code_offset) {
  // GPTQ v1 cannot store a zero point of 0, so a kernel may get these codes mirrored about the top.
  if (format.has_zeros && zero == 0 && format.element->encoding == Encoding::kUnsigned) {
    zero = format.element->largest;
    for (float& value : values) value = -value;
  }
  for (float& value : values) value = std::abs(value + zero) + std::abs(zero) + 2 * code_offset;
  Profile profile = profile_of(values);
  profile.unit = 1;
  profile.widest = profile.largest;
  return profile;
}

// Of `count` magnitudes, each with that of `offset` added. The norm obeys the triangle inequality.
Profile with_offset(Profile profile, double offset, std::int64_t count) {
  const double size = std::abs(offset);
  const double norm = profile.norm() + size * std::sqrt(count);
  const double unit = std::min(profile.unit, lowest_bit(offset));
  const double largest = profile.largest + size;
  return {unit, largest, profile.sum + size * count, norm * norm, largest / unit, count};
}

// The zero points of activations go with integer sums, where subtracting them loses nothing.
bool may_subtract_late(const Format& format, Side side, std::int64_t code_offset) {
  return side == Side::kW && (format.has_zero_point() || code_offset > 0);
}

void cover_factor(LineProfile& line, const Profile& codes, double scale) {
  line.least_factor =
      std::min(line.least_factor, std::min(codes.unit, 1.0) * std::min(lowest_bit(scale), 1.0));
  line.most_factor =
      std::max(line.most_factor, std::max(codes.largest, 1.0) * std::max(std::abs(scale), 1.0));
}

GEMMGATE_VECTORIZED bool has_nonzero_below(const float* values, std::size_t count, float limit) {
  int found = 0;
#pragma omp simd reduction(| : found)
  for (std::size_t i = 0; i < count; ++i) {
    const float magnitude = __builtin_fabsf(values[i]);
    found |= static_cast<int>(magnitude > 0) & static_cast<int>(magnitude < limit);
  }
  return found != 0;
}

// `values` are what a matrix instruction multiplies, and `unit` divides them all. They have `scale`
// in all, of which `inner_scale` is part of the terms.
void cover_subnormals(LineProfile& line, const Format& format, std::span<const float> values,
                      double unit, double scale, double inner_scale) {
  const NumberType& type = format.round != nullptr ? *format.round : *format.element;
  const double f16_limit = type.has_range_of_f32() ? 0 : kF16.smallest_normal();
  const double bf16_limit = kBf16.smallest_normal() / std::min(std::abs(scale), 1.0);
  const double raised_to =
      std::max({type.is_float() ? type.smallest_normal() : 0, f16_limit, bf16_limit});
  if (unit >= raised_to || !has_nonzero_below(values.data(), values.size(), raised_to)) return;
  line.raised = std::max(line.raised, raised_to * std::abs(inner_scale));
  const auto add_those_below = [&](double limit, Profile& profile) {
    if (unit >= limit) return;
    std::vector<float> subnormals;
    for (const float value : values) {
      if (value != 0 && std::abs(value) < limit) subnormals.push_back(value);
    }
    if (!subnormals.empty()) profile.add(profile_of(subnormals), inner_scale);
  };
  add_those_below(f16_limit, line.f16_subnormals);
  add_those_below(bf16_limit, line.bf16_subnormals);
}

void cover_signs(LineProfile& line, std::span<const float> values, double scale) {
  line.has_negatives = line.has_negatives || scale < 0 ||
                       std::ranges::any_of(values, [](float value) { return value < 0; });
}

// Adds a run of codes that share their scaling.
void add_run(LineProfile& line, const Format& format, std::span<float> values, Scaling scaling,
             bool subtracts_late, std::int64_t code_offset) {
  const double inner_scale = format.scales_whole_sum() ? 1 : scaling.scale;
  Profile scaled;
  Profile greatest;
  if (is_number(scaling.scale)) {
    Profile codes = profile_of(values);
    const double most_scale = std::max(std::abs(scaling.scale), 1.0);
    line.most_scale = std::max(line.most_scale, most_scale);
    if (codes.nonzeros > 0) {
      line.terms.add(codes, inner_scale);
      line.code_span = std::max(line.code_span, codes.largest / codes.unit);
      greatest.add(codes, most_scale);
      cover_subnormals(line, format, values, codes.unit, scaling.scale, inner_scale);
      cover_signs(line, values, scaling.scale);
    }
    if (subtracts_late) codes = gross_codes(format, values, scaling.zero, code_offset);
    if (codes.nonzeros > 0) {
      scaled.add(codes, inner_scale);
      line.accumulated.add(codes, highest_bit(inner_scale));
      cover_factor(line, codes, scaling.scale);
    }
  }
  if (is_number(scaling.offset)) {
    scaled = with_offset(scaled, scaling.offset, std::ssize(values));
    greatest = with_offset(greatest, scaling.offset, std::ssize(values));
    cover_factor(line, scaled, 1);
  }
  if (scaled.nonzeros > 0) line.gross.add(scaled, 1);
  if (greatest.nonzeros > 0) line.greatest.add(greatest, 1);
}

}  // namespace

void Profile::add(const Profile& other, double scale) {
  const double magnitude = std::abs(scale);
  const double scale_unit = lowest_bit(scale);
  unit = std::min(unit, other.unit * scale_unit);
  largest = std::max(largest, other.largest * magnitude);
  sum += other.sum * magnitude;
  squares += other.squares * magnitude * magnitude;
  widest = std::max(widest, other.widest * magnitude / scale_unit);
  nonzeros += other.nonzeros;
}

Profile profile_of(std::span<const float> values) {
  return measure<float, std::uint32_t>(values.data(), values.size());
}

bool has_gross_terms(const Format& format, Side side, std::int64_t code_offset) {
  return format.round == nullptr &&
         (format.offset != nullptr || may_subtract_late(format, side, code_offset));
}

LineProfile profile_line(const Operands& operands, Side side, std::int64_t row,
                         std::int64_t code_offset) {
  const Format& format = operands.format(side);
  LineProfile profile{.factor = operands.factor(side, row)};
  if (format.round == nullptr) {
    const bool subtracts_late = may_subtract_late(format, side, code_offset);
    Line line = operands.load(side, row);
    const auto scaling = [&](std::size_t group) {
      return std::tuple(line.scales[group], line.zeros[group], line.offsets[group]);
    };
    for (std::size_t first = 0, end = 1; first < line.scales.size(); first = end++) {
      while (end < line.scales.size() && scaling(end) == scaling(first))
        ++end;  // long runs are quick
      const std::span<float> last = line.group(end - 1);
      add_run(profile, format, {line.group(first).data(), last.data() + last.size()},
              std::make_from_tuple<Scaling>(scaling(first)), subtracts_late, code_offset);
    }
  }
  if (format.round != nullptr || format.offset != nullptr) {
    std::vector<double> terms(operands.shape.k);
    operands.terms(side, row, 0, terms);
    profile.terms = measure<double, std::uint64_t>(terms.data(), terms.size());
    // A rounded term is multiplied as a whole, and one with an offset may be.
    if (format.round != nullptr) {
      profile.gross = profile.greatest = profile.terms;
      const std::vector<float> rounded(terms.begin(), terms.end());
      cover_subnormals(profile, format, rounded, profile.terms.unit, 1, 1);
      cover_signs(profile, rounded, 1);
    }
    profile.accumulated = profile.gross;
    if (profile.terms.nonzeros > 0) cover_factor(profile, profile.terms, 1);
  }
  if (const double global = operands.global(side); is_number(global)) {
    cover_signs(profile, {}, global);
    profile.least_factor *= std::min(lowest_bit(global), 1.0);
    const double gain = std::max(std::abs(global), 1.0);
    profile.most_factor *= gain;
    profile.most_scale *= gain;
    const Profile without_global = std::exchange(profile.greatest, {});
    profile.greatest.add(without_global, gain);
  }
  return profile;
}

std::vector<LineProfile> profile_lines(const Operands& operands, Side side,
                                       std::int64_t code_offset) {
  std::vector<LineProfile> lines(operands.rows(side));
  parallel_for(operands.rows(side), operands.shape.k, [&](std::int64_t row) {
    lines[row] = profile_line(operands, side, row, code_offset);
  });
  return lines;
}

}  // namespace gemmgate
