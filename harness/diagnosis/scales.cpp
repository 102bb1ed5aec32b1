// Scales that come from the wrong place, or lose bits.
#include <algorithm>

#include "base/text.hpp"
#include "harness/diagnosis/hypothesis.hpp"
#include "harness/diagnosis/slips.hpp"

namespace gemmgate {
namespace {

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
  const std::int64_t rows = evidence.rows;
  // Outside the array lies the guard, which holds NaN.
  const auto scale_at = [rows](const Sample& sample, std::int64_t m) {
    return m >= 0 && m < rows ? sample.launch->token_scale(m) : NAN;
  };
  for (const Slip& slip : slips_of('m', rows)) {
    hypotheses.push_back({{CauseId::kScaleRow, "row m takes the token scale of row " + slip.text},
                          [=](const Sample& sample) {
                            return true_sum(sample) * scale_at(sample, slip.index(sample.m));
                          },
                          6});
    hypotheses.push_back(
        {{CauseId::kScaleRow, "row m takes its own token scale times that of row " + slip.text},
         [=](const Sample& sample) {
           const std::int64_t other = slip.index(sample.m);
           const bool has_other = other != sample.m && other >= 0 && other < rows;
           return sample.expected * (has_other ? scale_at(sample, other) : 1);
         },
         7});
  }
  hypotheses.push_back(
      {{CauseId::kScaleRow, "the token scale is indexed by the column"},
       [=](const Sample& sample) { return true_sum(sample) * scale_at(sample, sample.n); }});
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
               ? operands.scaling(Side::kW, index % columns, index / columns).scale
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
  add_weight_scale_fault(hypotheses, {CauseId::kScaleDoubled, "the weight scale is applied twice"},
                         [](const Sample& sample, std::int64_t group) {
                           return sample.scales[group] * sample.scales[group];
                         });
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
    Loss{CauseId::kScaleFlushed, "is read as zero below 2^-126, where E8M0 0 lies",
         [](double scale) { return std::abs(scale) < 0x1p-126 ? 0 : scale; }},
    Loss{CauseId::kScaleFlushed, "is flushed to zero below 2^-14, as an fp16 subnormal",
         [](double scale) { return std::abs(scale) < 0x1p-14 ? 0 : scale; }},
    Loss{CauseId::kScaleNarrowed, "is rounded to fp16",
         [](double scale) { return round_to(kF16, scale); }},
};

void propose_losses(const Evidence& evidence, Hypotheses& hypotheses) {
  const bool per_column = evidence.operands().weights->block.k == 0;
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
  for (const NumberType* type : {&kBf16, &kF16}) {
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
  if (low > high || (low <= 0 && high >= 0) || (low <= 1 && high >= 1)) return;
  const double middle = (low + high) / 2;
  const double gain = std::abs(round_to_bits(middle, 4) - middle) <= (high - low) / 2
                          ? round_to_bits(middle, 4)
                          : middle;
  const double doubt = gain == middle ? (high - low) / 2 : 0;
  // Where all rows or all columns have the same scale, a wrong scale is a gain too. So is a lost
  // sign, where all signs are the same.
  const auto varies = [&](auto part) {
    return std::ranges::any_of(evidence.wrong, [&](const Sample& sample) {
      return part(sample) != part(evidence.wrong[0]);
    });
  };
  const Operands& operands = evidence.operands();
  const bool stands_alone =
      evidence.spans_rows_and_columns() &&
      (operands[Operand::kAScale].empty() ||
       varies([](const Sample& sample) { return std::abs(sample.token_scale); })) &&
      (operands[Operand::kWScale].empty() ||
       varies([](const Sample& sample) { return std::abs(sample.scales[0]); })) &&
      (gain > 0 || varies([](const Sample& sample) { return sample.expected < 0; }));
  const bool power_of_two = gain == highest_bit(gain);
  hypotheses.push_back(
      {{stands_alone ? CauseId::kGain : CauseId::kNone,
        strfmt("each wrong output is {:.5g} times the expected one{}", gain,
               stands_alone && power_of_two
                   ? ", as when codes or scales are decoded with a wrong exponent bias"
                   : "")},
       [=](const Sample& sample) {
         // The gain within the interval that comes nearest to this output.
         return sample.expected == 0 ? 0
                                     : sample.expected * std::clamp(sample.got / sample.expected,
                                                                    gain - doubt, gain + doubt);
       },
       10});
}

}  // namespace

void propose_scales(const Evidence& evidence, Hypotheses& hypotheses) {
  if (!evidence.operands()[Operand::kAScale].empty()) propose_wrong_rows(evidence, hypotheses);
  if (!evidence.operands()[Operand::kWScale].empty()) propose_wrong_columns(evidence, hypotheses);
  propose_losses(evidence, hypotheses);
  propose_gain(evidence, hypotheses);
}

}  // namespace gemmgate
