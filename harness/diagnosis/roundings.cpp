// The last steps from the sum to the output word.
#include "base/text.hpp"
#include "harness/diagnosis/misreadings.hpp"

namespace gemmgate {
namespace {

// The kernel's own sum lies within the slack, and may round either way.
double rounded_sum(const Sample& sample, const NumberType& type, Rounding rule) {
  const double low = round_to(type, sample.expected - sample.slack, rule);
  return low == sample.got ? low : round_to(type, sample.expected + sample.slack, rule);
}

// For an output that the sum has to be rounded to.
void propose_conversions(const NumberType* output, Hypotheses& hypotheses) {
  const std::array<std::pair<Rounding, Cause>, 6> rules{{
      {Rounding::kTowardZero,
       {CauseId::kTruncation, "the output is truncated, not rounded to nearest"}},
      {Rounding::kDown,
       {CauseId::kRoundingDirection, "the output is rounded down, not to nearest"}},
      {Rounding::kUp, {CauseId::kRoundingDirection, "the output is rounded up, not to nearest"}},
      {Rounding::kNearestAway, {CauseId::kTieRule, "ties are rounded away from zero, not to even"}},
      {Rounding::kNearestTowardZero,
       {CauseId::kTieRule, "ties are rounded toward zero, not to even"}},
      {Rounding::kNearestUp, {CauseId::kTieRule, "ties are rounded up, not to even"}},
  }};
  for (const auto& [rounding, cause] : rules) {
    hypotheses.push_back({cause, [output, rule = rounding](const Sample& sample) {
                            return rounded_sum(sample, *output, rule);
                          }});
  }
}

// For an output that could have held the sum as it is.
void propose_narrowings(const NumberType& output, Hypotheses& hypotheses) {
  for (const NumberType* type : {&kBf16, &kF16}) {
    for (const Rounding rule : {Rounding::kNearestEven, Rounding::kTowardZero}) {
      hypotheses.push_back(
          {{CauseId::kOutputNarrowed,
            strfmt("the result is {} to {} on its way to {}",
                   rule == Rounding::kTowardZero ? "truncated" : "rounded", type->name,
                   output.name)},
           [=](const Sample& sample) { return rounded_sum(sample, *type, rule); }});
    }
  }
}

}  // namespace

void propose_roundings(const Evidence& evidence, Hypotheses& hypotheses) {
  const Problem& problem = evidence.operands();
  const NumberType* output = &evidence.output;
  if (is_narrower_than_sum(*output)) {
    propose_conversions(output, hypotheses);
  } else {
    propose_narrowings(*output, hypotheses);
  }

  for (const NumberType* type : {&kBf16, &kF16}) {
    const auto add = [&](const Cause& cause, const auto& factor) {
      hypotheses.push_back(
          {cause, [type, factor](const Sample& sample) {
             const double later = factor(sample);
             return (later == 0 ? 0 : round_to(*type, sample.sum() / later) * later) + sample.bias;
           }});
      // Scales that are powers of two hide when a wide output was narrowed, and when it was only
      // the bias that came after the rounding.
      hypotheses.back().last_resort = !is_narrower_than_sum(*output) || problem.bias != nullptr;
    };
    const auto early = [&](std::string_view which) {
      if (type == &kF16)
        return Cause{CauseId::kF16Overflow,
                     strfmt("the sum is narrowed to fp16 before {} is applied, so "
                            "it is rounded twice and overflows above 65504",
                            which)};
      return Cause{
          CauseId::kDoubleRounding,
          strfmt(
              "double rounding: the sum is rounded to bf16 before {} is applied, and again after",
              which)};
    };
    for (const Sides& sides : sides_with(problem, has_late_factor)) {
      add(early(sides.size() > 1 ? "either scale"
                                 : strfmt("the {} scale", words_of(problem, sides[0]).owner)),
          [=](const Sample& sample) { return factor_of(sample, sides); });
    }
    if (type == output || !is_narrower_than_sum(*output)) continue;
    hypotheses.push_back({{CauseId::kDoubleRounding,
                           strfmt("double rounding: the result passes through {} on its way to {}",
                                  type->name, output->name)},
                          [=](const Sample& sample) { return round_to(*type, sample.expected); }});
  }
  for (const bool rounded : {true, false}) {
    hypotheses.push_back(
        {{CauseId::kF16Overflow, "the sum saturates at fp16's 65504 before the scales are applied"},
         [rounded](const Sample& sample) {
           const double later = sample.factor();
           if (later == 0) return sample.bias;
           const double sum = std::clamp(sample.sum() / later, -kF16.largest, kF16.largest);
           return (rounded ? round_to(kF16, sum) : sum) * later + sample.bias;
         }});
    hypotheses.back().last_resort = true;
  }
  hypotheses.push_back({{CauseId::kFlushedOutput, "subnormal outputs are flushed to zero"},
                        [output](const Sample& sample) {
                          return std::abs(sample.expected) < output->smallest_normal()
                                     ? 0
                                     : sample.expected;
                        }});
  hypotheses.push_back(
      {{CauseId::kClampedOutput, "outputs are clamped to fp16's largest value, 65504"},
       [](const Sample& sample) {
         return std::clamp(sample.expected, -kF16.largest, kF16.largest);
       }});
  for (const NumberType* type : {&kBf16, &kF16}) {
    if (type == output || type->bits != output->bits) continue;
    hypotheses.push_back(
        {{CauseId::kOutputType,
          strfmt("the output words are {}, not {}", type->name, output->name)},
         [=](const Sample& sample) { return decode(*output, encode(*type, sample.expected)); }});
  }
}

}  // namespace gemmgate
