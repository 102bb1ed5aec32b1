// Scales that are left out, applied wrongly, or lose bits. blocks.cpp has those of another block.
#include <algorithm>

#include "base/text.hpp"
#include "harness/diagnosis/misreadings.hpp"
#include "harness/diagnosis/slips.hpp"

namespace gemmgate {
namespace {

struct ScaleChange {
  CauseId id;
  std::string_view text;
  double (*apply)(double);
};

// These may befall a global as well.
constexpr std::array kPowers{
    ScaleChange{CauseId::kScaleMissing, "is not applied", [](double) { return 1.0; }},
    ScaleChange{CauseId::kScaleDoubled, "is applied twice",
                [](double scale) { return scale * scale; }},
    ScaleChange{CauseId::kScaleInverted, "is divided by, not multiplied with",
                [](double scale) { return 1 / scale; }},
};

constexpr std::array kLosses{
    ScaleChange{CauseId::kScaleUnsigned, "loses its sign",
                [](double scale) { return std::abs(scale); }},
    ScaleChange{CauseId::kScaleNarrowed, "is rounded to bf16",
                [](double scale) { return round_to(kBf16, scale); }},
    ScaleChange{CauseId::kScaleNarrowed, "is truncated to bf16",
                [](double scale) { return round_to(kBf16, scale, Rounding::kTowardZero); }},
    ScaleChange{CauseId::kScaleFlushed, "is read as zero below 2^-126, where E8M0 0 lies",
                [](double scale) { return std::abs(scale) < 0x1p-126 ? 0 : scale; }},
    ScaleChange{CauseId::kScaleFlushed, "is flushed to zero below 2^-14, as an fp16 subnormal",
                [](double scale) { return std::abs(scale) < 0x1p-14 ? 0 : scale; }},
    ScaleChange{CauseId::kScaleNarrowed, "is rounded to fp16",
                [](double scale) { return round_to(kF16, scale); }},
    ScaleChange{CauseId::kScaleNarrowed, "is taken for a power of two, and loses its mantissa",
                [](double scale) { return round_to_bits(scale, 1, Rounding::kTowardZero); }},
    ScaleChange{CauseId::kScaleNarrowed, "is rounded up to a power of two",
                [](double scale) { return round_to_bits(scale, 1, Rounding::kUp); }},
};

void propose_scale_change(const Problem& problem, const ScaleChange& change,
                          Hypotheses& hypotheses) {
  for (const Sides& sides : sides_with(problem, has_scales)) {
    const std::string subject =
        sides.size() > 1 ? "each scale" : strfmt("the {} scale", words_of(problem, sides[0]).owner);
    hypotheses.push_back({{change.id, strfmt("{} {}", subject, change.text)},
                          misreading_groups(sides, &Scaling::scale, change.apply)});
  }
  for (const Sides& sides : sides_with(problem, &Format::has_global)) {
    hypotheses.push_back(
        {{change.id, strfmt("the global scale of {} {}", values_of(sides), change.text)},
         misreading(sides, [=](const Sample&, DecodedLine& line) {
           line.global = change.apply(line.global);
         })});
  }
}

void propose_lossy_product(const Problem& problem, const ScaleChange& loss,
                           Hypotheses& hypotheses) {
  if (!has_scales(*problem.activations) || !has_scales(*problem.weights) ||
      !problem.activations->scales_whole_sum() || !problem.weights->scales_whole_sum())
    return;
  hypotheses.push_back(
      {{loss.id, strfmt("the product of the two scales {}", loss.text)}, [=](const Sample& sample) {
         const double both = sample.factor();
         return (both == 0 ? 0 : sample.sum() / both * loss.apply(both)) + sample.bias;
       }});
}

// As when a row of a tile is scaled once more, by the thread that has another row.
void propose_second_token_scale(const Evidence& evidence, Hypotheses& hypotheses) {
  const Format& format = *evidence.operands().activations;
  if (!has_scales(format) || !format.scales_whole_sum() || format.scales_span_rows()) return;
  const std::int64_t rows = evidence.rows;
  for (const Slip& slip : slips_of('m', rows)) {
    hypotheses.push_back(
        {{CauseId::kScaleRow, "row m takes its own token scale times that of row " + slip.text},
         [=](const Sample& sample) {
           const std::int64_t other = slip.index(sample.m);
           if (other == sample.m || other < 0 || other >= rows) return sample.expected;
           return sample.sum() * sample.launch->scaling(Side::kA, other, 0).scale + sample.bias;
         },
         7});
  }
}

// A scale that the whole tensor shares is a gain if it is misapplied. Where the gain is just that,
// and has too many bits to be so by chance, the hypothesis about the scale says more.
bool is_misapplied_scale(const Sample& sample, double low, double high) {
  constexpr int kRoundBits = 4;
  std::vector<double> shared{sample.a->global * sample.w->global};
  if (has_one_scale(*sample.a->format) && has_one_scale(*sample.w->format))
    shared.push_back(sample.factor());
  for (const Side side : kSides) {
    const DecodedLine& line = sample.line(side);
    shared.push_back(line.global);
    if (has_one_scale(*line.format)) shared.push_back(line.groups[0].scale);
  }
  return std::ranges::any_of(shared, [&](double scale) {
    return round_to_bits(scale, kRoundBits) != scale &&
           std::ranges::any_of(kPowers, [&](const ScaleChange& power) {
             const double gain = power.apply(scale) / scale;
             return low <= gain && gain <= high;
           });
  });
}

// Each wrong output confines the gain to an interval; they must have a point in common.
void propose_gain(const Evidence& evidence, Hypotheses& hypotheses) {
  const auto gain_of = [](const Sample& sample) {
    return (sample.got - sample.bias) / sample.sum();
  };
  double low = -HUGE_VAL;
  double high = HUGE_VAL;
  for (const Sample& sample : evidence.wrong) {
    if (!std::isfinite(sample.got) || sample.sum() == 0) return;
    const double reach = sample.slack + half_ulp(sample.got, evidence.output);
    low = std::max(low, gain_of(sample) - reach / std::abs(sample.sum()));
    high = std::min(high, gain_of(sample) + reach / std::abs(sample.sum()));
  }
  if (low > high || (low <= 0 && high >= 0) || (low <= 1 && high >= 1) ||
      is_misapplied_scale(evidence.wrong[0], low, high))
    return;
  const double middle = (low + high) / 2;
  const double gain = std::abs(round_to_bits(middle, 4) - middle) <= (high - low) / 2
                          ? round_to_bits(middle, 4)
                          : middle;
  const double doubt = gain == middle ? (high - low) / 2 : 0;
  // Where all rows or all columns happen to have the same scale, a wrong scale is a gain too. So is
  // a lost sign, where all signs are the same.
  const auto varies = [&](auto part) {
    return std::ranges::any_of(evidence.wrong, [&](const Sample& sample) {
      return part(sample) != part(evidence.wrong[0]);
    });
  };
  const auto rules_out_scale = [&](Side side) {
    const Format& format = evidence.operands().format(side);
    return !has_scales(format) || has_one_scale(format) || varies([=](const Sample& sample) {
      return std::abs(sample.line(side).groups[0].scale);
    });
  };
  const bool stands_alone =
      evidence.spans_rows_and_columns() && std::ranges::all_of(kSides, rules_out_scale) &&
      (gain > 0 || varies([](const Sample& sample) { return sample.sum() < 0; }));
  const bool power_of_two = gain == highest_bit(gain);
  hypotheses.push_back(
      {{stands_alone ? CauseId::kGain : CauseId::kNone,
        strfmt("each wrong {} is {:.5g} times the expected one{}",
               evidence.operands().bias != nullptr ? "sum" : "output", gain,
               stands_alone && power_of_two
                   ? ", as when codes or scales are decoded with a wrong exponent bias"
                   : "")},
       [=](const Sample& sample) {
         if (sample.sum() == 0) return sample.bias;
         // The gain within the interval that comes nearest to this output.
         return sample.sum() * std::clamp(gain_of(sample), gain - doubt, gain + doubt) +
                sample.bias;
       },
       10});
}

}  // namespace

void propose_scales(const Evidence& evidence, Hypotheses& hypotheses) {
  const Problem& problem = evidence.operands();
  propose_second_token_scale(evidence, hypotheses);
  for (const ScaleChange& power : kPowers) propose_scale_change(problem, power, hypotheses);
  for (const ScaleChange& loss : kLosses) {
    propose_scale_change(problem, loss, hypotheses);
    propose_lossy_product(problem, loss, hypotheses);
  }
  propose_gain(evidence, hypotheses);
}

}  // namespace gemmgate
