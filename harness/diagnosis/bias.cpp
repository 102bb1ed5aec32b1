// A bias that is left out, added at the wrong time, or read wrongly.
#include "base/text.hpp"
#include "harness/diagnosis/misreadings.hpp"
#include "harness/diagnosis/slips.hpp"

namespace gemmgate {
namespace {

// `bias` gives what the kernel adds to a sample's sum.
template <class Bias>
void add_bias_fault(Hypotheses& hypotheses, Cause cause, const Bias& bias, double searched = 0) {
  hypotheses.push_back({std::move(cause),
                        [=](const Sample& sample) { return sample.sum() + bias(sample); },
                        searched});
}

// The output in which the bias weighs most tells how often it was added.
void propose_bias_count(const Evidence& evidence, Hypotheses& hypotheses) {
  constexpr double kMostSplits = 256;
  const Sample& best = *std::ranges::max_element(evidence.wrong, {}, [&](const Sample& sample) {
    return std::abs(sample.bias) / (half_ulp(sample.got, evidence.output) + sample.slack);
  });
  const double times = std::round((best.got - best.sum()) / best.bias);
  if (std::isnan(times) || times < 2 || times > kMostSplits) return;
  add_bias_fault(
      hypotheses,
      {CauseId::kBiasRepeated,
       strfmt("the bias is added {:g} times{}", times,
              evidence.kernel.splits > 1 ? ", as when each split adds it" : "")},
      [=](const Sample& sample) { return times * sample.bias; }, 4);
}

void propose_scaled_bias(const Problem& problem, Hypotheses& hypotheses) {
  for (const Sides& sides : sides_with(problem, has_late_factor)) {
    add_bias_fault(
        hypotheses,
        {CauseId::kBiasScaled,
         strfmt("the bias is added before the scale of {} is applied", values_of(sides))},
        [=](const Sample& sample) { return sample.bias * factor_of(sample, sides); });
  }
  add_bias_fault(hypotheses, {CauseId::kBiasScaled, "the bias is subtracted"},
                 [](const Sample& sample) { return -sample.bias; });
}

void propose_bias_columns(std::int64_t columns, Hypotheses& hypotheses) {
  // Outside the array lies the guard, which holds NaN.
  const auto bias_at = [=](const Sample& sample, std::int64_t n) {
    return n >= 0 && n < columns ? sample.launch->bias(n) : NAN;
  };
  for (const Slip& slip : slips_of('n', columns)) {
    add_bias_fault(
        hypotheses, {CauseId::kBiasColumn, "column n takes the bias of column " + slip.text},
        [=](const Sample& sample) { return bias_at(sample, slip.index(sample.n)); }, 6);
  }
  add_bias_fault(hypotheses, {CauseId::kBiasColumn, "the bias is indexed by the row"},
                 [=](const Sample& sample) { return bias_at(sample, sample.m); });
}

void propose_bias_types(const NumberType& own, Hypotheses& hypotheses) {
  for (const NumberType* type : {&kBf16, &kF16, &kF32}) {
    if (type == &own) continue;
    add_bias_fault(
        hypotheses,
        {CauseId::kBiasType, strfmt("the bias is read as {}, not {}", type->name, own.name)},
        [=](const Sample& sample) -> double {
          const Bytes& bytes = sample.launch->bias_bytes();
          if ((sample.n + 1) * type->bytes() > std::ssize(bytes)) return NAN;
          std::uint32_t word = 0;
          std::memcpy(&word, &bytes[sample.n * type->bytes()], type->bytes());
          return decode(*type, word);
        });
    if (type->precision() >= own.precision()) continue;
    add_bias_fault(hypotheses,
                   {CauseId::kBiasType, strfmt("the bias is rounded to {}", type->name)},
                   [=](const Sample& sample) { return round_to(*type, sample.bias); });
  }
}

}  // namespace

void propose_biases(const Evidence& evidence, Hypotheses& hypotheses) {
  const Problem& problem = evidence.operands();
  if (problem.bias == nullptr) return;
  add_bias_fault(hypotheses, {CauseId::kBiasMissing, "the bias is not added"},
                 [](const Sample&) { return 0.0; });
  propose_bias_count(evidence, hypotheses);
  propose_scaled_bias(problem, hypotheses);
  propose_bias_columns(problem.shape.n, hypotheses);
  propose_bias_types(*problem.bias, hypotheses);
}

}  // namespace gemmgate
