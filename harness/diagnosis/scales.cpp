// Scales that come from the wrong place, or lose bits.
#include <algorithm>
#include <optional>

#include "base/text.hpp"
#include "harness/diagnosis/hypothesis.hpp"

namespace gemmgate {
namespace {

// A mistake in an index. What it gives may lie outside the array, where the guard holds NaN.
struct Slip {
  std::string text;
  std::function<std::int64_t(std::int64_t)> index;
};

std::vector<Slip> slips_of(char letter, std::int64_t count) {
  std::vector<Slip> slips;
  const auto add = [&](std::string text, auto index) { slips.push_back({std::move(text), index}); };
  const auto last = count - 1;
  add("0", [](std::int64_t) { return 0; });
  add(std::to_string(last), [=](std::int64_t) { return last; });
  for (std::int64_t step = 1; step < count; step *= 2) {
    for (const std::int64_t shift : {step, -step}) {
      const std::string text = strfmt("{} {} {}", letter, shift > 0 ? '+' : '-', step);
      add(text, [=](std::int64_t i) { return i + shift; });
      add(text, [=](std::int64_t i) { return std::clamp<std::int64_t>(i + shift, 0, last); });
      add(text, [=](std::int64_t i) { return (i + shift + count) % count; });
    }
    add(strfmt("{} xor {}", letter, step), [=](std::int64_t i) { return i ^ step; });
    add(strfmt("{} xor {}", letter, step),
        [=](std::int64_t i) { return std::min(i ^ step, last); });
    add(strfmt("{} without bit {}", letter, std::ilogb(step)),
        [=](std::int64_t i) { return i & ~step; });
    if (step == 1) continue;
    add(strfmt("{} mod {}", letter, step), [=](std::int64_t i) { return i % step; });
    add(strfmt("{} rounded down to a multiple of {}", letter, step),
        [=](std::int64_t i) { return i - i % step; });
    add(strfmt("min({}, {})", letter, step - 1),
        [=](std::int64_t i) { return std::min(i, step - 1); });
    if (step <= 4) add(strfmt("{} / {}", letter, step), [=](std::int64_t i) { return i / step; });
    if (step <= 4) add(strfmt("{} * {}", letter, step), [=](std::int64_t i) { return i * step; });
  }
  return slips;
}

double true_sum(const Sample& sample) {
  return sample.rescaled([&](std::int64_t group) { return sample.scales[group]; });
}

// `scale` gives the weight scale that the kernel takes for a group.
template <class Scale>
void add_weight_scale_fault(Hypotheses& hypotheses, Cause cause, Scale scale, double searched = 0) {
  hypotheses.push_back({std::move(cause),
                        [scale](const Sample& sample) {
                          return sample.token_scale * sample.rescaled([&](std::int64_t group) {
                            return scale(sample, group);
                          });
                        },
                        searched});
}

void propose_wrong_rows(const Evidence& evidence, Hypotheses& hypotheses) {
  const Operands& operands = evidence.operands();
  const std::int64_t rows = std::min(evidence.rows, operands.shape.m);
  const auto scale_at = [&operands, rows](std::int64_t m) {
    return m >= 0 && m < rows ? operands.token_scale(m) : NAN;
  };
  for (const Slip& slip : slips_of('m', rows)) {
    hypotheses.push_back(
        {{CauseId::kScaleRow, "row m takes the token scale of row " + slip.text},
         [=](const Sample& sample) { return true_sum(sample) * scale_at(slip.index(sample.m)); },
         6});
  }
  hypotheses.push_back(
      {{CauseId::kScaleRow, "the token scale is indexed by the column"},
       [=](const Sample& sample) { return true_sum(sample) * scale_at(sample.n); }});
  hypotheses.push_back({{CauseId::kScaleMissing, "the token scale is not applied"}, true_sum});
  hypotheses.push_back({{CauseId::kScaleDoubled, "the token scale is applied twice"},
                        [](const Sample& sample) { return sample.expected * sample.token_scale; }});
}

void propose_wrong_columns(const Evidence& evidence, Hypotheses& hypotheses) {
  const Operands& operands = evidence.operands();
  const std::int64_t columns = operands.shape.n;
  const std::int64_t groups = operands.weights->group_count(operands.shape.k);
  const auto flat = [&operands, columns, groups](std::int64_t index) {
    return index >= 0 && index < groups * columns
               ? operands.weight_scale(index % columns, index / columns)
               : NAN;
  };
  for (const Slip& slip : slips_of('n', columns)) {
    add_weight_scale_fault(
        hypotheses,
        {CauseId::kScaleColumn, "column n takes the weight scale of column " + slip.text},
        [=](const Sample& sample, std::int64_t group) {
          return flat(group * columns + slip.index(sample.n));
        },
        6);
  }
  add_weight_scale_fault(
      hypotheses, {CauseId::kScaleColumn, "the weight scale is indexed by the row"},
      [=](const Sample& sample, std::int64_t group) { return flat(group * columns + sample.m); });
  add_weight_scale_fault(hypotheses, {CauseId::kScaleMissing, "the weight scale is not applied"},
                         [](const Sample&, std::int64_t) { return 1.0; });
  if (groups == 1) return;
  for (const Slip& slip : slips_of('g', groups)) {
    add_weight_scale_fault(
        hypotheses, {CauseId::kScaleGroup, "group g takes the scale of group " + slip.text},
        [=](const Sample& sample, std::int64_t group) {
          return flat(slip.index(group) * columns + sample.n);
        },
        5);
  }
  add_weight_scale_fault(
      hypotheses,
      {CauseId::kScaleTransposed, "the weight scales are read as [N][groups], not [groups][N]"},
      [=](const Sample& sample, std::int64_t group) { return flat(sample.n * groups + group); });
}

struct Loss {
  CauseId id;
  std::string text;
  double (*apply)(double);
};

const std::array kLosses{
    Loss{CauseId::kScaleUnsigned, "loses its sign", [](double scale) { return std::abs(scale); }},
    Loss{CauseId::kScaleNarrowed, "is rounded to bf16",
         [](double scale) { return round_to(kBf16, scale); }},
    Loss{CauseId::kScaleNarrowed, "is truncated to bf16",
         [](double scale) { return round_to(kBf16, scale, Rounding::kTowardZero); }},
    Loss{CauseId::kScaleFlushed, "is flushed to zero below 2^-14, as an fp16 subnormal",
         [](double scale) { return std::abs(scale) < 0x1p-14 ? 0 : scale; }},
    Loss{CauseId::kScaleNarrowed, "is rounded to fp16",
         [](double scale) { return round_to(kF16, scale); }},
};

void propose_losses(const Evidence& evidence, Hypotheses& hypotheses) {
  const bool per_column = evidence.operands().weights->group == 0;
  for (const Loss& loss : kLosses) {
    const auto apply = loss.apply;
    hypotheses.push_back({{loss.id, "the token scale " + loss.text}, [=](const Sample& sample) {
                            return true_sum(sample) * apply(sample.token_scale);
                          }});
    add_weight_scale_fault(
        hypotheses, {loss.id, "the weight scale " + loss.text},
        [=](const Sample& sample, std::int64_t group) { return apply(sample.scales[group]); });
    hypotheses.push_back(
        {{loss.id, "each scale " + loss.text}, [=](const Sample& sample) {
           return apply(sample.token_scale) *
                  sample.rescaled([&](std::int64_t group) { return apply(sample.scales[group]); });
         }});
    if (!per_column) continue;
    hypotheses.push_back(
        {{loss.id, "the product of the two scales " + loss.text}, [=](const Sample& sample) {
           return sample.group_sums[0] * apply(sample.token_scale * sample.scales[0]);
         }});
  }
  for (const FloatType* type : {&kBf16, &kF16}) {
    hypotheses.push_back(
        {{CauseId::kWeightRounded,
          strfmt("each weight is rounded to {} after its scale is applied", type->name)},
         [type](const Sample& sample) {
           double total = 0;
           for (std::size_t k = 0; k < sample.a.size(); ++k) {
             if (sample.a[k] != 0)
               total += sample.a[k] *
                        round_to(*type, sample.w[k] * sample.scales[k / sample.group_size]);
           }
           return total * sample.token_scale;
         },
         0,
         true});
  }
}

// Each wrong output confines the gain to an interval; they must have a point in common.
void propose_gain(const Evidence& evidence, Hypotheses& hypotheses) {
  double low = -HUGE_VAL;
  double high = HUGE_VAL;

  for (const Sample& sample : evidence.wrong) {
    if (!std::isfinite(sample.got) || sample.expected == 0) return;
    const double reach = sample.slack + half_ulp(sample.got, evidence.output);
    low = std::max(low, sample.got / sample.expected - reach / std::abs(sample.expected));
    high = std::min(high, sample.got / sample.expected + reach / std::abs(sample.expected));
  }
  // In a single row or column, a wrong scale is a gain too.
  if (low > high || (low <= 0 && high >= 0) || (low <= 1 && high >= 1) ||
      !evidence.spans_rows_and_columns())
    return;
  const double middle = (low + high) / 2;
  const double gain = std::abs(round_to_bits(middle, 4) - middle) <= (high - low) / 2
                          ? round_to_bits(middle, 4)
                          : middle;
  const double doubt = gain == middle ? (high - low) / 2 : 0;
  hypotheses.push_back(
      {{CauseId::kGain,
        strfmt("a constant gain: every output is {:.5g} times the expected one", gain)},
       [=](const Sample& sample) {
         // The gain within the interval that comes nearest to this output.
         return sample.expected == 0 ? 0
                                     : sample.expected * std::clamp(sample.got / sample.expected,
                                                                    gain - doubt, gain + doubt);
       },
       10,
       true});
}

}  // namespace

void propose_scales(const Evidence& evidence, Hypotheses& hypotheses) {
  if (!evidence.operands()[Operand::kAScale].empty()) propose_wrong_rows(evidence, hypotheses);
  if (!evidence.operands()[Operand::kWScale].empty()) propose_wrong_columns(evidence, hypotheses);
  propose_losses(evidence, hypotheses);
  if (!evidence.single_products()) propose_gain(evidence, hypotheses);
}

}  // namespace gemmgate
