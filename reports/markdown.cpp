// A summary that fits a pull request comment.
#include <span>

#include "base/text.hpp"
#include "reports/markup.hpp"
#include "reports/reports.hpp"
#include "reports/tables.hpp"

namespace gemmgate {
namespace {

constexpr std::size_t kMostFailingKernels = 10;
constexpr std::size_t kMostNotes = 30;
constexpr std::size_t kMostRows = 40;

std::string folded(const std::string& title, Table table) {
  if (table.rows.empty()) return "";
  const std::size_t left_out =
      table.rows.size() > 2 * kMostRows ? table.rows.size() - 2 * kMostRows : 0;
  table.rows.resize(table.rows.size() - left_out);
  return strfmt("\n<details><summary>{}</summary>\n\n{}{}\n</details>\n", title, table.markdown(),
                left_out > 0 ? strfmt("\nand {} more rows\n", left_out) : "");
}

}  // namespace

std::string markdown_report(const Report& report) {
  const auto& [run, summary, trends] = report;
  std::string text =
      strfmt("### gemmgate {}: {}\n", escape_markdown(run.command), summary.headline);
  if (!never_started(run))
    text += strfmt("\n{}; {}\n", summary.tally.text(), escape_markdown(subject_line(run.subject)));
  if (!summary.problem.empty()) text += "\n**" + escape_markdown(summary.problem) + "**\n";

  const std::vector<const KernelSummary*> failing = summary.failing();
  for (const KernelSummary* entry :
       std::span(failing).first(std::min(failing.size(), kMostFailingKernels))) {
    const CaseResult& result = *entry->failures.front();
    text += strfmt("\n**{}** ({}): {}\n", escape_markdown(summary.title_of(result)),
                   counted(entry->failures.size(), "failing case"), escape_markdown(result.reason));
    for (const auto& [label, detail] : failure_details(result)) {
      text += strfmt("- {} {}\n", label,
                     label == "repeat:" ? markdown_code(detail) : escape_markdown(detail));
    }
  }
  if (failing.size() > kMostFailingKernels)
    text += strfmt("\nAnd {}.\n",
                   counted(failing.size() - kMostFailingKernels, "more failing configuration"));

  std::vector<std::string> lines = trend_lines(trends);
  lines.insert(lines.end(), summary.notes.begin(), summary.notes.end());
  if (!summary.not_exercised.empty())
    lines.push_back("not exercised: " + counted(summary.not_exercised.size(), "configuration"));
  if (lines.size() > kMostNotes) {
    lines[kMostNotes - 1] = strfmt("and {} more notes", lines.size() - kMostNotes + 1);
    lines.resize(kMostNotes);
  }
  if (!lines.empty()) text += "\n";
  for (const std::string& line : lines) text += "> " + escape_markdown(line) + "  \n";

  if (run.audit)
    text += folded("Audit", audit_table(*run.audit, kMostRows)) +
            folded("Times", audit_timing_table(*run.audit));
  if (run.bench) text += folded("Times", bench_table(*run.bench));
  return text + folded("Configurations", kernel_table(summary, kMostRows));
}

}  // namespace gemmgate
