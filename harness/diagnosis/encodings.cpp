// Codes that are read as something else.
#include <algorithm>

#include "base/text.hpp"
#include "harness/diagnosis/hypothesis.hpp"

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
                   const std::string& text, double (*misread)(const FloatType&, double)) {
  const FloatType* a_type = evidence.operands().activations;
  const FloatType* w_type = evidence.operands().weights->codes;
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

void propose_fp8(const Evidence& evidence, Hypotheses& hypotheses) {
  add_fp8_fault(evidence, hypotheses, CauseId::kFlushedSubnormals,
                "have their subnormals flushed to zero", [](const FloatType& type, double value) {
                  return std::abs(value) < type.smallest_normal() ? 0 : value;
                });
  if (evidence.operands().activations->bits != 8) return;
  const std::string swap = evidence.operands().activations == &kE4M3
                               ? "are OCP e4m3 read as fnuz, which halves each value"
                               : "are fnuz read as OCP e4m3, which doubles each value";
  add_fp8_fault(evidence, hypotheses, CauseId::kFnuz, swap,
                [](const FloatType& type, double value) -> double {
                  if (&type == &kE4M3) return is_negative_zero(value) ? NAN : value / 2;
                  return std::abs(value) == type.largest ? NAN : value * 2;
                });
  add_fp8_fault(
      evidence, hypotheses, CauseId::kFnuz, swap,
      [](const FloatType& type, double value) { return &type == &kE4M3 ? value / 2 : value * 2; });
  // NaN has many sources. This one is believed only if some outputs escaped it.
  const std::size_t first = hypotheses.size();
  add_fp8_fault(
      evidence, hypotheses, CauseId::kNegativeZeroNan, "have code 0x80, which is -0, read as NaN",
      [](const FloatType&, double value) { return is_negative_zero(value) ? NAN : value; });
  for (std::size_t i = first; i < hypotheses.size(); ++i) hypotheses[i].needs_right_outputs = true;
}

void propose_nibbles(const Evidence& evidence, Hypotheses& hypotheses) {
  add_weight_fault(hypotheses,
                   {CauseId::kSwappedNibbles, "the two nibbles of each weight byte are swapped"},
                   [](const Sample& sample, std::int64_t k) { return sample.w[k ^ 1]; });
  add_weight_fault(hypotheses,
                   {CauseId::kSwappedNibbles, "the eight nibbles of each weight word are reversed"},
                   [](const Sample& sample, std::int64_t k) { return sample.w[k ^ 7]; });
  for (const auto& order :
       {std::array{0, 2, 4, 6, 1, 3, 5, 7}, std::array{0, 4, 1, 5, 2, 6, 3, 7}}) {
    add_weight_fault(hypotheses,
                     {CauseId::kSwappedNibbles,
                      "the nibbles of each weight word are read in an interleaved order"},
                     [order](const Sample& sample, std::int64_t k) {
                       return sample.w[k - k % 8 + order[k % 8]];
                     });
  }
  if (evidence.operands().weights->codes != nullptr) return;
  for (int zero_point = 0; zero_point <= 16; ++zero_point) {
    if (zero_point == 8) continue;
    add_weight_fault(hypotheses,
                     {CauseId::kZeroPoint, strfmt("the zero point is {}, not 8", zero_point)},
                     [zero_point](const Sample& sample, std::int64_t k) {
                       return sample.w[k] + 8 - zero_point;
                     });
  }
  add_weight_fault(hypotheses,
                   {CauseId::kZeroPoint, "the codes are read as two's complement, not as code - 8"},
                   [](const Sample& sample, std::int64_t k) {
                     return sample.w[k] + (sample.w[k] < 0 ? 8 : -8);
                   });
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
}

}  // namespace

void propose_encodings(const Evidence& evidence, Hypotheses& hypotheses) {
  const WeightFormat& format = *evidence.operands().weights;
  propose_fp8(evidence, hypotheses);
  propose_signs(hypotheses);
  if (format.code_bits == 4) propose_nibbles(evidence, hypotheses);
  if (format.codes == &kE2M1) propose_folds(evidence, hypotheses);
}

}  // namespace gemmgate
