// Reads results.json, and checks all that reports and merges rely on.
#include <set>

#include "base/json.hpp"
#include "harness/verdict/known_failures.hpp"
#include "reports/reports.hpp"
#include "reports/results_format.hpp"

namespace gemmgate {
namespace {

using nlohmann::json;

constexpr std::uint64_t kLargestFile = std::uint64_t{1} << 30;
constexpr int kMostShards = 100'000;

// A file that another program has laid out again is held only to its consistency.
void verify_checksum(std::string_view text) {
  const std::string start = results_file_start();
  if (!text.starts_with(start)) return;
  text.remove_prefix(start.size());
  if (!text.starts_with(results_checksum(text.substr(std::min(text.find('\n'), text.size())))))
    fail("it does not match its checksum; if you edited it, delete that line");
}

template <class Value>
void read_optional(const json& object, const char* key, Value& value) {
  const auto found = object.find(key);
  if (found == object.end() || found->is_null()) return;
  if constexpr (NamedEnum<Value>) {
    // A later release may know more checks and causes. Their texts are still shown.
    value = value_named<Value>(found->template get<std::string>()).value_or(Value::kNone);
  } else {
    found->get_to(value);
  }
}

CaseResult read_case(const json& object) {
  CaseResult result{
      .kernel = object.at("kernel"), .vector = object.at("vector"), .m = object.at("m")};
  const std::string verdict_name = object.at("verdict");
  const std::optional<Verdict> verdict = value_named<Verdict>(verdict_name);
  if (!verdict) fail("case {} has the verdict '{}'", result.id(), verdict_name);
  result.verdict = *verdict;
  for_each_optional_field(result,
                          [&](const char* key, auto& value) { read_optional(object, key, value); });
  Metrics& metrics = result.metrics;
  read_optional(object, "outputs", metrics.outputs);
  if (metrics.outputs > 0) metrics.relative_error = INFINITY;
  read_optional(object, "relative_error", metrics.relative_error);
  read_optional(object, "floor", metrics.floor);
  read_optional(object, "wrong", metrics.wrong);
  read_optional(object, "ulps", metrics.ulps);
  read_optional(object, "output_hash", result.output_hash);
  read_optional(object, "map", result.failure.map);
  read_optional(object, "findings", result.failure.findings);
  return result;
}

// Takes each case out of the tree as soon as it is parsed. A tree of them all would need many times
// the memory of the file.
struct CaseCollector {
  std::vector<CaseResult> cases;
  bool in_results = false;

  bool keeps(int depth, json::parse_event_t event, const json& value) {
    if (depth == 1 && event == json::parse_event_t::key) in_results = value == "results";
    if (!in_results || depth != 2 || event != json::parse_event_t::object_end) return true;
    try {
      cases.push_back(read_case(value));
      return false;
    } catch (const std::exception&) {
      in_results = false;  // read_run meets the error again, once the file's version is known
      return true;
    }
  }
};

bool is_count(std::int64_t value) { return value >= 0 && value <= 4 * kMostRepeatedElements; }

void check_consistency(Run& run) {
  if (run.shard < 1 || run.shard > run.shards || run.shards > kMostShards)
    fail("it is shard {} of {}", run.shard, run.shards);
  if (!is_count(run.planned) || (run.stopped.empty() && run.planned != std::ssize(run.results))) {
    fail("it planned {} and holds {}", counted(run.planned, "case"), run.results.size());
  }
  std::set<std::string_view> kernels;
  std::set<std::string_view> vectors;
  std::set<std::string> cases;
  for (Configuration& kernel : run.subject.configurations) {
    complete(kernel);
    kernels.insert(kernel.name);
  }
  for (const VectorRecord& vector : run.vectors) {
    check_limits(vector.shape);
    vectors.insert(vector.id);
  }
  for (const CaseResult& result : run.results) {
    if (!kernels.contains(result.kernel) || !vectors.contains(result.vector))
      fail("case {} has a kernel or vector that is not listed", result.id());
    if (!cases.insert(result.id()).second) fail("case {} is there twice", result.id());
    // On a vector beyond the kernel's promises, a missing output is only a hazard.
    const bool is_excused = std::ranges::any_of(result.hazards, [](const Hazard& hazard) {
      return hazard.id == HazardId::kSpecialCodes || hazard.id == HazardId::kScaleSpread;
    });
    if (result.verdict == Verdict::kPass && !result.has_output() && !is_excused)
      fail("case {} passed without an output", result.id());
    if (result.verdict != Verdict::kFail &&
        (result.metrics.wrong > 0 || result.failure.check != Check::kNone))
      fail("case {} has a failure's fields, and another verdict", result.id());
    const ErrorMap& map = result.failure.map;
    if (result.m < 1 || result.path < 0 || map.cell_rows < 1 || map.cell_columns < 1 ||
        !std::ranges::all_of(result.metrics.ulps, is_count) ||
        !std::ranges::all_of(
            std::array{result.m, result.metrics.outputs, map.cell_rows, map.cell_columns},
            is_count)) {
      fail("case {} has an impossible size", result.id());
    }
  }
}

void check_places_in_code(const Run& run) {
  const ProbedCode none;
  const ProbedCode& code = run.coverage ? *run.coverage : none;
  if ((run.coverage || run.mutants) && code.sources.empty()) fail("its coverage has no sources");
  for (const ProbedFunction& function : code.functions) {
    if (!code.sources.contains(function.file)) fail("it lacks the source of {}", function.file);
  }
  if (!run.mutants) return;
  for (const MutantResult& mutant : *run.mutants) {
    if (!code.sources.contains(mutant.file)) fail("it lacks the source of {}", mutant.file);
  }
}

// Release 0.1.0 recorded neither why a case was skipped, except in words, nor whether zeros would
// have passed it. They would on an `order` vector, and where an error as large as theirs passed.
void add_missing_evidence(Run& run) {
  std::set<std::string_view> order_vectors;
  for (const VectorRecord& vector : run.vectors) {
    if (vector.traits().sensitive_to_order) order_vectors.insert(vector.id);
  }
  for (CaseResult& result : run.results) {
    if (result.verdict == Verdict::kPass) {
      result.zeros_would_pass =
          order_vectors.contains(result.vector) || result.metrics.relative_error >= 1;
    } else if (result.verdict == Verdict::kSkip) {
      result.skip = Skip::kNotAccepted;
      if (result.reason.starts_with("declined: ")) result.skip = Skip::kDeclined;
      if (result.reason.starts_with("the configuration has ")) result.skip = Skip::kAbandoned;
    }
  }
}

Run read_run(const json& root, std::vector<CaseResult> cases) {
  for (const char* key : {"command", "shard", "shards", "planned", "stopped"}) {
    if (!root.contains(key)) fail("it has no '{}'", key);
  }
  Run run = root.get<Run>();
  run.results = std::move(cases);
  for (const json& object : root.at("results")) run.results.push_back(read_case(object));
  if (root.contains("audit")) run.audit = root["audit"].get<AuditResults>();
  if (root.contains("bench")) run.bench = root["bench"].get<BenchResults>();
  if (root.contains("coverage")) run.coverage = root["coverage"].get<ProbedCode>();
  if (root.contains("mutants")) run.mutants = root["mutants"].get<std::vector<MutantResult>>();
  if (!run.never_started() && (run.command == "audit" || run.command == "bench") &&
      !root.contains(run.command))
    fail("it has no '{}'", run.command);
  check_consistency(run);
  check_places_in_code(run);
  if (!root.contains("values_tested_elsewhere")) add_missing_evidence(run);
  mark_known_failures(run);
  return run;
}

}  // namespace

Run parse_results(std::string_view text, const std::string& file_name) {
  CaseCollector collector;
  const json root = parse_json(text, file_name, std::bind_front(&CaseCollector::keeps, &collector));
  if (!root.is_object() || root.value("format", json()) != kResultsFormat)
    fail("{} is not a results file: its format is not \"{}\"", file_name, kResultsFormat);
  if (root.value("version", json()) != kResultsVersion) {
    fail("{} has format version {}, and this gemmgate reads up to version {}", file_name,
         root.value("version", json()).dump(), kResultsVersion);
  }
  try {
    Run run = read_run(root, std::move(collector.cases));
    verify_checksum(text);
    return run;
  } catch (const std::exception& error) {
    fail("{} is damaged: {}", file_name, without_json_tag(error.what()));
  }
}

bool may_be_results(const Path& path) {
  std::error_code absent;
  return std::filesystem::is_directory(path, absent) || path.extension() == ".json" ||
         file_starts_with(path, "{");
}

Run read_results(const Path& path) {
  const Path file = std::filesystem::is_directory(path) ? path / kResultsFile : path;
  return parse_results(read_file(file, kLargestFile), file.string());
}

}  // namespace gemmgate
