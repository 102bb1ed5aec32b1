// Outputs that are zero, or that should be NaN. Many faults give those, so they are named for what
// they are.
#include "base/text.hpp"
#include "harness/diagnosis/probes.hpp"
#include "harness/subject.hpp"

namespace gemmgate {

namespace {

bool has_bias_alone(const Evidence& evidence) {
  return std::ranges::any_of(evidence.wrong, [](const Sample& sample) { return sample.got != 0; });
}

// A sum of few products is zero if just those are lost, and one that cancels is if its small terms
// are. So these outputs must be zero whatever the activations are.
bool are_always_zero(const Evidence& evidence, std::span<const Sample> nearby) {
  const auto has_mostly_zero_weights = [](const Sample& sample) {
    return 2 * std::ranges::count(sample.w->terms, 0.0) > sample.depth();
  };
  if (std::ranges::all_of(evidence.wrong, has_mostly_zero_weights)) return false;
  const bool adds_bias = has_bias_alone(evidence);
  const auto without_sum = [=](const Sample& sample) { return adds_bias ? sample.bias : 0; };
  Probes& probes = evidence.probes;
  if (probes.refute(&Sample::expected)) return !probes.refute(without_sum);
  return !probes.are_possible() && evidence.vector.info.traits().tests_every_product &&
         std::ranges::all_of(nearby, [&](const Sample& sample) {
           return evidence.matches(sample, without_sum(sample));
         });
}

}  // namespace

Cause find_zero_outputs(const Evidence& evidence, std::span<const Sample> nearby) {
  constexpr std::size_t kFewestZeros = 4;
  if (evidence.wrong.size() < kFewestZeros || !evidence.are_all_zero() ||
      !are_always_zero(evidence, nearby))
    return {};

  const std::string zeros = has_bias_alone(evidence) ? "the wrong outputs hold the bias alone"
                                                     : "the wrong outputs are all zero";
  const Format& format = *evidence.operands().activations;
  if (!format.has_plain_codes() || !format.element->has_nan()) return {CauseId::kZeroOutput, zeros};
  // NaN survives a product with zero, so it shows how far the kernel gets.
  if (evidence.probes.byte_gives_nan(Side::kA, guard_word(format.element) & 0xFF)) {
    return {CauseId::kZeroOutput,
            zeros + "; a NaN in a reaches them, so the weights or a scale are read as zero"};
  }
  if (evidence.probes.token_scale_reaches_output()) {
    return {CauseId::kMissingK, "all of K is missing from the sum: " + zeros +
                                    ", and a NaN reaches them from a_scale but not from a"};
  }
  return {CauseId::kZeroOutput, zeros};
}

Cause describe_lost_nans(std::span<const Sample> lost) {
  const auto is_nan = [](double value) { return std::isnan(value); };
  std::vector<std::string> holders;
  const auto note = [&](Operand operand, auto has_nan) {
    if (std::ranges::any_of(lost, has_nan)) holders.emplace_back(name_of(operand));
  };
  for (const Side side : kSides) {
    const SideOperands parts = operands_of(side);
    const auto in_groups = [&](double Scaling::* number) {
      return [=](const Sample& sample) {
        return std::ranges::any_of(sample.line(side).groups, is_nan, number);
      };
    };
    note(parts.codes, [&](const Sample& sample) {
      return std::ranges::any_of(sample.line(side).codes, is_nan);
    });
    note(parts.scale, in_groups(&Scaling::scale));
    note(parts.offset, in_groups(&Scaling::offset));
    note(parts.global, [&](const Sample& sample) { return is_nan(sample.line(side).global); });
  }
  note(Operand::kBias, [&](const Sample& sample) { return is_nan(sample.bias); });
  const bool infinite =
      std::ranges::any_of(lost, [](const Sample& sample) { return std::isinf(sample.got); });
  return {CauseId::kNanLost,
          strfmt("a NaN in {} gives {}: only the outputs that it should reach are wrong",
                 join(holders, " or "), infinite ? "infinity" : "a number")};
}

}  // namespace gemmgate
