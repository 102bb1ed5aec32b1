// JUnit XML: one suite for each configuration. Whatever makes the exit status other than 0 is a
// failure or an error here too, so that a CI server never shows such a run as green.
#include "base/text.hpp"
#include "reports/markup.hpp"
#include "reports/reports.hpp"

namespace gemmgate {
namespace {

struct Suite {
  std::string cases;
  std::int64_t tests = 0, failures = 0, errors = 0, skipped = 0;

  /// `outcome` is "failure", "error", "skipped", or empty for a pass.
  void add(const std::string& group, const std::string& name, std::string_view outcome,
           const std::string& message, const std::string& body = "") {
    ++tests;
    failures += outcome == "failure" ? 1 : 0;
    errors += outcome == "error" ? 1 : 0;
    skipped += outcome == "skipped" ? 1 : 0;
    cases += strfmt(R"(    <testcase classname="{}" name="{}" time="0")", escape_xml(group),
                    escape_xml(name));
    cases += outcome.empty() ? "/>\n"
                             : strfmt("><{0} message=\"{1}\">{2}</{0}></testcase>\n", outcome,
                                      escape_xml(message), escape_xml(body));
  }
};

void add_case(Suite& suite, const CaseResult& result) {
  const std::string name = strfmt("{} m={}", result.vector, result.m);
  if (result.verdict != Verdict::kFail)
    return suite.add(result.kernel, name, result.verdict == Verdict::kSkip ? "skipped" : "",
                     result.reason);
  if (!result.failure.known.empty())
    return suite.add(result.kernel, name, "skipped", "known failure: " + result.failure.known);
  std::string body;
  for (const auto& [label, detail] : failure_details(result))
    body += strfmt("{} {}\n", label, detail);
  suite.add(result.kernel, name, "failure", result.reason, body);
}

}  // namespace

std::string junit_report(const Report& report) {
  const Run& run = report.run;
  std::map<std::string, Suite> suites;
  for (const CaseResult& result : run.results) add_case(suites[result.kernel], result);
  for (const AuditEntry& entry : run.audit ? run.audit->entries : std::vector<AuditEntry>{}) {
    suites["audit"].add("audit", entry.kernel, entry.accepted() ? "" : "failure", entry.status,
                        entry.detail);
  }
  if (!report.summary.problem.empty())
    suites["gemmgate"].add("gemmgate", "the run is whole", "error", report.summary.problem);
  // Some servers take a file without tests for an error.
  if (suites.empty()) suites["gemmgate"].add("gemmgate", "shard", "skipped", "it has no cases");

  Suite total;
  for (const auto& [name, suite] : suites) {
    total.cases += strfmt(
        "  <testsuite name=\"{}\" tests=\"{}\" failures=\"{}\" errors=\"{}\" skipped=\"{}\" "
        "time=\"0\" timestamp=\"{}\">\n{}  </testsuite>\n",
        escape_xml(name), suite.tests, suite.failures, suite.errors, suite.skipped,
        escape_xml(run.started.substr(0, 19)), suite.cases);
    total.tests += suite.tests;
    total.failures += suite.failures;
    total.errors += suite.errors;
  }
  return strfmt(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"gemmgate\" tests=\"{}\" "
      "failures=\"{}\" errors=\"{}\" time=\"{:.3f}\">\n{}</testsuites>\n",
      total.tests, total.failures, total.errors, run.seconds, total.cases);
}

}  // namespace gemmgate
