// Codes that are read as something else.
#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "harness/diagnosis/hypothesis.hpp"
#include "harness/diagnosis/probes.hpp"

namespace gemmgate {
namespace {

// `read` gives the weight that the kernel takes for k.
template <class Read>
void add_weight_fault(Hypotheses& hypotheses, Cause cause, Read read) {
  hypotheses.push_back({std::move(cause), [read](const Sample& sample) {
                          return sample.sum([&](std::int64_t k) {
                            return static_cast<double>(sample.a[k]) * read(sample, k);
                          });
                        }});
}

// `misread` changes a value of an 8-bit type. It may befall either operand, or both.
void add_fp8_fault(const Evidence& evidence, Hypotheses& hypotheses, CauseId id,
                   const std::string& text, double (*misread)(const NumberType&, double)) {
  const NumberType* a_type = evidence.operands().activations->element;
  const NumberType* w_type = evidence.operands().weights->codes_can_be_chosen()
                                 ? evidence.operands().weights->element
                                 : nullptr;
  const bool wide_weights = w_type != nullptr && w_type->bits == a_type->bits;
  for (const auto& [in_a, in_w] : {std::pair{true, false}, {false, true}, {true, true}}) {
    if (in_w && !wide_weights) continue;
    const auto predict = [=, in_a = in_a, in_w = in_w](const Sample& sample) {
      return sample.sum([&](std::int64_t k) {
        return (in_a ? misread(*a_type, sample.a[k]) : sample.a[k]) *
               (in_w ? misread(*w_type, sample.w[k]) : sample.w[k]);
      });
    };
    hypotheses.push_back(
        {{id, strfmt("{} {}",
                     in_a && in_w ? "both operands" : (in_a ? "the activations" : "the weights"),
                     text)},
         predict});
  }
}

bool is_negative_zero(double value) { return value == 0 && std::signbit(value); }

// The other kind of e4m3 halves or doubles each value. That alone is a mere gain, which on fnuz
// data is nearly always this mistake. OCP data must also show the NaN that fnuz has in place of -0.
void propose_fnuz(const Evidence& evidence, Hypotheses& hypotheses) {
  if (evidence.operands().activations->element == &kE4M3Fnuz) {
    const std::string text = "are fnuz read as OCP e4m3, which doubles each value";
    add_fp8_fault(evidence, hypotheses, CauseId::kFnuz, text,
                  [](const NumberType& type, double value) -> double {
                    return std::abs(value) == type.largest ? NAN : value * 2;
                  });
    add_fp8_fault(evidence, hypotheses, CauseId::kFnuz, text,
                  [](const NumberType&, double value) { return value * 2; });
    return;
  }
  const auto is_halved = [&](const Sample& sample) {
    return sample.got != 0 && std::isfinite(sample.got) &&
           (evidence.matches(sample, sample.expected / 2) ||
            evidence.matches(sample, sample.expected / 4));
  };
  const auto is_nan = [](const Sample& sample) {
    return std::isnan(sample.got) && !std::isnan(sample.expected);
  };
  const auto fits = [&](const Sample& sample) {
    return is_halved(sample) || sample.got == 0 || std::isnan(sample.got);
  };
  if (std::ranges::none_of(evidence.wrong, is_halved) || !std::ranges::all_of(evidence.wrong, fits))
    return;
  const bool has_fp8_weights = evidence.operands().weights->has_plain_codes() &&
                               evidence.operands().weights->element == &kE4M3;
  if (std::ranges::none_of(evidence.wrong, is_nan) &&
      !evidence.probes.byte_gives_nan(Operand::kA, 0x80) &&
      !(has_fp8_weights && evidence.probes.byte_gives_nan(Operand::kW, 0x80)))
    return;
  add_fp8_fault(evidence, hypotheses, CauseId::kFnuz,
                "are OCP e4m3 read as fnuz, which halves each value and makes -0 a NaN",
                [](const NumberType&, double value) -> double {
                  return is_negative_zero(value) ? NAN : value / 2;
                });
}

void propose_fp8(const Evidence& evidence, Hypotheses& hypotheses) {
  add_fp8_fault(evidence, hypotheses, CauseId::kFlushedSubnormals,
                "have their subnormals flushed to zero", [](const NumberType& type, double value) {
                  return std::abs(value) < type.smallest_normal() ? 0 : value;
                });
  if (evidence.operands().activations->element->bits != 8) return;
  propose_fnuz(evidence, hypotheses);
  // NaN has many sources. This one is believed only if some outputs escaped it.
  const std::size_t first = hypotheses.size();
  add_fp8_fault(
      evidence, hypotheses, CauseId::kNegativeZeroNan, "have code 0x80, which is -0, read as NaN",
      [](const NumberType&, double value) { return is_negative_zero(value) ? NAN : value; });
  for (std::size_t i = first; i < hypotheses.size(); ++i) hypotheses[i].needs_right_outputs = true;
}

// Another zero point adds a multiple of the sum of the activations. The output in which that sum
// weighs most tells the multiple.
void propose_zero_point(const Evidence& evidence, Hypotheses& hypotheses) {
  double best_weight = 0;
  double shift = 0;
  for (const Sample& sample : evidence.wrong) {
    const double unit = sample.sum([&](std::int64_t k) { return sample.a[k]; });
    const double weight = std::abs(unit) / (half_ulp(sample.got, evidence.output) + sample.slack);
    if (!(weight > best_weight)) continue;
    best_weight = weight;
    shift = std::round((sample.got - sample.expected) / unit);
  }
  if (shift == 0 || !(std::abs(shift) <= 8)) return;
  add_weight_fault(hypotheses,
                   {CauseId::kZeroPoint, strfmt("the zero point is {:g}, not 8", 8 - shift)},
                   [shift](const Sample& sample, std::int64_t k) { return sample.w[k] + shift; });
}

void propose_signs(Hypotheses& hypotheses) {
  add_weight_fault(hypotheses, {CauseId::kSignMask, "the weights lose their signs"},
                   [](const Sample& sample, std::int64_t k) { return std::abs(sample.w[k]); });
  for (const int shift : {1, -1, 2, -2}) {
    for (const std::int64_t word : {2, 4, 8}) {
      // The neighbour's sign, or none where the neighbour lies in another word.
      const auto borrowed = [=](const Sample& sample, std::int64_t k) {
        const std::int64_t place = k % word + shift;
        return place >= 0 && place < word && k + shift < std::ssize(sample.w) &&
               std::signbit(sample.w[k + shift]);
      };
      const std::string text = strfmt("a weight takes the sign of the one at k {} {}",
                                      shift > 0 ? '+' : '-', std::abs(shift));
      add_weight_fault(hypotheses, {CauseId::kSignMask, text},
                       [=](const Sample& sample, std::int64_t k) {
                         return std::abs(sample.w[k]) * (borrowed(sample, k) ? -1 : 1);
                       });
      add_weight_fault(hypotheses, {CauseId::kSignMask, text + " as well as its own"},
                       [=](const Sample& sample, std::int64_t k) {
                         return borrowed(sample, k) ? -std::abs(sample.w[k]) : sample.w[k];
                       });
    }
  }
}

void propose_folds(const Evidence& evidence, Hypotheses& hypotheses) {
  const Operands& operands = evidence.operands();
  const auto references = std::make_shared<Bytes>(fold_references(operands));
  const auto distance = [references](const Sample& sample, std::int64_t k) {
    const double scale = sample.scales[k / sample.group_size];
    return std::isnan(scale) ? 0 : (*references)[sample.n] - 127 - std::ilogb(scale);
  };
  add_weight_fault(
      hypotheses,
      {CauseId::kFold, "the MXFP4 fold: blocks more than 8 binades below w_ref lose bits in e4m3"},
      [=](const Sample& sample, std::int64_t k) {
        return sample.a[k] == 0 ? 0 : folded_value(sample.w[k], distance(sample, k));
      });
  for (int most = 12; most >= 0; --most) {
    add_weight_fault(
        hypotheses,
        {CauseId::kFold,
         strfmt("the MXFP4 fold flushes blocks more than {} binades below w_ref", most)},
        [=](const Sample& sample, std::int64_t k) {
          return distance(sample, k) > most ? 0 : sample.w[k];
        });
  }
  add_weight_fault(
      hypotheses,
      {CauseId::kFold,
       "the MXFP4 fold flushes weights that become e4m3 subnormals, from 6 binades below w_ref"},
      [=](const Sample& sample, std::int64_t k) {
        return std::ldexp(std::abs(sample.w[k]), -distance(sample, k)) < kE4M3.smallest_normal()
                   ? 0
                   : sample.w[k];
      });

  // An output that is one product tells at which distance its weight was lost.
  if (!evidence.single_products()) return;
  std::set<std::int64_t> lost;
  for (const Sample& sample : evidence.wrong) {
    for (std::int64_t k = 0; k < std::ssize(sample.a); ++k) {
      if (sample.a[k] != 0) lost.insert(distance(sample, k));
    }
  }
  if (lost.empty() || *lost.begin() <= 0) return;
  add_weight_fault(hypotheses,
                   {CauseId::kFold, strfmt("the MXFP4 fold flushes blocks {} binades below w_ref",
                                           as_ranges({lost.begin(), lost.end()}))},
                   [=](const Sample& sample, std::int64_t k) {
                     return lost.contains(distance(sample, k)) ? 0 : sample.w[k];
                   });
  hypotheses.back().searched = *lost.rbegin();
  hypotheses.back().last_resort = true;
}

}  // namespace

void propose_encodings(const Evidence& evidence, Hypotheses& hypotheses) {
  const Format& format = *evidence.operands().weights;
  propose_fp8(evidence, hypotheses);
  propose_signs(hypotheses);
  if (format.element->is_integer()) propose_zero_point(evidence, hypotheses);
  if (format.packing->offers_reference) propose_folds(evidence, hypotheses);
}

}  // namespace gemmgate
