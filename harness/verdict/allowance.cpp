#include "harness/verdict/allowance.hpp"

#include <algorithm>
#include <cmath>

#include "harness/verdict/block_scan.hpp"

namespace gemmgate {
namespace {

constexpr double kFlushedToZero = 0x1p-126;  // a result below this may vanish in f32

// A tolerance limits the errors as a whole, and random errors scatter. One output may be off by
// this many times the tolerance, relative to its typical size.
constexpr double kScatterOfOneOutput = 8;

// The most that rounding to nearest moves a number, as a share of it.
double unit_roundoff(const NumberType& type) { return 1.0 / (1 << type.precision()); }

// The worst case is far from the usual one, so a small bias could hide under the bound. It takes
// random rounding errors, and an accumulator whose usual error is known, to tell one.
bool has_random_errors(const VectorInfo& vector, const Claim& claim, bool is_exact) {
  if (claim.accumulator->typical_error == 0) return false;
  if (vector.exact_bits == 0)
    return !vector.traits().sensitive_to_order && !vector.traits().products_cancel;
  // Where a declared rounding spoils an exact vector, the worst case alone would say little.
  return claim.needs_own_proof() && !is_exact && !vector.traits().products_cancel;
}

}  // namespace

bool rounds_from(double got, double value, Leeway leeway, const NumberType& output) {
  if (std::isnan(value) || std::isnan(got)) return std::isnan(value) && std::isnan(got);
  return round_to(output, value - leeway.below) <= got &&
         got <= round_to(output, value + leeway.above);
}

Allowance::Allowance(const Vector& vector, const Sizes& sizes, const Claim& claim, bool is_exact)
    : vector_(vector),
      sizes_(sizes),
      claim_(claim),
      is_exact_(is_exact),
      matrix_errors_(vector.operands, sizes, claim, is_exact),
      limits_excess_(has_random_errors(vector.info, claim, is_exact)),
      usual_share_(excess_allowed(*claim.accumulator, vector.operands)),
      spread_share_(1 / std::sqrt(vector.operands.sum_length())) {
  if (is_exact) return;
  const Problem& problem = vector.operands;
  const Accumulator& accumulator = *claim.accumulator;
  worst_share_ = worst_share(accumulator, problem, problem.sum_length());
  if (!sizes.has_surplus && !accumulator.has_16_bit_partials()) return;
  for (const LineSize& row : sizes.rows) {
    RowSteps& steps = steps_.emplace_back();
    steps.sum_error = worst_share(accumulator, problem, row.nonzeros);
    if (sizes.has_surplus) {
      const std::int64_t products = std::min(gross_additions(problem), row.nonzeros);
      steps.gross = f32_additions(accumulator, problem, products);
      steps.gross_error = worst_share(accumulator, problem, products);
    }
    if (accumulator.has_16_bit_partials()) {
      steps.partial = partial_roundings(problem, row.nonzeros);
      steps.partial_error = std::expm1(steps.partial * unit_roundoff(*accumulator.partials));
    }
  }
}

Allowance::Output Allowance::output_at(std::int64_t m, std::int64_t n) const {
  if (m >= std::ssize(sizes_.rows)) m %= std::ssize(sizes_.rows);
  const double expected = vector_.expected[m * vector_.operands.shape.n + n];
  return {{sizes_.rows[m], sizes_.column(m, n), expected, sizes_.bias(m, n)},
          steps_.empty() ? RowSteps{} : steps_[m]};
}

// A partial result may be subnormal, and be multiplied by the larger scales afterwards.
double Allowance::underflow_step(const Output& output) const {
  return claim_.accumulator->partials->step() * output.row.most_scale * output.column.most_scale;
}

// The bias may be the first term of the sum, so every addition may see it.
Leeway Allowance::leeway(const Output& output) const {
  const Leeway matrix = matrix_errors_.worst(output);
  const auto widened = [&](double error) {
    return Leeway{matrix.below + error, matrix.above + error};
  };
  if (is_exact_) return widened(claim_.tolerance > 0 ? kFlushedToZero : 0);
  const RowSteps& steps = output.steps;
  // Under some roundings, sparse rows are all that tests the codes and the last bits of the scales.
  double error = kFlushedToZero + (claim_.needs_own_proof()
                                       ? steps.sum_error * (output.reach() + output.bias.size)
                                       : worst_share_ * (output.magnitude() + output.bias.size));
  if (steps.gross_error > 0)
    error += steps.gross_error * output.row.gross.dot_bound(output.column.gross);
  if (steps.partial == 0 || std::isnan(output.expected)) return widened(error);
  error += steps.partial * underflow_step(output);
  const double largest_partial = output.reach() + output.bias.size + error + matrix.widest();
  return widened(error + steps.partial_error * largest_partial);
}

double Allowance::worst_error(std::int64_t m, std::int64_t n) const {
  return leeway(output_at(m, n)).widest();
}

double Allowance::matrix_error(std::int64_t m, std::int64_t n) const {
  return matrix_errors_.worst(output_at(m, n)).widest();
}

// A partial result may still lack the scales that bring it into range. A kernel that overflows so
// on a model's values is of no use, and is not excused.
bool Allowance::may_overflow(const Output& output) const {
  if (output.steps.partial == 0) return false;
  const double reach = vector_.info.traits().like_a_model
                           ? output.reach()
                           : output.row.greatest.dot_bound(output.column.greatest);
  return (reach + output.bias.size) * (1 + output.steps.partial_error) >
         claim_.accumulator->partials->largest;
}

bool Allowance::accepts(std::int64_t m, std::int64_t n, double got) const {
  const Output output = output_at(m, n);
  const NumberType& type = *claim_.output;
  auto [below, above] = leeway(output);
  if (claim_.tolerance > 0) {
    const double typical = std::max(std::abs(output.sum()), spread_share_ * output.magnitude());
    const double loss =
        claim_.tolerance * std::min(kScatterOfOneOutput * typical, output.magnitude());
    below += loss;
    above += loss;
  }
  const double error = got - output.expected;
  if ((-below < error && error < above) ||
      rounds_from(got, output.expected, Leeway{below, above}, type))
    return true;
  if (!std::isfinite(got) && may_overflow(output)) return true;
  if (!claim_.rounds_before_bias) return false;
  // The bias is added in the output type, or in f32. Each step keeps the order of its inputs.
  const auto results = [&](double sum) {
    const double total = round_to(type, sum) + output.bias.value;
    return std::minmax({round_to(type, total), round_to(type, round_to(kF32, total))});
  };
  return results(output.sum() - below).first <= got && got <= results(output.sum() + above).second;
}

bool Allowance::has_plain_scale() const {
  return steps_.empty() && sizes_.slots.empty() && vector_.operands.bias == nullptr &&
         !matrix_errors_.has_usual();
}

// A zero point times the running sum of the other side goes through the accumulator. Truncation
// costs half a last place of half of that at each addition, and a few more steps take it off.
double Allowance::usual_surplus_error(const Output& output) const {
  const LineSize& row = output.row;
  const LineSize& column = output.column;
  const double size = spread_share_ * (std::max(row.drift, row.terms.norm) * column.surplus() +
                                       std::max(column.drift, column.terms.norm) * row.surplus()) +
                      row.surplus() * column.surplus();
  const Accumulator& accumulator = *claim_.accumulator;
  const double narrow_part = accumulator.narrow_run > 0 ? 2 * accumulator.typical_error : 0;
  return size * ((output.steps.gross + 32) * 0x1p-25 + narrow_part);
}

// Each rounding costs about 0.42 u of the running sum, and random ones add up as a square root.
// Partial results of one sign are much alike, so their errors may add up in full.
double Allowance::usual_partial_error(const Output& output) const {
  const double sum = std::abs(output.sum());
  const double spread = std::max(sizes_.gain, 1.0) * spread_share_ * output.magnitude();
  const double running_sum = std::max(sum, std::min(spread, output.reach())) + output.bias.size;
  const double one_sidedness = sum / (output.reach() + kNeverZero);
  const double steps = output.steps.partial;
  const double places = 0.75 * std::sqrt(steps) * running_sum + 0.5 * steps * one_sidedness * sum;
  return places * unit_roundoff(*claim_.accumulator->partials) +
         std::sqrt(steps) * underflow_step(output);
}

// A sum may cancel against its bias, and its errors are then those of the larger two.
double Allowance::error_scale(std::int64_t m, std::int64_t n) const {
  const Output output = output_at(m, n);
  const double typical = std::max({spread_share_ * output.magnitude() + kNeverZero,
                                   std::abs(output.expected), output.bias.size});
  if (std::isnan(output.expected)) return typical;
  const double errors = matrix_errors_.usual(output) +
                        (sizes_.has_surplus && !is_exact_ ? usual_surplus_error(output) : 0) +
                        (output.steps.partial > 0 ? usual_partial_error(output) : 0);
  return typical + errors / usual_share_;
}

double Allowance::error_in_sum(std::int64_t m, std::int64_t n, double got) const {
  const Output output = output_at(m, n);
  const NumberType& type = *claim_.output;
  const double half = half_ulp(got, type);
  const double rounded_once = std::max(std::abs(got - output.expected) - half, 0.0);
  if (!claim_.rounds_before_bias) return rounded_once;
  // The rounded sums that give `got` once they have the bias, also by way of f32.
  const double reach = half + half_ulp(got, kF32);
  const double least = round_to(type, got - reach - output.bias.value, Rounding::kUp);
  const double most = round_to(type, got + reach - output.bias.value, Rounding::kDown);
  if (least > most) return rounded_once;
  const double nearest = std::clamp(round_to(type, output.sum()), least, most);
  const double error = std::abs(nearest - output.sum()) - half_ulp(nearest, type);
  return std::isfinite(nearest) ? std::clamp(error, 0.0, rounded_once) : rounded_once;
}

}  // namespace gemmgate
