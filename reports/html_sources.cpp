#include "reports/html_sources.hpp"

#include "base/text.hpp"
#include "reports/coverage.hpp"
#include "reports/markup.hpp"
#include "reports/mutants.hpp"

namespace gemmgate {
namespace {

constexpr std::size_t kMostOpenFiles = 3;

using Remarks = std::map<std::int64_t, std::vector<std::string>>;  // by line

Remarks remarks_on(const Run& run, const std::string& file,
                   const std::map<std::int64_t, LineCoverage>& lines) {
  Remarks remarks;
  for (const auto& [number, line] : lines) {
    for (const std::string& gap : describe_gaps(line)) remarks[number].push_back(gap);
  }
  if (!run.mutants) return remarks;
  for (const MutantResult& mutant : *run.mutants) {
    if (!mutant.killed && mutant.file == file)
      remarks[mutant.line].push_back("survivor: " + describe_survivor(mutant));
  }
  return remarks;
}

std::string listing(const std::string& source, const std::map<std::int64_t, LineCoverage>& lines,
                    const Remarks& remarks) {
  std::string html;
  std::int64_t number = 0;
  for (const std::string& text : lines_of(source)) {
    const auto line = lines.find(++number);
    const auto remarked = remarks.find(number);
    std::string_view style = "idle";
    if (line != lines.end()) style = remarked == remarks.end() ? "ran" : "partly";
    if (line != lines.end() && !line->second.is_reached()) style = "missed";
    html += strfmt("<tr class={}><th>{}<td><code>{}</code>", style, number, escape_xml(text));
    if (remarked != remarks.end() && style != "missed") {
      for (const std::string& remark : remarked->second)
        html += "<p>" + escape_xml(remark) + "</p>";
    }
    html += "\n";
  }
  return "<div class=scroll><table class=source>" + html + "</table></div>";
}

}  // namespace

std::string annotated_sources(const Run& run) {
  const ProbedCode& code = *run.coverage;
  std::string html = "<p>" + escape_xml(coverage_line(code)) +
                     "</p><p class=hint>Green lines ran, and red ones never did. Yellow ones ran, "
                     "and have a remark.</p>";
  std::size_t opened = 0;
  for (const auto& [file, lines] : cover_sources(code)) {
    const Remarks remarks = remarks_on(run, file, lines);
    const bool is_open = !remarks.empty() && opened++ < kMostOpenFiles;
    html += strfmt("<details{}><summary>{}{}</summary>{}</details>\n", is_open ? " open" : "",
                   escape_xml(short_path(code, file)),
                   remarks.empty() ? "" : strfmt(" ({} to read)", counted(remarks.size(), "line")),
                   listing(code.sources.at(file), lines, remarks));
  }
  return html;
}

}  // namespace gemmgate
