// Writes results.json.
#include "base/parallel.hpp"
#include "reports/gaps.hpp"
#include "reports/reports.hpp"
#include "reports/results_format.hpp"

namespace gemmgate {
namespace {

using nlohmann::json;

constexpr std::int64_t kCostOfCase = 100'000;  // operations to print one

std::string dump(const json& value) {
  return value.dump(-1, ' ', false, json::error_handler_t::replace);
}

json write_case(const CaseResult& result) {
  json object;
  object["id"] = result.id();
  object["kernel"] = result.kernel;
  object["vector"] = result.vector;
  object["m"] = result.m;
  object["verdict"] = result.verdict;
  object["relative_error"] = nullptr;
  object["output_hash"] = nullptr;
  for_each_optional_field(result, [&]<class Value>(const char* key, const Value& value) {
    if (value != Value{}) object[key] = value;
  });
  if (const Metrics& metrics = result.metrics; metrics.outputs > 0) {
    object["relative_error"] = metrics.relative_error;  // infinity becomes null
    object["floor"] = metrics.floor;
    object["outputs"] = metrics.outputs;
    object["wrong"] = metrics.wrong;
    object["ulps"] = metrics.ulps;
  }
  if (!result.output_hash.empty()) object["output_hash"] = result.output_hash;
  if (!result.failure.map.rows.empty()) object["map"] = result.failure.map;
  if (!result.failure.findings.empty()) object["findings"] = result.failure.findings;
  return object;
}

json write_summary(const Summary& summary) {
  const RunVerdict& verdict = summary.verdict;
  json object{{"verdict", verdict.headline},
              {"exit_status", verdict.exit_status},
              {"problem", verdict.problem},
              {"passed", verdict.tally.passed},
              {"failed", verdict.tally.failed},
              {"known", verdict.tally.known},
              {"skipped", verdict.tally.skipped},
              {"testing_values", verdict.tally.testing_values},
              {"not_exercised", summary.not_exercised},
              {"notes", summary.notes},
              {"tested_too_little", json::array()},
              {"untested", json::object()},
              {"unreached", json::object()},
              {"unreached_paths", json::object()},
              {"costly_paths", json::object()},
              {"unlaunched_kernels", summary.unlaunched_kernels},
              {"hazards", json::object()}};
  for (const KernelSummary& entry : summary.kernels) {
    const std::string& name = entry.kernel->name;
    if (!entry.shortfall.empty()) object["tested_too_little"].push_back(name);
    if (const std::string why = describe_untested(summary, entry); !why.empty())
      object["untested"][name] = why;
    if (!entry.unreached().empty()) object["unreached"][name] = entry.unreached();
    if (!entry.unreached_paths.empty()) object["unreached_paths"][name] = entry.unreached_paths;
    if (!entry.costly_paths.empty()) object["costly_paths"][name] = entry.costly_paths;
    for (const HazardSummary& kind : entry.hazards) object["hazards"][name].push_back(*kind.hazard);
  }
  return object;
}

}  // namespace

std::string json_report(const Report& report) {
  const Run& run = report.run;
  json root = run;
  root["complete"] = run.stopped.empty();
  root["summary"] = write_summary(report.summary);
  if (run.audit) root["audit"] = *run.audit;
  if (run.bench) root["bench"] = *run.bench;
  if (run.coverage) root["coverage"] = *run.coverage;
  if (run.mutants) root["mutants"] = *run.mutants;

  // One line for each key and for each case, so that a baseline in git has readable diffs.
  std::string text;
  for (const auto& item : root.items())
    text += strfmt("\"{}\": {},\n", item.key(), dump(item.value()));
  std::vector<std::string> lines(run.results.size());
  parallel_for(std::ssize(lines), kCostOfCase,
               [&](std::int64_t i) { lines[i] = dump(write_case(run.results[i])); });
  text += "\"results\": [\n";
  text += join(lines, ",\n");
  text += "\n]\n}\n";
  text.insert(0, results_file_start() + results_checksum(text) + "\",\n");
  return text;
}

}  // namespace gemmgate
