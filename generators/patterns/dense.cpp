// Small non-zero integers. They are as varied as 14 bits allow at this K, and no larger, so that
// one product still shows in the 8 bits of a bf16 sum. The other patterns here are the same for
// kernels that declare a rounding, and keep only as many products as that leaves exact.
#include <algorithm>

#include "base/parallel.hpp"
#include "generators/pattern.hpp"

namespace gemmgate {
namespace {

struct Magnitudes {
  int activation, weight, group_scale;
};

Magnitudes largest_magnitudes(const Problem& problem) {
  if (!problem.weights->codes_can_be_chosen()) return {1, 1, 1};
  const std::int64_t room = ((1 << kNarrowBits) - 1) / problem.shape.k;
  for (const Magnitudes tier : {Magnitudes{3, 4, 2}, {2, 3, 2}, {1, 3, 2}, {1, 2, 2}, {1, 2, 1}}) {
    const int token_groups = problem.activations->is_grouped() ? tier.group_scale : 1;
    if (tier.activation * token_groups * tier.weight * tier.group_scale <= room) return tier;
  }
  return {1, 1, 1};
}

// So that as many k as possible fit a sum of few bits.
Magnitudes small_magnitudes(const Problem& /*problem*/) { return {1, 2, 2}; }

// Blocks of many rows are so few that chance could leave all their scales equal.
void draw_group_scales(Draft& line, int largest) {
  for (std::size_t group = 0; group < line.scales.size(); ++group) {
    line.scales[group] = line.format.scales_span_rows() ? (group % 3 == 1 ? largest : 1)
                                                        : line.random.between(1, largest);
  }
}

template <auto kMagnitudes>
void draw_dense_column(Draft& column) {
  const Magnitudes largest = kMagnitudes(column.problem);
  fill_from(column.random, signed_integers(largest.weight), column.values);
  column.scale = column.format.scales_span_rows()
                     ? std::ldexp(1.0, -static_cast<int>((column.index + 1) % 5))
                     : power_of_two(column.random, -4, 0);
  draw_group_scales(column, largest.group_scale);
}

template <auto kMagnitudes>
void draw_dense_row(Draft& row) {
  const Magnitudes largest = kMagnitudes(row.problem);
  fill_from(row.random, signed_integers(largest.activation), row.values);
  row.scale = std::ldexp(1.0, -static_cast<int>(row.index % 5));
  if (row.format.is_grouped()) draw_group_scales(row, largest.group_scale);
}

// Lines take turns, from the last k down.
void keep_one_in(std::int64_t step, Draft& line) {
  const std::int64_t depth = std::ssize(line.values);
  for (std::int64_t k = 0; k < depth; ++k) {
    if ((depth - 1 - k) % step != line.index % step) line.values[k] = 0;
  }
}

// A 16-bit sum holds so few products that a few thinned rows would miss most k. So the columns
// share all k among them, with one weight in this many. It is odd, so that each column meets every
// lane.
std::int64_t column_step(const Problem& problem, const NumberType& partials, Magnitudes largest) {
  const int token_groups = problem.activations->is_grouped() ? largest.group_scale : 1;
  const std::int64_t products =
      (1 << partials.precision()) * 3 / 4 / (largest.weight * largest.group_scale * token_groups);
  return ceil_div(problem.shape.k, products) | 1;
}

// Few columns need even smaller products to reach every k.
template <const NumberType& kPartials>
Magnitudes short_magnitudes(const Problem& problem) {
  const Magnitudes small = small_magnitudes(problem);
  return column_step(problem, kPartials, small) <= problem.shape.n ? small : Magnitudes{1, 1, 1};
}

template <const NumberType& kPartials>
void draw_short_column(Draft& column) {
  const Problem& problem = column.problem;
  draw_dense_column<short_magnitudes<kPartials>>(column);
  const std::int64_t step = column_step(problem, kPartials, short_magnitudes<kPartials>(problem));
  // At a step below 3, an offset would fill the gaps.
  const std::int64_t least = column.format.offset != nullptr ? 3 : 1;
  keep_one_in(std::min(std::max(step, least), (problem.shape.n - 1) | 1), column);
}

// Each column has a binade of its own, and its bias follows it there.
void draw_column_in_any_binade(Draft& column) {
  constexpr int kFarthest = 40;
  draw_dense_column<small_magnitudes>(column);
  int least = -kFarthest;
  int most = kFarthest;
  const Format& format = column.format;
  for (const NumberType* type :
       {format.scale != nullptr ? format.scale : format.element, format.offset, format.round}) {
    if (type == nullptr) continue;
    least = std::max(least, std::ilogb(type->smallest_normal()));
    most = std::min(most, std::ilogb(type->largest) - 2);
  }
  // The first scale that columns share may be the only one, so it is the largest.
  column.scale = std::ldexp(
      1.0, most - static_cast<int>((column.index + most - least) * 37 % (most - least + 1)));
}

bool has_integer_weights(const Problem& problem) { return problem.weights->element->is_integer(); }

constexpr Pattern exact_in(Arithmetic arithmetic, std::string_view name, std::string_view purpose) {
  return {.name = name,
          .purpose = purpose,
          .exact_bits = arithmetic.bits,
          .also_exact_in = arithmetic,
          .draw_column = draw_dense_column<small_magnitudes>,
          .draw_row = draw_dense_row<small_magnitudes>,
          .allows = arithmetic.code_offset > 0 ? has_integer_weights : Pattern().allows,
          .has_bias = true,
          .opt_in = true};
}

template <const NumberType& kPartials>
constexpr Pattern exact_in_16_bits(std::string_view name, std::string_view purpose,
                                   std::int64_t code_offset = 0) {
  Pattern pattern = exact_in({.partials = &kPartials, .code_offset = code_offset}, name, purpose);
  pattern.draw_column = draw_short_column<kPartials>;
  pattern.draw_row = draw_dense_row<short_magnitudes<kPartials>>;
  return pattern;
}

}  // namespace

constinit const Pattern kDense{
    .name = "dense",
    .purpose = "every k reaches every output: a dropped, doubled or misplaced product",
    .exact_bits = kNarrowBits,
    .draw_column = draw_dense_column<largest_magnitudes>,
    .draw_row = draw_dense_row<largest_magnitudes>,
    .has_bias = true};

constinit const Pattern kNarrowSums = exact_in(
    {.bits = kNarrowBits}, "narrowsums",
    "sums that 14 bits hold, with the zero points in them: a dropped or misplaced product");
constinit const Pattern kBf16Sums = exact_in_16_bits<kBf16>(
    "bf16sums",
    "sums that bf16 holds: a dropped or misplaced product among 16-bit partial results");
constinit const Pattern kF16Sums = exact_in_16_bits<kF16>(
    "f16sums", "sums that f16 holds: a dropped or misplaced product among 16-bit partial results");
constinit const Pattern kCodeOffset = exact_in(
    {.code_offset = kLargestCodeOffset}, "codeoffset",
    "sums that f32 holds with 1024 added to each code: an offset that is taken off wrongly");

constinit const Pattern kBf16Offset = exact_in_16_bits<kBf16>(
    "bf16offset", "sums that bf16 holds, and that f32 holds with 1024 added to each code",
    kLargestCodeOffset);
constinit const Pattern kF16Offset = exact_in_16_bits<kF16>(
    "f16offset", "sums that f16 holds, and that f32 holds with 1024 added to each code",
    kLargestCodeOffset);

constinit const Pattern kLargeBias{
    .name = "largebias",
    .purpose = "a bias beyond f16's range at both ends: a clamp, or a detour through f16",
    .exact_bits = kF32Bits,
    .draw_column = draw_column_in_any_binade,
    .draw_row = draw_dense_row<small_magnitudes>,
    .allows =
        [](const Problem& problem) {
          const Format& weights = *problem.weights;
          return problem.bias != nullptr &&
                 (weights.scale != nullptr || is_unquantized(*weights.element));
        },
    .has_bias = true,
    .may_overflow_f16 = true,
    .needs_own_weights = true,
    .opt_in = true};

bool dense_has_equal_group_scales(const Problem& problem) {
  return (problem.weights->is_grouped() || problem.activations->is_grouped()) &&
         largest_magnitudes(problem).group_scale == 1;
}

}  // namespace gemmgate
