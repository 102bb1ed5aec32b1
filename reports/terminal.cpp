#include <algorithm>

#include "base/text.hpp"
#include "reports/reports.hpp"
#include "reports/tables.hpp"

namespace gemmgate {
namespace {

constexpr std::size_t kMostRows = 28;
constexpr std::size_t kMostCauses = 3;  // for one configuration
constexpr std::size_t kMostMaps = 3;
constexpr std::size_t kMapLines = 6;

std::string painted(const std::string& text, bool good, TerminalStyle style) {
  return style.color ? strfmt("\033[1;{}m{}\033[0m", good ? 32 : 31, text) : text;
}

std::string shortened(const std::vector<std::string>& items, std::size_t most,
                      TerminalStyle style) {
  if (style.verbose || items.size() <= most) return join(items, "; ");
  return strfmt("{}; and {} more", join({items.begin(), items.begin() + most}, "; "),
                items.size() - most);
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

std::vector<std::string> gap_lines(const Summary& summary, TerminalStyle style) {
  std::vector<std::string> lines;
  std::vector<std::string> skips;
  skips.reserve(summary.skips.size());
  for (const auto& [reason, count] : summary.skips)
    skips.push_back(strfmt("{} ({})", reason, count));
  if (!skips.empty()) lines.push_back("skipped: " + shortened(skips, 2, style));
  if (!summary.not_exercised.empty())
    lines.push_back("not exercised: " + shortened(summary.not_exercised, 3, style));

  std::vector<std::pair<std::string, std::vector<std::string>>> gaps;
  for (const KernelSummary& entry : summary.kernels) {
    for (const std::string& edge : entry.unreached) {
      auto gap = std::ranges::find(gaps, edge, [](const auto& each) { return each.first; });
      if (gap == gaps.end()) gap = gaps.emplace(gaps.end(), edge, std::vector<std::string>{});
      gap->second.push_back(entry.kernel->name);
    }
  }
  std::ranges::stable_sort(gaps, std::greater<>(), [](const auto& gap) {
    return std::pair(gap.first.starts_with("some k"), gap.second.size());
  });
  std::vector<std::string> edges;
  for (const auto& [edge, kernels] : gaps) {
    const std::string who = style.verbose || kernels.size() == 1
                                ? join(kernels)
                                : counted(kernels.size(), "configuration");
    edges.push_back(summary.kernels.size() == 1 ? edge : strfmt("{} ({})", edge, who));
  }
  if (!edges.empty())
    lines.push_back("not reached: " + shortened(edges, summary.kernels.size() == 1 ? 8 : 2, style));
  return lines;
}

std::string launches_text(const Summary& summary) {
  Table table{{"configuration", ">cases", "launched"}};
  for (const KernelSummary& entry : summary.kernels) {
    for (const auto& [name, cases] : entry.launched)
      table.rows.push_back({entry.kernel->name, std::to_string(cases), name});
  }
  return table.rows.empty() ? "" : "\n" + table.text();
}

}  // namespace

std::string terminal_failures(const Summary& summary, TerminalStyle style) {
  std::string text;
  std::size_t shown = 0;
  for (const KernelSummary* failing : summary.failing()) {
    const KernelSummary& entry = *failing;
    const std::size_t count =
        style.verbose ? entry.failures.size() : std::min(entry.distinct_failures, kMostCauses);
    for (const CaseResult* result : std::span(entry.failures).first(count)) {
      const bool known = !result->failure.known.empty();
      text += strfmt("\n{} {}  {}\n", known ? "known" : painted("FAIL ", false, style),
                     printable(summary.title_of(*result)), printable(result->reason));
      for (const auto& [label, detail] : failure_details(*result)) {
        text += strfmt("      {} {}\n", label, printable(detail));
        if (label == "where:" && (style.verbose || shown < kMostMaps))
          text += small_map(result->failure.map);
      }
      ++shown;
    }
    if (count < entry.failures.size())
      text += strfmt("      and {} more of this configuration; --verbose shows them\n",
                     entry.failures.size() - count);
  }
  return text;
}

std::string terminal_report(const Report& report, TerminalStyle style) {
  const auto& [run, summary, trends] = report;
  const std::size_t most_rows = style.verbose ? SIZE_MAX : kMostRows;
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
  } else if (summary.tally.ran() > 0) {
    text += "\n" + kernel_table(summary, most_rows).text();
  }
  if (style.verbose) text += launches_text(summary);
  text += terminal_failures(summary, style) + "\n";

  // One case is a repeat of a failure, which is not meant to reach anything else.
  if (!run.bench && run.results.size() != 1)
    std::ranges::copy(gap_lines(summary, style), std::back_inserter(lines));
  std::ranges::copy(trend_lines(trends), std::back_inserter(lines));
  for (const std::string& note : summary.notes) lines.push_back("note: " + note);
  if (run.command == "gate" && summary.exit_status == 0 && run.subject.is_emulator &&
      !run.subject.sanitized)
    lines.emplace_back(
        "next: --sanitize, for `build` and `gate`, finds races and overruns that changed no value "
        "here");
  for (const std::string& line : lines) text += printable(line) + "\n";
  return text + strfmt("{}  {} on {} in {:.1f} s\n",
                       painted(summary.headline, summary.exit_status == 0, style),
                       summary.tally.text(), counted(run.vectors.size(), "vector"), run.seconds);
}

}  // namespace gemmgate
