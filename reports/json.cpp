// results.json, written and read. docs/files.md describes it. Fields may be added, never changed.
#include <set>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/json.hpp"
#include "base/parallel.hpp"
#include "harness/json_types.hpp"
#include "reports/reports.hpp"

namespace gemmgate {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ErrorMap, cell_rows, cell_columns, rows)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(VectorRecord, id, weights, activations, pattern,
                                                hash, shape, exact_bits, seed, repeat_to,
                                                rows_to_cover_k)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(KnownFailure, kernel, vector, m, reason, expires)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Timing, microseconds, spread)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(BenchRow, kernel, plugin, shape, rank, timing,
                                                tflops, gigabytes_per_second, note)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Drift, shape, kernel, change)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(BenchResults, rows, drifts)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(AuditTiming, shape, before, after)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(AuditEntry, kernel, status, allowed, cases,
                                                changed_cases, words, changed_words, most_ulps,
                                                detail, timings)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(AuditResults, before, entries)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Run, command, id, gemmgate_version, started,
                                                seconds, shard, shards, planned, stopped, subject,
                                                vector_file, vectors, exact_bits, tolerance,
                                                known_failures, warnings)

namespace {

using nlohmann::json;

constexpr std::string_view kFormat = "gemmgate.results";
constexpr int kVersion = 1;
constexpr std::uint64_t kLargestFile = std::uint64_t{1} << 30;
constexpr std::int64_t kCostOfCase = 100'000;  // operations to parse or to print one
constexpr std::string_view kCasesStart = "\n\"results\": [\n";
constexpr std::string_view kCasesEnd = "\n]\n}\n";
constexpr int kMostShards = 100'000;
constexpr std::array<std::string_view, 3> kVerdicts{"pass", "fail", "skip"};

std::string dump(const json& value) {
  return value.dump(-1, ' ', false, json::error_handler_t::replace);
}

// The start of a file as gemmgate writes it, up to the checksum's digits.
std::string file_start() {
  return strfmt("{{\n\"format\": \"{}\",\n\"version\": {},\n\"checksum\": \"", kFormat, kVersion);
}

std::string checksum_of(std::string_view rest) { return as_hex(hash_text(trimmed(rest))); }

// A file that another program has laid out again is held only to its consistency.
void verify_checksum(std::string_view text) {
  const std::string start = file_start();
  if (!text.starts_with(start)) return;
  text.remove_prefix(start.size());
  if (!text.starts_with(checksum_of(text.substr(std::min(text.find('\n'), text.size())))))
    fail("it does not match its checksum; if you edited it, delete that line");
}

// Pairs each optional text of a case with its key.
template <class Result, class Visit>
void for_each_text(Result& result, Visit visit) {
  visit("reason", result.reason);
  visit("rule", result.rule);
  visit("note", result.note);
  visit("check", result.failure.check);
  visit("first", result.failure.first);
  visit("where", result.failure.where);
  visit("cause", result.failure.cause.id);
  visit("diagnosis", result.failure.cause.text);
  visit("repeat", result.failure.repeat);
  visit("known", result.failure.known);
}

json write_case(const CaseResult& result) {
  json object;
  object["id"] = result.id();
  object["kernel"] = result.kernel;
  object["vector"] = result.vector;
  object["m"] = result.m;
  object["verdict"] = kVerdicts[static_cast<int>(result.verdict)];
  object["relative_error"] = nullptr;
  object["output_hash"] = nullptr;
  for_each_text(result, [&](const char* key, const std::string& text) {
    if (!text.empty()) object[key] = text;
  });
  if (const Metrics& metrics = result.metrics; metrics.outputs > 0) {
    object["relative_error"] = metrics.relative_error;  // infinity becomes null
    object["floor"] = metrics.floor;
    object["outputs"] = metrics.outputs;
    object["wrong"] = metrics.wrong;
    object["ulps"] = metrics.ulps;
  }
  if (!result.output_hash.empty()) object["output_hash"] = result.output_hash;
  if (!result.launched.empty()) object["launched"] = result.launched;
  if (!result.failure.map.rows.empty()) object["map"] = result.failure.map;
  if (!result.failure.findings.empty()) object["findings"] = result.failure.findings;
  return object;
}

template <class Value>
void read_optional(const json& object, const char* key, Value& value) {
  if (const auto found = object.find(key); found != object.end() && !found->is_null())
    found->get_to(value);
}

CaseResult read_case(const json& object) {
  CaseResult result{object.at("kernel"), object.at("vector"), object.at("m")};
  const std::string verdict = object.at("verdict");
  const auto* const known = std::ranges::find(kVerdicts, verdict);
  if (known == kVerdicts.end()) fail("case {} has the verdict '{}'", result.id(), verdict);
  result.verdict = static_cast<Verdict>(known - kVerdicts.begin());
  for_each_text(result,
                [&](const char* key, std::string& text) { read_optional(object, key, text); });
  Metrics& metrics = result.metrics;
  read_optional(object, "outputs", metrics.outputs);
  if (metrics.outputs > 0) metrics.relative_error = INFINITY;
  read_optional(object, "relative_error", metrics.relative_error);
  read_optional(object, "floor", metrics.floor);
  read_optional(object, "wrong", metrics.wrong);
  read_optional(object, "ulps", metrics.ulps);
  read_optional(object, "output_hash", result.output_hash);
  read_optional(object, "launched", result.launched);
  read_optional(object, "map", result.failure.map);
  read_optional(object, "findings", result.failure.findings);
  return result;
}

bool is_count(std::int64_t value) { return value >= 0 && value <= 4 * kMostRepeatedElements; }

// All that reports and merges rely on.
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
    if (result.verdict == Verdict::kPass && result.output_hash.empty())
      fail("case {} passed without an output", result.id());
    if (result.verdict != Verdict::kFail &&
        (result.metrics.wrong > 0 || !result.failure.check.empty()))
      fail("case {} has a failure's fields, and another verdict", result.id());
    const ErrorMap& map = result.failure.map;
    if (result.m < 1 || map.cell_rows < 1 || map.cell_columns < 1 ||
        !std::ranges::all_of(result.metrics.ulps, is_count) ||
        !std::ranges::all_of(
            std::array{result.m, result.metrics.outputs, map.cell_rows, map.cell_columns},
            is_count)) {
      fail("case {} has an impossible size", result.id());
    }
  }
}

struct Parsed {
  json root;
  std::vector<CaseResult> cases;  ///< those that were taken out of the root
};

// Files as gemmgate writes them have a line for each case. Reading those apart uses all cores, and
// a fraction of the memory of one tree. Null for any other layout, and for any error.
std::optional<Parsed> parse_by_lines(std::string_view text) {
  const std::size_t start = text.find(kCasesStart);
  if (start == std::string_view::npos || !text.ends_with(kCasesEnd)) return std::nullopt;
  const std::string_view head = text.substr(0, start + kCasesStart.size());
  std::string_view rest = text.substr(0, text.size() - kCasesEnd.size());
  if (rest.size() < head.size()) return std::nullopt;
  rest.remove_prefix(head.size());
  std::vector<std::string_view> lines;
  for (std::size_t end = 0; (end = rest.find(",\n")) != std::string_view::npos;) {
    lines.push_back(rest.substr(0, end));
    rest.remove_prefix(end + 2);
  }
  lines.push_back(rest);
  try {
    Parsed parsed{parse_json(std::string(head) + "]}", ""), std::vector<CaseResult>(lines.size())};
    parallel_for(std::ssize(lines), kCostOfCase,
                 [&](std::int64_t i) { parsed.cases[i] = read_case(parse_json(lines[i], "")); });
    return parsed;
  } catch (const std::exception&) {
    return std::nullopt;  // parsing the whole file will say where the error is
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
  if (!never_started(run) && (run.command == "audit" || run.command == "bench") &&
      !root.contains(run.command))
    fail("it has no '{}'", run.command);
  check_consistency(run);
  mark_known_failures(run);
  return run;
}

}  // namespace

std::string json_report(const Report& report) {
  const Run& run = report.run;
  const Summary& summary = report.summary;
  json root = run;
  root["complete"] = run.stopped.empty();
  root["summary"] = {{"verdict", summary.headline},      {"exit_status", summary.exit_status},
                     {"problem", summary.problem},       {"passed", summary.tally.passed},
                     {"failed", summary.tally.failed},   {"known", summary.tally.known},
                     {"skipped", summary.tally.skipped}, {"not_exercised", summary.not_exercised},
                     {"notes", summary.notes},           {"unreached", json::object()}};
  for (const KernelSummary& entry : summary.kernels) {
    if (!entry.unreached.empty())
      root["summary"]["unreached"][entry.kernel->name] = entry.unreached;
  }
  if (run.audit) root["audit"] = *run.audit;
  if (run.bench) root["bench"] = *run.bench;

  // One line for each key and for each case, so that a baseline in git has readable diffs.
  std::string text;
  for (const auto& item : root.items())
    text += strfmt("\"{}\": {},\n", item.key(), dump(item.value()));
  std::vector<std::string> lines(run.results.size());
  parallel_for(std::ssize(lines), kCostOfCase,
               [&](std::int64_t i) { lines[i] = dump(write_case(run.results[i])); });
  text += kCasesStart.substr(1);
  text += join(lines, ",\n");
  text += kCasesEnd;
  text.insert(0, file_start() + checksum_of(text) + "\",\n");
  return text;
}

Run parse_results(std::string_view text, const std::string& file_name) {
  std::optional<Parsed> parsed = parse_by_lines(text);
  if (!parsed) parsed.emplace(Parsed{parse_json(text, file_name)});
  const json& root = parsed->root;
  if (!root.is_object() || root.value("format", json()) != kFormat)
    fail("{} is not a results file: its format is not \"{}\"", file_name, kFormat);
  if (root.value("version", json()) != kVersion) {
    fail("{} has format version {}, and this gemmgate reads up to version {}", file_name,
         dump(root.value("version", json())), kVersion);
  }
  try {
    Run run = read_run(root, std::move(parsed->cases));
    verify_checksum(text);
    return run;
  } catch (const std::exception& error) {
    fail("{} is damaged: {}", file_name, without_json_tag(error.what()));
  }
}

Run read_results(const Path& path) {
  const Path file = std::filesystem::is_directory(path) ? path / kResultsFile : path;
  return parse_results(read_file(file, kLargestFile), file.string());
}

}  // namespace gemmgate
