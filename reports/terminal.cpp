#include <algorithm>

#include "base/text.hpp"
#include "reports/failures.hpp"
#include "reports/gaps.hpp"
#include "reports/hazards.hpp"
#include "reports/mutants.hpp"
#include "reports/paths.hpp"
#include "reports/reports.hpp"
#include "reports/tables.hpp"

namespace gemmgate {
namespace {

constexpr std::size_t kMostTableLines = 28;
constexpr std::size_t kMostFailuresShown = 4;  // for one configuration
constexpr std::size_t kMostMaps = 3;
constexpr std::size_t kMapLines = 6;

std::string painted(std::string_view text, bool good, TerminalStyle style) {
  return style.color ? strfmt("\033[1;{}m{}\033[0m", good ? 32 : 31, text) : std::string(text);
}

// Only where the errors keep to part of the output: a full rectangle says nothing.
std::string small_map(const ErrorMap& map) {
  if (map.rows.empty()) return "";
  const std::size_t merged = std::bit_ceil((map.rows.size() + kMapLines - 1) / kMapLines);
  std::vector<std::string> lines;
  for (std::size_t row = 0; row < map.rows.size(); ++row) {
    if (row % merged == 0) lines.emplace_back(map.rows[0].size(), '.');
    for (std::size_t column = 0; column < std::min(map.rows[row].size(), lines.back().size());
         ++column) {
      if (map.rows[row][column] != '0') lines.back()[column] = 'x';
    }
  }
  const std::string all = join(lines, "");
  if (4 * std::ranges::count(all, '.') < std::ssize(all)) return "";
  return strfmt("      map:  {}   each mark is {}x{}\n", join(lines, "\n            "),
                merged * map.cell_rows, map.cell_columns);
}

std::string detail_line(std::string_view label, std::string_view text) {
  return text.empty() ? "" : strfmt("      {} {}\n", label, printable(text));
}

std::string full_details(const Summary& summary, const CaseResult& result, bool with_map) {
  std::string text;
  for (const FailureDetail& detail : failure_details(summary, result)) {
    text += detail_line(detail.label(), detail.text);
    if (with_map && detail.kind == FailureDetail::Kind::kWhere)
      text += small_map(result.failure.map);
  }
  return text;
}

// For a smallest failing case that shows too little for a cause, where the next case has one.
std::string brief_details(const CaseResult& result) {
  return detail_line("first at", result.failure.first) +
         detail_line("smallest case:", result.failure.repeat);
}

std::string launches_text(const Summary& summary) {
  Table table{{"configuration", ">cases", "launched"}};
  for (const KernelSummary& entry : summary.kernels) {
    for (const auto& [name, cases] : entry.launched)
      table.rows.push_back({entry.kernel->name, std::to_string(cases), name});
  }
  const Table paths = paths_table(summary);
  return (paths.rows.empty() ? "" : "\n" + paths.text()) +
         (table.rows.empty() ? "" : "\n" + table.text());
}

// The cases are those of the unmutated code, which have all passed.
std::string mutants_report(const Report& report, TerminalStyle style) {
  const Run& run = report.run;
  std::vector<std::string> lines = gap_lines(run, report.summary, style.verbose);
  for (const std::string& note : report.summary.notes) lines.push_back("note: " + note);
  std::ranges::copy(score_lines(run), std::back_inserter(lines));
  lines.back() += strfmt("; {} in {:.1f} s", counted(run.results.size(), "case"), run.seconds);
  std::string text = printable(subject_line(run.subject)) + "\n" + survivors_text(run) + "\n";
  for (const std::string& line : lines) text += printable(line) + "\n";
  return text;
}

}  // namespace

std::string terminal_failures(const Report& report, TerminalStyle style) {
  const auto& [run, summary, trends] = report;
  std::string text;
  std::size_t shown = 0;
  for (const KernelSummary* entry : summary.failing()) {
    const std::size_t count = style.verbose ? entry->failures.size()
                                            : std::min(entry->leading_failures, kMostFailuresShown);
    for (const CaseResult* result : std::span(entry->failures).first(count)) {
      const bool known = !result->failure.known.empty();
      text += strfmt("\n{} {}  {}\n", known ? "known" : painted("FAIL ", false, style),
                     printable(summary.title_of(*result)), printable(result->reason));
      const bool cause_follows = result == entry->failures.front() && entry->leading_failures > 1 &&
                                 !result->failure.cause.is_named();
      text += cause_follows && !style.verbose
                  ? brief_details(*result)
                  : full_details(summary, *result, style.verbose || shown++ < kMostMaps);
    }
    if (count < entry->failures.size())
      text += strfmt("      and {} more of this configuration; {} shows them\n",
                     entry->failures.size() - count, run.subject.words->verbose);
  }
  return text;
}

std::string terminal_report(const Report& report, TerminalStyle style) {
  const auto& [run, summary, trends] = report;
  if (run.mutants) return mutants_report(report, style);
  const std::size_t most_rows = style.verbose ? SIZE_MAX : kMostTableLines;
  std::string text = printable(subject_line(run.subject)) + "\n";
  std::vector<std::string> lines;
  if (run.audit) {
    text = strfmt("old: {}\nnew: {}\n{}", printable(subject_line(run.audit->before)), text,
                  audit_table(*run.audit, most_rows).text());
    if (const Table timings = audit_timing_table(*run.audit); !timings.rows.empty())
      text += "\n" + timings.text();
  } else if (run.bench) {
    text += "\n" + bench_table(*run.bench).text();
    lines = drift_lines(*run.bench);
  } else if (summary.verdict.tally.ran() > 0) {
    text += "\n" + kernel_table(summary, most_rows).text();
  }
  if (style.verbose) text += launches_text(summary);
  text += terminal_failures(report, style) + "\n";

  std::ranges::copy(hazard_lines(summary, style.verbose), std::back_inserter(lines));
  // One case is a repeat of a failure, which is not meant to reach anything else.
  if (!run.bench && run.results.size() != 1 && !run.failed_fast)
    std::ranges::copy(gap_lines(run, summary, style.verbose), std::back_inserter(lines));
  std::ranges::copy(trend_lines(trends), std::back_inserter(lines));
  for (const std::string& note : summary.notes) lines.push_back("note: " + note);
  const bool passed = summary.verdict.exit_status == kExitPassed;
  const auto misses_paths = [](const KernelSummary& entry) {
    return !entry.unreached_paths.empty();
  };
  if (passed && !run.vector_file.empty() && std::ranges::any_of(summary.kernels, misses_paths))
    lines.emplace_back("next: `gemmgate generate --for PLUGIN` makes vectors for every path");
  if (passed && !run.audit && !run.bench && run.subject.is_emulator && !run.subject.sanitized)
    lines.emplace_back(
        "next: --sanitize, for `build` and `gate`, finds races and overruns that changed no value "
        "here");
  for (const std::string& line : lines) text += printable(line) + "\n";
  return text + strfmt("{}  {} on {} in {:.1f} s\n",
                       painted(name_of(summary.verdict.headline), passed, style),
                       summary.verdict.tally.text(), counted(run.vectors.size(), "vector"),
                       run.seconds);
}

}  // namespace gemmgate
