// Roundings that right kernels make. Each must be declared, so its cause gives the declaration.
#include "base/text.hpp"
#include "harness/diagnosis/misreadings.hpp"
#include "harness/diagnosis/sampler.hpp"

namespace gemmgate {
namespace {

// The kernel's own sum lies within the slack, and may round either way.
double add_bias_late(const Evidence& evidence, const Sample& sample, double sum) {
  const double low = round_to(evidence.output, sum - sample.slack) + sample.bias;
  return round_to(evidence.output, low) == sample.got
             ? low
             : round_to(evidence.output, sum + sample.slack) + sample.bias;
}

bool may_round_before_bias(const Evidence& evidence) {
  return evidence.operands().bias != nullptr && is_narrower_than_sum(evidence.output) &&
         !evidence.claim.rounds_before_bias;
}

std::string declare_formats(const Evidence& evidence, const Sides& sides, const NumberType* round) {
  const Problem& problem = evidence.operands();
  Problem fitting = problem;
  for (const Side side : sides) {
    (side == Side::kA ? fitting.activations : fitting.weights) =
        &with_rounding(problem.format(side), side, round);
  }
  std::vector<std::string> parts;
  if (fitting.weights != problem.weights)
    parts.push_back(spell_declaration(evidence.vocabulary.weights, fitting.weights->name));
  // Other weights may change the activations that go without saying.
  if (fitting.activations != problem.activations ||
      fitting.activations != &usual_activations(*fitting.weights))
    parts.push_back("the activations as " + fitting.activations->name);
  return join(parts, " and ");
}

// `round` is what the kernel rounds the scaled values to, or null if it does not.
void propose_operand_rounding(const Evidence& evidence, const NumberType* round,
                              Hypotheses& hypotheses) {
  const auto differs = [&](const Format& format) {
    return format.round != round && (has_scales(format) || format.round != nullptr);
  };
  for (const Sides& sides : sides_with(evidence.operands(), differs)) {
    const Cause cause =
        round != nullptr
            ? Cause{CauseId::kWeightRounded,
                    strfmt("{} are rounded to {} after their scales are applied", values_of(sides),
                           round->name)}
            : Cause{
                  CauseId::kWeightNotRounded,
                  strfmt("{} are not rounded before the product, although their format has round=",
                         values_of(sides))};
    const Prediction predict =
        misreading(sides, [=](const Sample&, DecodedLine& line) { line.round = round; });
    const std::string formats = declare_formats(evidence, sides, round);
    // Kernels round their weights far more often than their activations. And a wider type than the
    // declared one may hold the values as they are, so that no rounding at all says the same.
    const bool changes_type =
        round != nullptr && evidence.operands().format(sides[0]).round != nullptr;
    hypotheses.push_back({.cause = cause,
                          .predict = predict,
                          .last_resort = sides != Sides{Side::kW} || changes_type,
                          .declaration = {formats}});
    if (!may_round_before_bias(evidence)) continue;
    hypotheses.push_back(
        {.cause = {cause.id, cause.text + ", and the sum is rounded before the bias is added"},
         .predict =
             [&evidence, predict](const Sample& sample) {
               return add_bias_late(evidence, sample, predict(sample) - sample.bias);
             },
         .last_resort = true,
         .declaration = {strfmt("{} and {}", formats, evidence.vocabulary.rounds_before_bias)}});
  }
}

// The usual size of the error in a sum of a * (offset + code) in f32, over one group at a time.
double error_with_offset(const Sample& sample, double offset) {
  double squares = 0;
  double sum = 0;
  for (std::int64_t k = 0; k < sample.depth(); ++k) {
    if (k % sample.w->group_size == 0) sum = 0;
    if (sample.a->terms[k] == 0) continue;
    sum += sample.a->terms[k] * (offset + sample.w->codes[k]);
    squares += std::pow(half_ulp(sum, kF32) * sample.w->group_at(k).scale, 2);
  }
  return std::sqrt(squares) * std::abs(sample.a->factor * sample.w->global);
}

}  // namespace

Declaration declare_partials(const Evidence& evidence, const NumberType& type) {
  Claim claim = evidence.claim;
  claim.accumulator = &find_accumulator(type.name);
  return {spell_declaration(evidence.vocabulary.accumulator, type.name), claim};
}

std::string advise(const Declaration& declaration, const WrongOutput& output) {
  if (declaration.text.empty() ||
      (declaration.claim && !output.judge(output.words, *declaration.claim).passed()))
    return "";
  return "; if that is meant, declare it with " + declaration.text;
}

void propose_declarations(const Evidence& evidence, Hypotheses& hypotheses) {
  for (const NumberType* round : std::array<const NumberType*, 3>{nullptr, &kBf16, &kF16})
    propose_operand_rounding(evidence, round, hypotheses);
  if (!may_round_before_bias(evidence)) return;
  Claim claim = evidence.claim;
  claim.rounds_before_bias = true;
  hypotheses.push_back(
      {.cause = {CauseId::kRoundsBeforeBias,
                 strfmt("the sum is rounded to {} before the bias is added", evidence.output.name)},
       .predict =
           [&evidence](const Sample& sample) {
             return add_bias_late(evidence, sample, sample.sum());
           },
       .declaration = {std::string(evidence.vocabulary.rounds_before_bias), claim}});
}

// Its errors depend on the order of the sum, so only their size can be predicted. They are so small
// that few other faults stay within it.
Cause resembles_code_offset(const Evidence& evidence, const WrongOutput& output) {
  constexpr std::size_t kFewestSamples = 8;
  constexpr double kMostDeviations = 4;
  const Format& format = *evidence.operands().weights;
  // The offset puts an integer code into the mantissa of the activations' type.
  const NumberType& carrier = *evidence.operands().activations->element;
  if (!format.element->is_integer() || format.round != nullptr || carrier.bits != 16 ||
      format.element->bits > carrier.mantissa_bits || evidence.wrong.size() < kFewestSamples)
    return {};
  for (const NumberType* type : {&carrier, &kF16}) {
    Claim claim = evidence.claim;
    claim.code_offset = 1 << type->mantissa_bits;
    const auto is_as_small = [&](const Sample& sample) {
      return rounds_from(sample.got, sample.expected,
                         kMostDeviations * error_with_offset(sample, claim.code_offset),
                         evidence.output);
    };
    if (claim.code_offset <= evidence.claim.code_offset ||
        !std::ranges::all_of(evidence.wrong, is_as_small))
      continue;
    const std::string number = std::to_string(claim.code_offset);
    const std::string advice =
        advise({spell_declaration(evidence.vocabulary.code_offset, number), claim}, output);
    if (advice.empty()) continue;
    return {CauseId::kBiasedCodes,
            strfmt("the errors look like those of summing a * ({} + code) in f32, and taking the "
                   "offset off later{}",
                   number, advice)};
  }
  return {};
}

// Partial results may be added in too many orders to try. But where they cancel, the output is a
// multiple of their last place, and so has fewer bits than its type could hold.
Cause resembles_narrow_partials(const Evidence& evidence, const WrongOutput& output,
                                const Sampler& sampler) {
  constexpr int kMostUlps = 32, kLeastDeviations = 5;
  // The small integers of an exact vector give short sums under any fault.
  if (output.judge.demands_exact(evidence.claim)) return {};
  for (const NumberType* type : {&kBf16, &kF16}) {
    int cancelled = 0;
    int shortened = 0;
    bool are_small = true;
    for (const auto& [m, n] : sampler.wrong()) {
      const double got = output.got(m, n);
      const double expected = evidence.vector.expected_at(m, n);
      const double rounding = half_ulp(output.judge.typical(m, n), *type);
      are_small = are_small && rounds_from(got, expected, kMostUlps * rounding, evidence.output);
      // The last place of a partial result that is a quarter of a usual output.
      const double place = rounding / 2;
      const auto is_short = [&](double value) { return std::fmod(value, place) == 0; };
      if (got == 0 || 8 * half_ulp(got, evidence.output) > place ||
          is_short(round_to(evidence.output, expected)))
        continue;
      ++cancelled;
      shortened += is_short(got) ? 1 : 0;
    }
    // By chance, at most a quarter of them would be short.
    const double deviation = std::sqrt(cancelled * 3) / 4;
    if (!are_small || shortened <= cancelled / 4.0 + kLeastDeviations * deviation) continue;
    const std::string advice = advise(declare_partials(evidence, *type), output);
    if (advice.empty()) continue;
    return {CauseId::kNarrowPartials,
            strfmt("the errors look like partial results that are added up in {}: {} of {} sums "
                   "that cancel have lost their low bits{}",
                   type->name, shortened, cancelled, advice)};
  }
  return {};
}

}  // namespace gemmgate
