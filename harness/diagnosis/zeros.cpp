// Outputs that are zero, or that should be NaN. Many faults give those, so they are named for what
// they are.
#include "base/text.hpp"
#include "harness/diagnosis/probes.hpp"
#include "harness/subject.hpp"

namespace gemmgate {

Cause find_zero_outputs(const Evidence& evidence, std::span<const Sample> nearby) {
  constexpr std::size_t kFewestZeros = 4;
  const auto is_zero = [](const Sample& sample) { return sample.got == 0; };
  if (evidence.wrong.size() < kFewestZeros || !std::ranges::all_of(evidence.wrong, is_zero))
    return {};
  // A sum of few products is zero if just those are lost, and one that cancels is if small terms
  // are. Whole tiles of zeros may lie among right ones, but not among those of few products.
  const auto has_most_products = [](const Sample& sample) {
    return 2 * std::ranges::count(sample.a, 0.0F) < std::ssize(sample.a);
  };
  const VectorTraits traits = evidence.vector.info.traits();
  if (std::ranges::none_of(evidence.wrong, has_most_products) || traits.products_cancel ||
      (!traits.tests_every_product && !std::ranges::all_of(nearby, is_zero)))
    return {};

  // NaN survives a product with zero, so it shows how far the kernel gets.
  if (evidence.probes.byte_gives_nan(Operand::kA,
                                     guard_word(evidence.operands().activations) & 0xFF)) {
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
          strfmt("a NaN in {} is read as {}: only the outputs that it should reach are wrong",
                 join(holders, " or "), infinite ? "infinity" : "a number")};
}

}  // namespace gemmgate
