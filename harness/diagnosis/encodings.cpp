// Codes that are read as something else.
#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "harness/diagnosis/misreadings.hpp"
#include "harness/diagnosis/probes.hpp"

namespace gemmgate {
namespace {

// `read` gives the code that the kernel takes for the weight at k.
template <class Read>
void add_weight_fault(Hypotheses& hypotheses, Cause cause, const Read& read) {
  hypotheses.push_back(
      {std::move(cause), misreading({Side::kW}, [read](const Sample& sample, DecodedLine& line) {
         for (std::int64_t k = 0; k < sample.depth(); ++k) line.codes[k] = read(sample, k);
       })});
}

using TypeTrait = std::function<bool(const NumberType&)>;

// A trellis weight has no code of its own that could be misread.
std::vector<Sides> sides_with_codes(const Evidence& evidence, const TypeTrait& has) {
  return sides_with(evidence.operands(), [&](const Format& format) {
    return format.codes_can_be_chosen() && has(*format.element);
  });
}

// `misread` changes a code of a type that `has` a trait. It may befall either operand, or both.
void add_code_fault(const Evidence& evidence, Hypotheses& hypotheses, const TypeTrait& has,
                    const Cause& cause, double (*misread)(const NumberType&, double)) {
  for (const Sides& sides : sides_with_codes(evidence, has)) {
    hypotheses.push_back({{cause.id, strfmt("{} {}", values_of(sides), cause.text)},
                          misreading_codes(sides, misread)});
  }
}

bool is_negative_zero(double value) { return value == 0 && std::signbit(value); }
bool is_fnuz(const NumberType& type) { return type.specials == Specials::kNegativeZeroIsNan; }
bool is_ocp_fp8(const NumberType& type) {
  return type.is_float() && type.bits == 8 && !is_fnuz(type);
}

// The other kind of fp8 halves or doubles each value. That alone is a mere gain, which on fnuz data
// is nearly always this mistake. OCP data must also show the NaN that fnuz has in place of -0.
void propose_fnuz(const Evidence& evidence, Hypotheses& hypotheses) {
  const Cause doubled{CauseId::kFnuz, "are fnuz read as OCP fp8, which doubles each value"};
  add_code_fault(evidence, hypotheses, is_fnuz, doubled,
                 [](const NumberType& type, double value) -> double {
                   return std::abs(value) == type.largest ? NAN : value * 2;
                 });
  add_code_fault(evidence, hypotheses, is_fnuz, doubled,
                 [](const NumberType&, double value) { return value * 2; });

  const auto is_halved = [&](const Sample& sample) {
    return sample.got != 0 && std::isfinite(sample.got) &&
           (evidence.matches(sample, sample.sum() / 2 + sample.bias) ||
            evidence.matches(sample, sample.sum() / 4 + sample.bias));
  };
  const auto is_nan = [](const Sample& sample) {
    return std::isnan(sample.got) && !std::isnan(sample.expected);
  };
  const auto fits = [&](const Sample& sample) {
    return is_halved(sample) || sample.got == 0 || std::isnan(sample.got);
  };
  const auto negative_zero_gives_nan = [&](Side side) {
    const Format& format = evidence.operands().format(side);
    return format.has_plain_codes() && is_ocp_fp8(*format.element) &&
           evidence.probes.byte_gives_nan(side, 0x80);
  };
  if (std::ranges::none_of(evidence.wrong, is_halved) || !std::ranges::all_of(evidence.wrong, fits))
    return;
  if (std::ranges::none_of(evidence.wrong, is_nan) &&
      std::ranges::none_of(kSides, negative_zero_gives_nan))
    return;
  add_code_fault(
      evidence, hypotheses, is_ocp_fp8,
      {CauseId::kFnuz, "are OCP fp8 read as fnuz, which halves each value and makes -0 a NaN"},
      [](const NumberType&, double value) -> double {
        return is_negative_zero(value) ? NAN : value / 2;
      });
}

void propose_floats(const Evidence& evidence, Hypotheses& hypotheses) {
  add_code_fault(evidence, hypotheses, &NumberType::is_float,
                 {CauseId::kFlushedSubnormals, "have their subnormals flushed to zero"},
                 [](const NumberType& type, double value) {
                   return std::abs(value) < type.smallest_normal() ? 0 : value;
                 });
  propose_fnuz(evidence, hypotheses);
  // NaN has many sources. This one is believed only if some outputs escaped it.
  const std::size_t first = hypotheses.size();
  add_code_fault(
      evidence, hypotheses, is_ocp_fp8,
      {CauseId::kNegativeZeroNan, "have code 0x80, which is -0, read as NaN"},
      [](const NumberType&, double value) { return is_negative_zero(value) ? NAN : value; });
  for (std::size_t i = first; i < hypotheses.size(); ++i) hypotheses[i].needs_right_outputs = true;
}

// The same bits as any other element of their size, such as signed as unsigned, or e5m2 as e4m3.
// Types that differ only in their bias are left to the causes `fnuz` and `zero-point`.
void propose_other_types(const Evidence& evidence, Hypotheses& hypotheses) {
  static const std::vector<const NumberType*> elements = [] {
    std::vector<const NumberType*> all;
    for (const std::string& name : format_names(Side::kA)) {
      const NumberType* type = find_activation_format(name).element;
      if (std::ranges::count(all, type) == 0) all.push_back(type);
    }
    return all;
  }();
  for (const NumberType* other : elements) {
    const auto can_be_mistaken = [=](const NumberType& type) {
      return type.bits == other->bits &&
             (type.encoding != other->encoding ||
              (type.is_float() && type.mantissa_bits != other->mantissa_bits));
    };
    for (const Sides& sides : sides_with_codes(evidence, can_be_mistaken)) {
      hypotheses.push_back(
          {{CauseId::kCodeType,
            strfmt("the codes of {} are read as {}, not {}", values_of(sides), other->name,
                   evidence.operands().format(sides[0]).element->name)},
           misreading_codes(sides, [=](const NumberType& type, double code) {
             return decode(*other, encode(type, code));
           })});
    }
  }
}

void propose_signs(Hypotheses& hypotheses) {
  add_weight_fault(
      hypotheses, {CauseId::kSignMask, "the weights lose their signs"},
      [](const Sample& sample, std::int64_t k) { return std::abs(sample.w->codes[k]); });
  for (const int shift : {1, -1, 2, -2}) {
    for (const std::int64_t word : {2, 4, 8}) {
      // The neighbour's sign, or none where the neighbour lies in another word.
      const auto borrowed = [=](const Sample& sample, std::int64_t k) {
        const std::int64_t place = k % word + shift;
        return place >= 0 && place < word && k + shift < sample.depth() &&
               std::signbit(sample.w->codes[k + shift]);
      };
      const std::string text = strfmt("a weight takes the sign of the one at k {} {}",
                                      shift > 0 ? '+' : '-', std::abs(shift));
      add_weight_fault(hypotheses, {CauseId::kSignMask, text},
                       [=](const Sample& sample, std::int64_t k) {
                         return std::abs(sample.w->codes[k]) * (borrowed(sample, k) ? -1 : 1);
                       });
      add_weight_fault(hypotheses, {CauseId::kSignMask, text + " as well as its own"},
                       [=](const Sample& sample, std::int64_t k) {
                         const float code = sample.w->codes[k];
                         return borrowed(sample, k) ? -std::abs(code) : code;
                       });
    }
  }
}

void propose_folds(const Evidence& evidence, Hypotheses& hypotheses) {
  const Operands& operands = evidence.operands();
  const auto references = std::make_shared<Bytes>(fold_references(operands));
  const auto distance = [references](const Sample& sample, std::int64_t k) {
    const double scale = sample.w->group_at(k).scale;
    return std::isnan(scale) ? 0 : (*references)[sample.n] - 127 - std::ilogb(scale);
  };
  add_weight_fault(
      hypotheses,
      {CauseId::kFold, "the MXFP4 fold: blocks more than 8 binades below w_ref lose bits in e4m3"},
      [=](const Sample& sample, std::int64_t k) {
        return sample.a->terms[k] == 0 ? 0 : folded_value(sample.w->codes[k], distance(sample, k));
      });
  for (int most = 12; most >= 0; --most) {
    add_weight_fault(
        hypotheses,
        {CauseId::kFold,
         strfmt("the MXFP4 fold flushes blocks more than {} binades below w_ref", most)},
        [=](const Sample& sample, std::int64_t k) {
          return distance(sample, k) > most ? 0 : sample.w->codes[k];
        });
  }
  add_weight_fault(
      hypotheses,
      {CauseId::kFold,
       "the MXFP4 fold flushes weights that become e4m3 subnormals, from 6 binades below w_ref"},
      [=](const Sample& sample, std::int64_t k) {
        return std::ldexp(std::abs(sample.w->codes[k]), -distance(sample, k)) <
                       kE4M3.smallest_normal()
                   ? 0
                   : sample.w->codes[k];
      });

  // An output that is one product tells at which distance its weight was lost.
  if (!evidence.single_products()) return;
  std::set<std::int64_t> lost;
  for (const Sample& sample : evidence.wrong) {
    for (std::int64_t k = 0; k < sample.depth(); ++k) {
      if (sample.a->terms[k] != 0) lost.insert(distance(sample, k));
    }
  }
  if (lost.empty() || *lost.begin() <= 0) return;
  add_weight_fault(hypotheses,
                   {CauseId::kFold, strfmt("the MXFP4 fold flushes blocks {} binades below w_ref",
                                           as_ranges({lost.begin(), lost.end()}))},
                   [=](const Sample& sample, std::int64_t k) {
                     return lost.contains(distance(sample, k)) ? 0 : sample.w->codes[k];
                   });
  hypotheses.back().searched = *lost.rbegin();
  hypotheses.back().last_resort = true;
}

}  // namespace

void propose_encodings(const Evidence& evidence, Hypotheses& hypotheses) {
  const Format& format = *evidence.operands().weights;
  propose_floats(evidence, hypotheses);
  propose_other_types(evidence, hypotheses);
  if (format.element->lowest() < 0) propose_signs(hypotheses);
  if (format.packing->offers_reference) propose_folds(evidence, hypotheses);
}

}  // namespace gemmgate
