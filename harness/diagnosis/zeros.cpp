// Outputs that are zero, or that should be NaN. Many faults give those, so they are named for what
// they are.
#include "base/text.hpp"
#include "harness/diagnosis/probes.hpp"
#include "harness/subject.hpp"

namespace gemmgate {

namespace {

// A sum of few products is zero if just those are lost, and one that cancels is if its small terms
// are. So these outputs must be zero whatever the activations are.
bool are_always_zero(const Evidence& evidence, std::span<const Sample> nearby) {
  const auto is_mostly_zero = [](std::span<const float> values) {
    return 2 * std::ranges::count(values, 0.0F) > std::ssize(values);
  };
  if (std::ranges::all_of(evidence.wrong, is_mostly_zero, &Sample::w)) return false;
  Probes& probes = evidence.probes;
  if (probes.refute(&Sample::expected)) return !probes.refute([](const Sample&) { return 0.0; });
  return !probes.are_possible() && evidence.vector.info.traits().tests_every_product &&
         std::ranges::all_of(nearby, [](const Sample& sample) { return sample.got == 0; });
}

}  // namespace

Cause find_zero_outputs(const Evidence& evidence, std::span<const Sample> nearby) {
  constexpr std::size_t kFewestZeros = 4;
  if (evidence.wrong.size() < kFewestZeros || !evidence.are_all_zero() ||
      !are_always_zero(evidence, nearby))
    return {};

  // NaN survives a product with zero, so it shows how far the kernel gets.
  if (evidence.probes.byte_gives_nan(Operand::kA,
                                     guard_word(evidence.operands().activations->element) & 0xFF)) {
    return {CauseId::kZeroOutput,
            "the wrong outputs are zero; a NaN in a reaches them, so the weights or a scale are "
            "read as zero"};
  }
  if (evidence.probes.token_scale_reaches_output()) {
    return {CauseId::kMissingK,
            "all of K is missing from the sum: the wrong outputs are zero, and a NaN reaches them "
            "from a_scale but not from a"};
  }
  return {CauseId::kZeroOutput, "the wrong outputs are all zero"};
}

Cause describe_lost_nans(std::span<const Sample> lost) {
  const auto holds_nan = [](const auto& values) {
    return std::ranges::any_of(values, [](double value) { return std::isnan(value); });
  };
  std::vector<std::string> holders;
  const auto note = [&](Operand operand, auto has_nan) {
    if (std::ranges::any_of(lost, has_nan)) holders.emplace_back(name_of(operand));
  };
  note(Operand::kA, [&](const Sample& sample) { return holds_nan(sample.a); });
  note(Operand::kAScale, [](const Sample& sample) { return std::isnan(sample.token_scale); });
  note(Operand::kW, [&](const Sample& sample) { return holds_nan(sample.w); });
  note(Operand::kWScale, [&](const Sample& sample) { return holds_nan(sample.scales); });
  const bool infinite =
      std::ranges::any_of(lost, [](const Sample& sample) { return std::isinf(sample.got); });
  return {CauseId::kNanLost,
          strfmt("a NaN in {} gives {}: only the outputs that it should reach are wrong",
                 join(holders, " or "), infinite ? "infinity" : "a number")};
}

}  // namespace gemmgate
