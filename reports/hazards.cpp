#include "reports/hazards.hpp"

#include <set>

#include "base/text.hpp"
#include "vectors/format.hpp"

namespace gemmgate {
namespace {

// A known failure does not count, so that a run that passes shows all its hazards.
std::set<int> paths_that_fail_anyway(const Summary& summary,
                                     std::span<const CaseResult* const> ran) {
  std::set<int> paths;
  for (const CaseResult* result : ran) {
    if (result->verdict != Verdict::kFail || !result->failure.known.empty()) continue;
    const VectorTraits traits = summary.vector_of(*result).traits();
    if (!traits.tries_special_codes && traits.tries_binades <= kLosslessFold)
      paths.insert(result->path);
  }
  return paths;
}

}  // namespace

std::vector<HazardSummary> summarize_hazards(const Summary& summary,
                                             std::span<const CaseResult* const> ran) {
  const std::set<int> failing_paths = paths_that_fail_anyway(summary, ran);
  std::map<HazardId, HazardSummary> by_kind;
  for (const CaseResult* result : ran) {
    for (const Hazard& hazard : result->hazards) {
      const bool is_of_vector =
          hazard.id == HazardId::kSpecialCodes || hazard.id == HazardId::kScaleSpread;
      if (is_of_vector && failing_paths.contains(result->path)) continue;
      HazardSummary& kind = by_kind[hazard.id];
      if (kind.cases++ == 0 ||
          summary.shape_of(*result).products() < summary.shape_of(*kind.smallest).products())
        std::tie(kind.hazard, kind.smallest) = std::pair(&hazard, result);
    }
  }
  std::vector<HazardSummary> kinds;
  kinds.reserve(by_kind.size());
  for (const auto& [id, kind] : by_kind) kinds.push_back(kind);
  return kinds;
}

std::vector<std::string> hazard_lines(const Summary& summary, bool verbose) {
  std::map<HazardId, std::vector<const HazardSummary*>> by_kind;
  for (const KernelSummary& entry : summary.kernels) {
    for (const HazardSummary& kind : entry.hazards) by_kind[kind.hazard->id].push_back(&kind);
  }
  std::vector<std::string> lines;
  for (const auto& [id, all] : by_kind) {
    for (const HazardSummary* each : std::span(all).first(verbose ? all.size() : 1)) {
      const std::string others =
          verbose || all.size() == 1
              ? ""
              : strfmt(" (and {})", counted(all.size() - 1, "more configuration"));
      lines.push_back(strfmt("hazard {}: {}{}: {}", name_of(id), summary.title_of(*each->smallest),
                             others, each->hazard->text));
    }
  }
  return lines;
}

Table hazards_table(const Summary& summary) {
  Table table{{"configuration", "hazard", ">cases", "smallest", "what went wrong"}};
  for (const KernelSummary& entry : summary.kernels) {
    for (const auto& [hazard, smallest, cases] : entry.hazards) {
      table.rows.push_back({entry.kernel->name, std::string(name_of(hazard->id)),
                            std::to_string(cases), strfmt("{} m={}", smallest->vector, smallest->m),
                            hazard->text});
    }
  }
  return table;
}

}  // namespace gemmgate
