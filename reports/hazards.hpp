// How reports show hazards.
#pragma once

#include "reports/summary.hpp"
#include "reports/table.hpp"

namespace gemmgate {

/// For each kind of hazard in these cases, its smallest case and how many have it. A path that
/// fails on ordinary vectors is wrong on special ones too, so those hazards of it are left out.
std::vector<HazardSummary> summarize_hazards(const Summary& summary,
                                             std::span<const CaseResult* const> ran);

/// A line for each kind, or with `verbose` for each kind in each configuration.
std::vector<std::string> hazard_lines(const Summary& summary, bool verbose);
Table hazards_table(const Summary& summary);

}  // namespace gemmgate
