// What a run did not test.
#pragma once

#include "reports/summary.hpp"
#include "reports/table.hpp"

namespace gemmgate {

/// `ran` is the cases of one configuration that were not skipped.
std::vector<std::string> find_unreached_edges(const Summary& summary, const KernelSummary& entry,
                                              std::span<const CaseResult* const> ran);
std::string describe_untested_k(const Summary& summary, std::span<const CaseResult* const> ran);

/// Why some or all of a configuration's cases did not test its values. Empty if they all did.
std::string describe_untested(const Summary& summary, const KernelSummary& entry);
/// A row for each configuration with such cases. Those that were tested too little come first.
Table untested_table(const Summary& summary);

/// A line for each kind of gap. Without `verbose`, long lists are cut short.
std::vector<std::string> gap_lines(const Run& run, const Summary& summary, bool verbose);

}  // namespace gemmgate
