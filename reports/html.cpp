// index.html: one file that needs no network, and no script but for its filter box. Its size
// follows the number of configurations, not the number of cases.
#include <algorithm>
#include <set>

#include "base/hash.hpp"
#include "base/text.hpp"
#include "reports/failures.hpp"
#include "reports/gaps.hpp"
#include "reports/hazards.hpp"
#include "reports/html_matrix.hpp"
#include "reports/html_pictures.hpp"
#include "reports/html_sources.hpp"
#include "reports/markup.hpp"
#include "reports/mutants.hpp"
#include "reports/paths.hpp"
#include "reports/reports.hpp"
#include "reports/tables.hpp"

namespace gemmgate {
namespace {

#include "page_assets.inc"

constexpr std::size_t kMostFailures = 300;
constexpr std::size_t kMostListed = 500;
constexpr std::size_t kMostOpenRows = 8, kMostOpenAccuracyRows = 28;

std::string folded(const std::string& title, const std::string& body) {
  return strfmt("<details><summary>{}</summary>\n{}</details>\n", title, body);
}

std::string list_of(const std::vector<std::string>& items) {
  std::string html;
  for (const std::string& item : std::span(items).first(std::min(items.size(), kMostListed)))
    html += "<li>" + escape_xml(item) + "</li>\n";
  if (items.size() > kMostListed)
    html += strfmt("<li>and {} more, in results.json</li>", items.size() - kMostListed);
  return html.empty() ? "" : "<ul>" + html + "</ul>\n";
}

std::string folded_table(std::string_view title, Table table) {
  if (table.rows.empty()) return "";
  const std::size_t count = table.rows.size();
  if (count > 4 * kMostListed) {
    table.rows.resize(4 * kMostListed);
    table.rows.push_back({"the rest is in results.json"});
  }
  return count <= kMostOpenRows ? strfmt("<h3>{}</h3>{}", title, table.html())
                                : folded(strfmt("{} ({})", title, count), table.html());
}

std::string failure_card(const Summary& summary, const Configuration& kernel,
                         const CaseResult& result, bool is_new) {
  std::string details;
  for (const FailureDetail& detail : failure_details(summary, result)) {
    details +=
        strfmt("<dt>{0}</dt><dd class={0}>{1}</dd>", name_of(detail.kind), escape_xml(detail.text));
  }
  Shape outputs = summary.shape_of(result);  // with experts, a token may have several rows
  outputs.m = std::max(outputs.m, result.metrics.outputs / outputs.n);
  return strfmt(
      "<article class=\"failure{}\"><div><h4>{}{}</h4><p>{}</p><dl>{}</dl></div>{}</article>\n",
      result.failure.known.empty() ? "" : " known", escape_xml(summary.title_of(result)),
      is_new ? " <mark>new</mark>" : "", escape_xml(result.reason), details,
      error_picture(result.failure.map, outputs, kernel));
}

std::string failures(const Report& report) {
  const Summary& summary = report.summary;
  const std::vector<const KernelSummary*> failing = summary.failing();
  const std::set<std::string_view> new_ids(report.trends.new_failures.begin(),
                                           report.trends.new_failures.end());
  std::string html;
  for (const KernelSummary* each : failing) {
    const KernelSummary& entry = *each;
    // However many configurations fail, each shows its smallest failure and one with its cause.
    const std::size_t fewest = std::min<std::size_t>(entry.leading_failures, 2);
    const std::size_t shown =
        std::clamp(kMostFailures / failing.size(), fewest, entry.failures.size());
    std::array<std::string, 2> cards;  // those that say something new, and the rest
    for (std::size_t i = 0; i < shown; ++i)
      cards[i < entry.leading_failures ? 0 : 1] += failure_card(
          summary, *entry.kernel, *entry.failures[i], new_ids.contains(entry.failures[i]->id()));
    if (shown < entry.failures.size())
      cards[1] += strfmt("<p>The other {} are in results.json.</p>", entry.failures.size() - shown);
    if (!cards[1].empty())
      cards[1] = folded(counted(entry.failures.size() - std::min(shown, entry.leading_failures),
                                "more failing case"),
                        cards[1]);
    html +=
        strfmt("<div class=failing id={} data-name=\"{}\">{}{}</div>",
               anchor_of(entry.kernel->name), escape_xml(entry.kernel->name), cards[0], cards[1]);
  }
  return html;
}

std::string accuracy(const Summary& summary) {
  std::string rows;
  for (const KernelSummary& entry : summary.kernels) {
    if (entry.typical == nullptr) continue;
    const Metrics& metrics = entry.typical->metrics;
    std::vector<std::string> arithmetic = entry.kernel->roundings();
    if (!entry.kernel->bias.empty())
      arithmetic.insert(arithmetic.begin(), "bias=" + entry.kernel->bias);
    arithmetic.insert(arithmetic.begin(), entry.kernel->accumulator);
    rows += strfmt(
        "<tr data-name=\"{0}\"><td>{0}<td>{1}<td class=number>{2}<td "
        "class=number>{3}<td>{4}<td>{5}<td class=number>{6}\n",
        escape_xml(entry.kernel->name), escape_xml(join(arithmetic)),
        as_error(metrics.relative_error), as_error(metrics.floor), error_bar(metrics),
        ulp_histogram(entry.totals),
        as_share(entry.totals.correctly_rounded(), entry.totals.outputs));
  }
  if (rows.empty()) return "";
  std::vector<std::string> bins;
  for (std::size_t bin = 0; bin <= kUlpBins.size(); ++bin) bins.push_back(ulp_bin_name(bin));
  const std::string table = strfmt(
      "<p class=hint>The error is that of the largest case on a model's values, and its "
      "floor is the error of the correctly rounded output. "
      "The histogram counts all outputs but those of <code>order</code> vectors, at {} ulps, on a "
      "logarithmic scale.</p>"
      "<div class=scroll><table><tr><th>configuration<th>accumulator<th class=number>rel. error<th "
      "class=number>floor<th>against floor<th>ulps<th class=number>bit-exact\n{}</table></div>\n",
      join(bins), rows);
  return summary.kernels.size() > kMostOpenAccuracyRows ? folded("Each configuration", table)
                                                        : table;
}

std::string gaps(const Summary& summary) {
  Table skips{{">cases", "reason"}};
  for (const auto& [reason, count] : summary.skips)
    skips.rows.push_back({std::to_string(count), reason});
  Table unreached{{"configuration", "no case had"}};
  Table launched{{"configuration", ">cases", "kernel"}};
  std::vector<std::string> paths;
  for (const KernelSummary& entry : summary.kernels) {
    for (const std::string& path : entry.unreached_paths)
      paths.push_back(strfmt("Not reached: {}, {}", entry.kernel->name, path));
    for (const std::string& path : entry.costly_paths)
      paths.push_back(strfmt("Too costly to run: {}, {}", entry.kernel->name, path));
    if (!entry.unreached().empty())
      unreached.rows.push_back({entry.kernel->name, join(entry.unreached(), "; ")});
    for (const auto& [name, cases] : entry.launched)
      launched.rows.push_back({entry.kernel->name, std::to_string(cases), name});
  }
  Table unlaunched{{"kernel"}};
  for (const std::string& name : summary.unlaunched_kernels) unlaunched.rows.push_back({name});
  return (paths.size() > kMostOpenRows ? folded("Paths not run", list_of(paths)) : list_of(paths)) +
         folded_table("Paths", paths_table(summary)) +
         folded_table("Kernels never launched", unlaunched) +
         folded_table("Untested", untested_table(summary)) + folded_table("Skipped", skips) +
         folded_table("Edges not reached", unreached) + folded_table("Kernels launched", launched);
}

std::string history(const Trends& trends) {
  if (trends.nights.empty()) return "";
  Table nights{{"started", "plug-in", "cases"}};
  for (const Trends::Night& night : trends.nights)
    nights.rows.push_back({night.started, night.plugin_hash, night.tally.text()});
  Table changes{{"configuration", "first changed", ">cases", "for example"}};
  for (const Trends::BitChange& change : trends.bit_changes) {
    changes.rows.push_back({change.kernel,
                            change.started + (change.other_device ? ", on another device" : ""),
                            std::to_string(change.cases), change.example});
  }
  const auto cases = [](std::string_view title, const std::vector<std::string>& ids) {
    return ids.empty() ? "" : folded(strfmt("{} ({})", title, ids.size()), list_of(ids));
  };
  return "<p class=hint>Passed and failed cases of each run, oldest first.</p>" +
         nights_chart(trends.nights) + cases("New failures", trends.new_failures) +
         cases("Fixed", trends.fixed) + folded_table("Changed bits", changes) +
         folded_table("Runs", nights);
}

std::string provenance(const Run& run) {
  if (run.never_started()) return "";
  const SubjectInfo& subject = run.subject;
  std::string hashes;
  Table vectors{{"vector", ">exact bits", "hash"}};
  for (const VectorRecord& vector : run.vectors) {
    vectors.rows.push_back({vector.id, std::to_string(vector.exact_bits), vector.hash});
    hashes += vector.hash;
  }
  std::string html;
  for (const auto& [name, value] : std::initializer_list<std::pair<const char*, std::string>>{
           {"device", subject.device},
           {"driver", subject.driver},
           {"compiler", subject.compiler},
           {"plug-in", subject.path},
           {"plug-in hash", subject.hash},
           {"vector file", run.vector_file},
           {"vector hash", as_hex(hash_text(hashes))},
           {"run", run.id},
           {"gemmgate", run.gemmgate_version}}) {
    if (!value.empty()) html += strfmt("<dt>{}</dt><dd>{}</dd>", name, escape_xml(value));
  }
  return "<dl>" + html + "</dl>" + folded_table("Vectors", vectors);
}

std::string audit(const AuditResults& results) {
  const Table timings = audit_timing_table(results);
  return "<p class=hint>Against " + escape_xml(subject_line(results.before)) + "</p>" +
         audit_table(results, SIZE_MAX).html() + (timings.rows.empty() ? "" : timings.html());
}

std::string notes(const Summary& summary) {
  std::string html;
  if (!summary.verdict.problem.empty())
    html += "<p><strong>" + escape_xml(summary.verdict.problem) + "</strong></p>";
  // The first failure must stay on the first screen.
  html += summary.notes.size() > (summary.failing().empty() ? kMostOpenRows : 1)
              ? folded(counted(summary.notes.size(), "note"), list_of(summary.notes))
              : list_of(summary.notes);
  return html.empty() ? "" : "<aside>" + html + "</aside>";
}

std::string header(const Report& report) {
  const auto& [run, summary, trends] = report;
  std::string html =
      strfmt("<header class=status{}><h1>{}</h1><div>",
             static_cast<int>(summary.verdict.exit_status), name_of(summary.verdict.headline));
  if (!run.never_started()) {
    html += strfmt("<p><strong>{}</strong> in {}</p><p>gemmgate {} of {}</p>",
                   summary.verdict.tally.text(), counted(summary.kernels.size(), "configuration"),
                   escape_xml(run.command), escape_xml(subject_line(run.subject)));
  }
  html += strfmt("<p>{}, {:.1f} s</p>", escape_xml(run.started), run.seconds);
  if (!trends.nights.empty()) html += "<p>" + escape_xml(trend_lines(trends).front()) + "</p>";
  return html + "</div></header>\n";
}

}  // namespace

std::string html_report(const Report& report) {
  const auto& [run, summary, trends] = report;
  std::string links;
  std::string sections;
  const auto add = [&](std::string_view title, const std::string& body) {
    if (body.empty()) return;
    links += strfmt("<a href=#{}>{}</a>", normalized(title), title);
    sections +=
        strfmt("<section id={}><h2>{}</h2>\n{}</section>\n", normalized(title), title, body);
  };
  add("Failures", failures(report));
  if (const Table hazards = hazards_table(summary); !hazards.rows.empty()) {
    add("Hazards",
        "<p class=hint>These went wrong beyond what the kernels promise, and fail no case.</p>" +
            (hazards.rows.size() > kMostOpenRows ? folded_table("Hazards", hazards)
                                                 : hazards.html()));
  }
  if (run.audit) add("Audit", audit(*run.audit));
  if (run.bench) add("Times", bench_table(*run.bench).html() + list_of(drift_lines(*run.bench)));
  if (run.mutants)
    add("Mutants", list_of(score_lines(run)) + folded_table("Survivors", survivors_table(run)));
  add("Matrix", matrix_of_sizes(report));
  add("Trends", history(trends));
  add("Accuracy", error_against_k(report) + accuracy(summary));
  add("Coverage", gaps(summary));
  if (run.coverage) add("Source", annotated_sources(run));
  add("Provenance", provenance(run));
  return strfmt(
      R"(<!doctype html>
<html lang=en><head><meta charset=utf-8>
<meta name=viewport content="width=device-width,initial-scale=1">
<title>{}: gemmgate {}</title><link rel=icon href="data:,"><style>{}</style></head><body>
{}<nav{}>{}<input id=filter type=search placeholder="filter configurations" aria-label="filter configurations"></nav>
<main>{}<p id=nothing class=hint hidden>No configuration has such a name.</p>
{}</main><script>{}</script></body></html>
)",
      name_of(summary.verdict.headline), escape_xml(run.command), kStyle, header(report),
      links.empty() ? " hidden" : "", links, notes(summary), sections, kScript);
}

}  // namespace gemmgate
