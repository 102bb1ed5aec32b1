// Zero points and offsets that are left out or misapplied. blocks.cpp has those of another block.
#include "base/text.hpp"
#include "harness/diagnosis/misreadings.hpp"

namespace gemmgate {
namespace {

// A shift of all zero points adds a multiple of the other side's sum. The output in which that sum
// weighs most tells the multiple.
double find_zero_shift(const Evidence& evidence, Side side) {
  const Prediction shifted =
      misreading_groups({side}, &Scaling::zero, [](double zero) { return zero + 1; });
  double best_weight = 0;
  double shift = 0;
  for (const Sample& sample : evidence.wrong) {
    const double unit = shifted(sample) - sample.expected;
    const double weight = std::abs(unit) / (half_ulp(sample.got, evidence.output) + sample.slack);
    if (!(weight > best_weight)) continue;
    best_weight = weight;
    shift = std::round((sample.got - sample.expected) / unit);
  }
  return shift;
}

void propose_zeros(const Evidence& evidence, Side side, Hypotheses& hypotheses) {
  const Format& format = evidence.operands().format(side);
  const std::string subject = strfmt("the zero point of {}", values_of({side}));
  const auto add = [&](const std::string& text, auto change) {
    hypotheses.push_back({{CauseId::kZeroPoint, subject + " " + text},
                          misreading_groups({side}, &Scaling::zero, change)});
  };
  if (format.has_zero_point()) {
    add("is ignored", [](double) { return 0; });
    add("is added, not subtracted", [](double zero) { return -zero; });
  }
  const double codes = 1 << format.element->bits;
  if (const double shift = find_zero_shift(evidence, side); shift != 0 && std::abs(shift) < codes) {
    const int own = format.zero + format.element->bias;
    add(format.has_zeros
            ? strfmt("is off by {:+g}{}", shift,
                     std::abs(shift) == 1 ? "; GPTQ's checkpoints store it less one" : "")
            : strfmt("is {:g}, not {}", own + shift, own),
        [=](double zero) { return zero + shift; });
  }
  if (!format.has_zeros) return;
  const auto wrapped = [=](double zero) { return zero - codes * std::floor(zero / codes); };
  if (side == Side::kW && format.element->encoding == Encoding::kUnsigned) {
    add(strfmt("is stored less one, as GPTQ does, so that 0 comes back as {:g}", codes),
        [=](double zero) { return wrapped(zero - 1) + 1; });
    for (const int shift : {1, -1}) {
      add(strfmt("is off by {:+}, and wraps; GPTQ's checkpoints store it less one", shift),
          [=](double zero) { return wrapped(zero + shift); });
    }
  }
  add(strfmt("is always {:g}, as in a symmetric format", codes / 2),
      [=](double) { return codes / 2; });
  add("is read as unsigned", wrapped);
  add("is read as signed", [=](double zero) { return wrapped(zero + codes / 2) - codes / 2; });
}

void propose_offsets(Side side, Hypotheses& hypotheses) {
  const auto add = [&](std::string_view text, double (*change)(const Scaling&)) {
    hypotheses.push_back(
        {{CauseId::kOffset, strfmt("the offsets of {} {}", values_of({side}), text)},
         misreading({side}, [=](const Sample&, DecodedLine& line) {
           for (Scaling& group : line.groups) group.offset = change(group);
         })});
  };
  add("are left out", [](const Scaling&) { return 0.0; });
  add("have the wrong sign", [](const Scaling& group) { return -group.offset; });
  add("are added before the scale is applied",
      [](const Scaling& group) { return group.offset * group.scale; });
}

}  // namespace

void propose_zero_points(const Evidence& evidence, Hypotheses& hypotheses) {
  for (const Side side : kSides) {
    const Format& format = evidence.operands().format(side);
    if (format.element->is_integer()) propose_zeros(evidence, side, hypotheses);
    if (format.offset != nullptr) propose_offsets(side, hypotheses);
  }
}

}  // namespace gemmgate
