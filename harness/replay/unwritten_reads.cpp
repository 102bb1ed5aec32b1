#include "harness/replay/unwritten_reads.hpp"

#include <algorithm>

namespace gemmgate {
namespace {

// Unwritten memory usually holds NaN, which a maximum or a comparison ignores. So these are zero,
// a large number in every type, and the NaN of fnuz, which is a negative number in the others.
constexpr std::array<std::uint8_t, 3> kOtherUnwrittenBytes{0x00, 0x7B, 0x80};

bool is_unwritten_read(const Finding& finding) {
  return finding.kind == name_of(CauseId::kUninitialized);
}

bool depends_on_unwritten_bytes(const CaseContext& context, const Trial& trial) {
  // Where the bits may vary anyway, only the verdict can tell.
  const bool same_bits_due = context.kernel.repeatable || trial.output.empty();
  if (!same_bits_due && !context.judged(trial).passed()) return true;
  return std::ranges::any_of(kOtherUnwrittenBytes, [&](std::uint8_t byte) {
    Variation variation = trial.variation;
    variation.conditions.unwritten_byte = byte;
    const Trial other = context.run(variation);
    if (!other.ran() || other.report.read_unwritten_flag ||
        other.report.damage.size() != trial.report.damage.size() ||
        !std::ranges::all_of(other.report.findings, is_unwritten_read))
      return true;
    return same_bits_due ? !std::ranges::equal(other.output.bytes(), trial.output.bytes())
                         : !context.judged(other).passed();
  });
}

}  // namespace

void UnwrittenReads::drop_harmless(const CaseContext& context, Trial& trial, bool keep_outputs) {
  std::vector<Finding>& findings = trial.report.findings;
  // A flag or a ticket is compared with one value, which no few fillings can be sure to include.
  if (trial.report.read_unwritten_flag) return;
  if (findings.empty() || context.strict || !trial.ran() ||
      !context.subject.abilities().unwritten_byte ||
      !std::ranges::all_of(findings, is_unwritten_read))
    return;
  const auto is_known = [&](const Finding& finding) {
    return harmless_lines_.contains({finding.file, finding.line});
  };
  if (!std::ranges::all_of(findings, is_known)) {
    if (keep_outputs) trial.keep_outputs();
    if (depends_on_unwritten_bytes(context, trial)) return;
  }
  if (!first_harmless_) first_harmless_ = findings.front();
  for (const Finding& finding : findings) harmless_lines_.emplace(finding.file, finding.line);
  findings.clear();
}

}  // namespace gemmgate
