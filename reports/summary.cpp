#include "reports/summary.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "reports/failure_pattern.hpp"
#include "reports/failures.hpp"
#include "reports/gaps.hpp"
#include "reports/hazards.hpp"
#include "reports/notes.hpp"
#include "reports/paths.hpp"

namespace gemmgate {
namespace {

using Results = std::vector<const CaseResult*>;

void add_accuracy(const Summary& summary, const Results& ran, KernelSummary& entry) {
  const auto typicality = [&](const CaseResult* result) {
    const VectorRecord& vector = summary.vector_of(*result);
    return std::tuple(!vector.traits().sensitive_to_order, vector.traits().like_a_model,
                      vector.exact_bits == 0, result->metrics.outputs);
  };
  for (const CaseResult* result : ran) {
    if (result->metrics.outputs == 0) continue;
    if (entry.typical == nullptr || typicality(result) > typicality(entry.typical))
      entry.typical = result;
    if (summary.vector_of(*result).traits().sensitive_to_order) continue;
    entry.totals.outputs += result->metrics.outputs;
    for (std::size_t bin = 0; bin < entry.totals.ulps.size(); ++bin)
      entry.totals.ulps[bin] += result->metrics.ulps[bin];
  }
  if (entry.totals.outputs == 0 && entry.typical != nullptr) entry.totals = entry.typical->metrics;
}

std::string find_failure_pattern(const Summary& summary, const Configuration& kernel,
                                 const Results& ran) {
  std::vector<ShapeVerdict> cases;
  for (const CaseResult* result : ran) {
    cases.push_back({.shape = summary.shape_of(*result),
                     .failed = result->verdict == Verdict::kFail,
                     .large = summary.vector_of(*result).repeat_to > 0,
                     .cause = result->failure.cause.id});
  }
  return describe_failure_pattern(kernel, cases);
}

KernelSummary summarize_kernel(const Run& run, const Summary& summary, const KernelVerdict& verdict,
                               const Results& ran) {
  KernelSummary entry{verdict};
  if (const auto survey = run.surveys.find(entry.kernel->name); survey != run.surveys.end())
    entry.survey = &survey->second;
  entry.hazards = summarize_hazards(summary, ran);
  for (const CaseResult* result : ran) {
    ++entry.cases_by_path[entry.survey != nullptr && result->path <= std::ssize(entry.survey->paths)
                              ? result->path
                              : 0];
    if (result->verdict == Verdict::kFail) entry.failures.push_back(result);
    for (const std::string& name : result->launched) ++entry.launched[name];
  }
  add_accuracy(summary, ran, entry);
  order_failures(summary, entry);
  // What no case reached, and what all failures share, takes all the cases to tell.
  if (ran.empty() || run.is_shard()) return entry;
  entry.untested_k = describe_untested_k(summary, ran);
  if (run.subject.is_output_file()) return entry;
  find_path_gaps(summary, ran, entry);
  entry.unreached_edges = find_unreached_edges(summary, entry, ran);
  if (entry.tally.failed > 0 && run.stopped.empty())
    entry.failure_pattern = find_failure_pattern(summary, *entry.kernel, ran);
  return entry;
}

}  // namespace

std::vector<std::string> KernelSummary::unreached() const {
  std::vector<std::string> all = unreached_edges;
  if (!untested_k.empty()) all.push_back(untested_k);
  return all;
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
  const Shape stored = vector_of(result).shape;
  return {result.m, stored.n, stored.k};
}

std::string Summary::path_of(const CaseResult& result) const {
  const auto survey = surveys->find(result.kernel);
  if (survey == surveys->end() || result.path < 1 || result.path > std::ssize(survey->second.paths))
    return "";
  const std::vector<DispatchPath>& paths = survey->second.paths;
  const DispatchPath& path = paths[result.path - 1];
  const auto row = std::ranges::find_if(path.branches, [&](const Branch& branch) {
    return branch.is_table_row() && matches_pinned(shape_of(result), branch.pinned);
  });
  return (paths.size() > 1 ? strfmt("{} of {}, ", result.path, paths.size()) : "") +
         describe_path(path) +
         (row != path.branches.end() ? "; at the exact size " + describe_pinned(row->pinned) : "");
}

std::string Summary::title_of(const CaseResult& result) const {
  return strfmt("{}  {} {}", result.kernel, vector_of(result).pattern, to_string(shape_of(result)));
}

Summary summarize(const Run& run) {
  Summary summary{.verdict = decide_verdict(run),
                  .has_own_vectors = run.vector_file.empty() && run.shapes.empty(),
                  .surveys = &run.surveys};
  for (const VectorRecord& vector : run.vectors) summary.vectors[vector.id] = &vector;
  std::map<std::string_view, Results> ran;  // by configuration
  for (const CaseResult& result : run.results) {
    if (result.verdict == Verdict::kSkip) {
      ++summary.skips[result.reason];
    } else {
      ran[result.kernel].push_back(&result);
    }
  }
  for (const KernelVerdict& verdict : summary.verdict.kernels) {
    const std::string& name = verdict.kernel->name;
    summary.kernels.push_back(summarize_kernel(run, summary, verdict, ran[name]));
    if (verdict.tally.ran() == 0 && !run.is_shard()) summary.not_exercised.push_back(name);
  }
  if (!run.is_shard() && summary.verdict.tally.ran() > 0)
    summary.unlaunched_kernels = find_unlaunched_kernels(run, summary);
  summary.notes = write_notes(run, summary);
  return summary;
}

}  // namespace gemmgate
