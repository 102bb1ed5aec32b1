// The tables that the terminal, Markdown and HTML reports share.
#pragma once

#include "reports/table.hpp"
#include "reports/trends.hpp"

namespace gemmgate {

/// One row of a table, for one item or for several.
template <class Item>
struct Folded {
  std::string label;
  std::vector<const Item*> members;
};
using Family = Folded<KernelSummary>;

/// With more than `most_rows` configurations, passing ones that share a prefix share a row.
std::vector<Family> fold_families(const Summary& summary, std::size_t most_rows);
Table kernel_table(const Summary& summary, std::size_t most_rows);
Table audit_table(const AuditResults& audit, std::size_t most_rows);
Table audit_timing_table(const AuditResults& audit);
Table bench_table(const BenchResults& bench);
/// The same with plain numbers, for other programs.
Table bench_data(const BenchResults& bench, bool on_emulator);
std::vector<std::string> drift_lines(const BenchResults& bench);
/// A few sentences.
std::vector<std::string> trend_lines(const Trends& trends);

/// "1.66e-03", or "-" where there is no number.
std::string as_error(double error);
/// A share that reads 100% only when it is all.
std::string as_share(std::int64_t part, std::int64_t whole);
/// "mine.so (cuda) on NVIDIA H100".
std::string subject_line(const SubjectInfo& subject);

}  // namespace gemmgate
