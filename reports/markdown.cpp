// A summary that fits a pull request comment.
#include <span>

#include "base/text.hpp"
#include "reports/failures.hpp"
#include "reports/gaps.hpp"
#include "reports/hazards.hpp"
#include "reports/markup.hpp"
#include "reports/mutants.hpp"
#include "reports/paths.hpp"
#include "reports/reports.hpp"
#include "reports/tables.hpp"

namespace gemmgate {
namespace {

constexpr std::size_t kMostFailingKernels = 10;
constexpr std::size_t kMostNotes = 30;
constexpr std::size_t kMostRows = 40;

std::string details_block(const std::string& title, Table table) {
  if (table.rows.empty()) return "";
  const std::size_t left_out =
      table.rows.size() > 2 * kMostRows ? table.rows.size() - 2 * kMostRows : 0;
  table.rows.resize(table.rows.size() - left_out);
  return strfmt("\n<details><summary>{}</summary>\n\n{}{}\n</details>\n", title, table.markdown(),
                left_out > 0 ? strfmt("\nand {} more rows\n", left_out) : "");
}

std::string failure(const Summary& summary, const CaseResult& result, const std::string& remark) {
  std::string text = strfmt("\n**{}**{}: {}\n", escape_markdown(summary.title_of(result)), remark,
                            escape_markdown(result.reason));
  for (const FailureDetail& detail : failure_details(summary, result)) {
    const bool is_command = detail.kind == FailureDetail::Kind::kRepeat;
    text += strfmt("- {} {}\n", detail.label(),
                   is_command ? markdown_code(detail.text) : escape_markdown(detail.text));
  }
  return text;
}

}  // namespace

std::string markdown_report(const Report& report) {
  const auto& [run, summary, trends] = report;
  std::string text = strfmt("### gemmgate {}: {}\n", escape_markdown(run.command),
                            name_of(summary.verdict.headline));
  if (!run.never_started())
    text += strfmt("\n{}; {}\n", summary.verdict.tally.text(),
                   escape_markdown(subject_line(run.subject)));
  if (!summary.verdict.problem.empty())
    text += "\n**" + escape_markdown(summary.verdict.problem) + "**\n";

  if (run.mutants) {
    text += "\n" + escape_markdown(join(score_lines(run), "; ")) + "\n" +
            details_block("Survivors", survivors_table(run));
  }

  const std::vector<const KernelSummary*> failing = summary.failing();
  for (const KernelSummary* entry :
       std::span(failing).first(std::min(failing.size(), kMostFailingKernels))) {
    text += failure(summary, *entry->failures.front(),
                    strfmt(" ({})", counted(entry->failures.size(), "failing case")));
    if (entry->leading_failures > 1) text += failure(summary, *entry->failures[1], "");
  }
  if (failing.size() > kMostFailingKernels)
    text += strfmt("\nAnd {}.\n",
                   counted(failing.size() - kMostFailingKernels, "more failing configuration"));

  std::vector<std::string> lines = hazard_lines(summary, /*verbose=*/false);
  std::ranges::copy(gap_lines(run, summary, /*verbose=*/false), std::back_inserter(lines));
  std::ranges::copy(trend_lines(trends), std::back_inserter(lines));
  std::ranges::copy(summary.notes, std::back_inserter(lines));
  if (lines.size() > kMostNotes) {
    lines[kMostNotes - 1] = strfmt("and {} more notes", lines.size() - kMostNotes + 1);
    lines.resize(kMostNotes);
  }
  if (!lines.empty()) text += "\n";
  for (const std::string& line : lines) text += "> " + escape_markdown(line) + "  \n";

  if (run.audit)
    text += details_block("Audit", audit_table(*run.audit, kMostRows)) +
            details_block("Times", audit_timing_table(*run.audit));
  if (run.bench) text += details_block("Times", bench_table(*run.bench));
  return text + details_block("Configurations", kernel_table(summary, kMostRows)) +
         details_block("Hazards", hazards_table(summary)) +
         details_block("Paths", paths_table(summary)) +
         details_block("Untested", untested_table(summary));
}

}  // namespace gemmgate
