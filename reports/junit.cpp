// JUnit XML: one suite for each configuration. Whatever makes the exit status other than 0 is a
// failure or an error here too, so that a CI server never shows such a run as green.
#include <utility>

#include "base/text.hpp"
#include "reports/failures.hpp"
#include "reports/gaps.hpp"
#include "reports/markup.hpp"
#include "reports/reports.hpp"

namespace gemmgate {
namespace {

enum class Result { kPassed, kFailure, kError, kSkipped };

struct TestCase {
  std::string name;
  Result result = Result::kPassed;
  std::string message, body;
};

// What stands inside the test's element.
std::string content_of(const TestCase& test) {
  const auto element = [&](std::string_view tag) {
    return strfmt("<{0} message=\"{1}\">{2}</{0}>", tag, escape_xml(test.message),
                  escape_xml(test.body));
  };
  switch (test.result) {
    case Result::kFailure:
      return element("failure");
    case Result::kError:
      return element("error");
    case Result::kSkipped:
      return element("skipped");
    case Result::kPassed:
      break;
  }
  return test.body.empty() ? "" : strfmt("<system-out>{}</system-out>", escape_xml(test.body));
}

struct Suite {
  std::string cases;
  std::int64_t tests = 0, failures = 0, errors = 0, skipped = 0;
};

using Suites = std::map<std::string, Suite>;

void add(Suites& suites, const std::string& suite_name, const TestCase& test) {
  Suite& suite = suites[suite_name];
  ++suite.tests;
  suite.failures += test.result == Result::kFailure ? 1 : 0;
  suite.errors += test.result == Result::kError ? 1 : 0;
  suite.skipped += test.result == Result::kSkipped ? 1 : 0;
  const std::string content = content_of(test);
  suite.cases +=
      strfmt("    <testcase classname=\"{}\" name=\"{}\" time=\"0\"{}\n", escape_xml(suite_name),
             escape_xml(test.name), content.empty() ? "/>" : ">" + content + "</testcase>");
}

TestCase test_of(const Summary& summary, const CaseResult& result) {
  const std::string name = strfmt("{} m={}", result.vector, result.m);
  if (result.verdict == Verdict::kSkip) return {name, Result::kSkipped, result.reason};
  if (result.verdict == Verdict::kPass) {
    std::vector<std::string> remarks;
    if (result.zeros_would_pass) remarks.emplace_back("values untested: zeros would pass too");
    for (const Hazard& hazard : result.hazards)
      remarks.push_back(strfmt("hazard {}: {}", name_of(hazard.id), hazard.text));
    return {.name = name, .body = join(remarks, "\n")};
  }
  if (!result.failure.known.empty())
    return {name, Result::kSkipped, "known failure: " + result.failure.known};
  std::string body;
  for (const FailureDetail& detail : failure_details(summary, result))
    body += strfmt("{} {}\n", detail.label(), detail.text);
  return {name, Result::kFailure, result.reason, body};
}

Suites suites_of(const Run& run, const Summary& summary) {
  Suites suites;
  for (const CaseResult& result : run.results) add(suites, result.kernel, test_of(summary, result));
  for (const KernelSummary& entry : summary.kernels) {
    const bool has_no_suite = !suites.contains(entry.kernel->name) && !run.is_shard();
    if (entry.shortfall.empty() && !has_no_suite) continue;
    add(suites, entry.kernel->name,
        {"it is tested enough", entry.shortfall.empty() ? Result::kSkipped : Result::kError,
         describe_untested(summary, entry)});
  }
  for (const AuditEntry& entry : run.audit ? run.audit->entries : std::vector<AuditEntry>{}) {
    add(suites, "audit",
        {entry.kernel, entry.accepted() ? Result::kPassed : Result::kFailure,
         std::string(name_of(entry.status)), entry.detail});
  }
  if (!summary.verdict.problem.empty())
    add(suites, "gemmgate", {"the run is whole", Result::kError, summary.verdict.problem});
  return suites;
}

}  // namespace

std::string junit_report(const Report& report) {
  const Run& run = report.run;
  Suite total;
  // What the whole run left untested goes with its first suite.
  std::string gaps = join(gap_lines(run, report.summary, /*verbose=*/true), "\n");
  if (!gaps.empty()) gaps = strfmt("    <system-out>{}</system-out>\n", escape_xml(gaps));
  for (const auto& [name, suite] : suites_of(run, report.summary)) {
    total.cases += strfmt(
        "  <testsuite name=\"{}\" tests=\"{}\" failures=\"{}\" errors=\"{}\" skipped=\"{}\" "
        "time=\"0\" timestamp=\"{}\">\n{}  </testsuite>\n",
        escape_xml(name), suite.tests, suite.failures, suite.errors, suite.skipped,
        escape_xml(run.started.substr(0, 19)), suite.cases + std::exchange(gaps, ""));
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
