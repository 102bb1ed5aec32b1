#include "reports/summary.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "harness/plan/edges.hpp"
#include "harness/plan/large_edges.hpp"
#include "reports/failure_pattern.hpp"

namespace gemmgate {
namespace {

using Results = std::vector<const CaseResult*>;

bool covers(const KnownFailure& entry, const CaseResult& result) {
  return matches_glob(entry.kernel, result.kernel) && matches_glob(entry.vector, result.vector) &&
         (entry.m.empty() || std::ranges::count(entry.m, result.m) > 0);
}

bool has_expired(const KnownFailure& entry, const Run& run) {
  return entry.expires < run.started.substr(0, entry.expires.size());
}

// The cause that most failures agree on comes first. A failure without a cause counts as distinct
// only if none has one.
void order_failures(KernelSummary& entry) {
  std::map<std::string, int> votes;
  for (const CaseResult* failure : entry.failures) ++votes[failure->failure.cause.id];
  const auto merit = [&](const CaseResult* result) {
    const Cause& cause = result->failure.cause;
    return std::tuple(result->failure.known.empty(), !cause.id.empty(), votes[cause.id],
                      !cause.text.empty(), result->rule == "exact");
  };
  std::ranges::stable_sort(entry.failures, std::greater<>(), merit);
  std::set<std::string> seen;
  Results distinct;
  Results rest;
  for (const CaseResult* failure : entry.failures) {
    const std::string& id = failure->failure.cause.id;
    const bool is_new = (!id.empty() || seen.empty()) && seen.insert(id).second;
    (is_new ? distinct : rest).push_back(failure);
  }
  entry.distinct_failures = distinct.size();
  distinct.insert(distinct.end(), rest.begin(), rest.end());
  entry.failures = distinct;
}

std::vector<std::string> find_unreached(const Summary& summary, const Configuration& kernel,
                                        const Results& ran, bool with_edges) {
  std::vector<std::string> unreached;
  std::set<Shape> shapes;
  std::map<std::int64_t, bool> every_k_tested;
  for (const CaseResult* result : ran) {
    const VectorRecord& vector = *summary.vectors.at(result->vector);
    shapes.insert(summary.shape_of(*result));
    every_k_tested[vector.shape.k] |= result->rule == "exact" && vector.rows_to_cover_k > 0 &&
                                      vector.rows_to_cover_k <= result->m;
  }
  for (const Edge& edge : with_edges ? edges_of(kernel) : std::vector<Edge>{}) {
    if (std::ranges::none_of(shapes,
                             [&](const Shape& shape) { return edge.reached_by(shape.*edge.axis); }))
      unreached.push_back(edge.name);
  }
  for (const LargeEdge& edge : with_edges ? large_edges_of(kernel) : std::vector<LargeEdge>{}) {
    if (std::ranges::none_of(shapes, edge.reached_by)) unreached.push_back(edge.name);
  }
  std::vector<std::int64_t> depths;
  for (const auto& [depth, tested] : every_k_tested) {
    if (!tested) depths.push_back(depth);
  }
  if (!depths.empty())
    unreached.push_back("some k untested by exact cases at K = " + as_ranges(depths));
  return unreached;
}

KernelSummary summarize_kernel(const Run& run, const Summary& summary, const Configuration& kernel,
                               const Results& results) {
  KernelSummary entry{&kernel};
  Results ran;
  const auto typicality = [&](const CaseResult* result) {
    const VectorRecord& vector = *summary.vectors.at(result->vector);
    return std::tuple(vector.pattern != "order", vector.pattern == "normal", vector.exact_bits == 0,
                      result->metrics.outputs);
  };
  for (const CaseResult* result : results) {
    entry.tally.add(*result);
    if (result->verdict == Verdict::kSkip) continue;
    ran.push_back(result);
    if (result->verdict == Verdict::kFail) entry.failures.push_back(result);
    for (const std::string& name : result->launched) ++entry.launched[name];
    if (result->metrics.outputs == 0) continue;
    if (entry.typical == nullptr || typicality(result) > typicality(entry.typical))
      entry.typical = result;
    if (summary.vectors.at(result->vector)->pattern == "order") continue;
    entry.totals.outputs += result->metrics.outputs;
    for (std::size_t bin = 0; bin < entry.totals.ulps.size(); ++bin)
      entry.totals.ulps[bin] += result->metrics.ulps[bin];
  }
  if (entry.totals.outputs == 0 && entry.typical != nullptr) entry.totals = entry.typical->metrics;
  order_failures(entry);
  if (!ran.empty() && run.shards == 1)
    entry.unreached = find_unreached(summary, kernel, ran, run.command != "judge");
  if (entry.tally.failed > 0 && run.shards == 1 && run.stopped.empty() && run.command != "judge") {
    std::vector<ShapeVerdict> cases;
    for (const CaseResult* result : ran) {
      const std::string& cause = result->failure.cause.id;
      cases.push_back({summary.shape_of(*result), result->verdict == Verdict::kFail,
                       summary.vectors.at(result->vector)->repeat_to > 0,
                       !cause.empty() && cause != "crash" && cause != "write-out-of-bounds"});
    }
    entry.failure_pattern = describe_failure_pattern(kernel, cases);
  }
  return entry;
}

void add_notes(const Run& run, Summary& summary) {
  std::vector<std::string>& notes = summary.notes;
  notes = run.warnings;
  if (run.shards > 1)
    notes.push_back(
        strfmt("this is shard {} of {}; `gemmgate report` merges them and checks that all ran",
               run.shard, run.shards));
  if (run.exact_bits < 24)
    notes.push_back(
        strfmt("--exact-bits {}: vectors that need more bits were held only to the bound",
               run.exact_bits));
  if (run.tolerance > 0)
    notes.push_back(
        strfmt("--tolerance {}: that relative error was accepted, and no exact result was demanded",
               run.tolerance));
  for (const Configuration& kernel : run.subject.configurations) {
    if (kernel.tolerance > 0)
      notes.push_back(
          strfmt("{} declares a relative tolerance of {}", kernel.name, kernel.tolerance));
  }
  for (const KernelSummary& entry : summary.kernels) {
    if (!entry.failure_pattern.empty()) notes.push_back(entry.failure_pattern);
  }
  std::map<std::string, std::set<std::string>> unchecked;
  for (const CaseResult& result : run.results) {
    if (!result.note.empty()) unchecked[result.note].insert(result.kernel);
  }
  for (const auto& [note, kernels] : unchecked) {
    notes.push_back(strfmt("{}{} {}", *kernels.begin(),
                           kernels.size() > 1 ? strfmt(" (and {} more)", kernels.size() - 1) : "",
                           note));
  }
  for (const KnownFailure& entry : run.known_failures) {
    Tally covered;
    for (const CaseResult& result : run.results) {
      if (covers(entry, result)) covered.add(result);
    }
    const std::string name = strfmt("the known failure of {} ({})", entry.kernel, entry.reason);
    if (has_expired(entry, run)) notes.push_back(name + " expired on " + entry.expires);
    if (run.shards > 1 || !run.stopped.empty()) continue;
    if (covered.ran() == 0) notes.push_back(name + " matches no case that ran");
    if (covered.ran() > 0 && covered.ran() == covered.passed)
      notes.push_back(name + " now passes; remove it from the file");
  }
}

// A run that tested nothing is never green.
std::string find_problem(const Run& run, const Summary& summary) {
  if (never_started(run)) return run.stopped;
  if (!run.stopped.empty())
    return strfmt("{} after {} of {}", run.stopped, run.results.size(),
                  counted(run.planned, "case"));
  if (run.shards > 1) return "";
  const auto first_skip = [&](const std::string& kernel) {
    const auto result = std::ranges::find_if(run.results, [&](const CaseResult& each) {
      return kernel.empty() || each.kernel == kernel;
    });
    return result == run.results.end() ? "no vector has the formats of a selected configuration"
                                       : result->reason;
  };
  if (summary.tally.ran() == 0) return "no case ran: " + first_skip("");
  for (const KernelSummary& entry : summary.kernels) {
    if (entry.tally.ran() == 0 && entry.tally.skipped > 0 && !run.bench) {
      return strfmt(
          "{} ran no case, although the vectors hold its format: {}; add vectors for it, or leave "
          "it out with --filter",
          entry.kernel->name, first_skip(entry.kernel->name));
    }
  }
  return "";
}

}  // namespace

void Tally::add(const CaseResult& result) {
  if (result.verdict == Verdict::kFail) {
    ++(result.failure.known.empty() ? failed : known);
  } else {
    ++(result.verdict == Verdict::kPass ? passed : skipped);
  }
}

void Tally::add(const Tally& other) {
  passed += other.passed;
  failed += other.failed;
  known += other.known;
  skipped += other.skipped;
}

std::string Tally::text() const {
  return strfmt("{} passed, {} failed{}{}", passed, failed,
                known > 0 ? ", " + counted(known, "known failure") : "",
                skipped > 0 ? strfmt(", {} skipped", skipped) : "");
}

std::vector<const KernelSummary*> Summary::failing() const {
  std::vector<const KernelSummary*> entries;
  for (const KernelSummary& entry : kernels) {
    if (!entry.failures.empty()) entries.push_back(&entry);
  }
  std::ranges::stable_partition(entries,
                                [](const KernelSummary* entry) { return entry->tally.failed > 0; });
  return entries;
}

Shape Summary::shape_of(const CaseResult& result) const {
  const Shape stored = vectors.at(result.vector)->shape;
  return {result.m, stored.n, stored.k};
}

std::string Summary::title_of(const CaseResult& result) const {
  return strfmt("{}  {} {}", result.kernel, vectors.at(result.vector)->pattern,
                to_string(shape_of(result)));
}

Summary summarize(const Run& run) {
  Summary summary;
  for (const VectorRecord& vector : run.vectors) summary.vectors[vector.id] = &vector;
  std::map<std::string_view, Results> by_kernel;
  for (const CaseResult& result : run.results) {
    by_kernel[result.kernel].push_back(&result);
    summary.tally.add(result);
    if (result.verdict == Verdict::kSkip) ++summary.skips[result.reason];
  }
  for (const Configuration& kernel : run.subject.configurations) {
    summary.kernels.push_back(summarize_kernel(run, summary, kernel, by_kernel[kernel.name]));
    if (summary.kernels.back().tally.ran() == 0 && run.shards == 1)
      summary.not_exercised.push_back(kernel.name);
  }
  add_notes(run, summary);

  summary.problem = find_problem(run, summary);
  const bool changed = run.audit && !std::ranges::all_of(run.audit->entries, &AuditEntry::accepted);
  summary.exit_status =
      !summary.problem.empty() ? 2 : (summary.tally.failed > 0 || changed ? 1 : 0);
  summary.headline = "PASS";
  if (changed) summary.headline = "CHANGED";
  if (!summary.problem.empty()) summary.headline = "NOT TESTED";
  if (summary.tally.failed > 0) summary.headline = "FAIL";
  if (!run.stopped.empty() && !never_started(run)) summary.headline = "INCOMPLETE";
  return summary;
}

const KnownFailure* find_known_failure(const Run& run, const CaseResult& result) {
  const KnownFailure* found = nullptr;
  for (const KnownFailure& entry : run.known_failures) {
    if (covers(entry, result) && !has_expired(entry, run)) found = &entry;
  }
  return found;
}

void mark_known_failures(Run& run) {
  for (CaseResult& result : run.results) {
    if (result.verdict != Verdict::kFail) continue;
    const KnownFailure* entry = find_known_failure(run, result);
    result.failure.known =
        entry == nullptr ? "" : strfmt("{} (until {})", entry->reason, entry->expires);
  }
}

std::vector<std::pair<std::string, std::string>> failure_details(const CaseResult& result) {
  const Failure& failure = result.failure;
  std::vector<std::pair<std::string, std::string>> lines{{"first at", failure.first},
                                                         {"where:", failure.where}};
  if (failure.findings.empty()) lines.emplace_back("cause:", failure.cause.text);
  for (std::size_t i = 1; i < std::min<std::size_t>(failure.findings.size(), 4); ++i)
    lines.emplace_back("also:", failure.findings[i].message);
  lines.emplace_back("known:", failure.known);
  lines.emplace_back("repeat:", failure.repeat);
  std::erase_if(lines, [](const auto& line) { return line.second.empty(); });
  return lines;
}

}  // namespace gemmgate
