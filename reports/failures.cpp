#include "reports/failures.hpp"

#include <algorithm>
#include <set>

namespace gemmgate {
namespace {

using Results = std::vector<const CaseResult*>;

constexpr std::size_t kMostFindings = 4;
// With one group of k, several mistakes in the index of a scale look alike.
constexpr int kVotesOfPlainFailure = 16;

// One failure for each cause, with the cause that most failures agree on first. `failures` are
// sorted by size, so each is the smallest that has its cause, on an exact vector if there is one.
// If no failure has a cause, the one that best says why stands alone.
Results one_of_each_cause(const Summary& summary, const Configuration& kernel, Results failures) {
  std::map<CauseId, int> votes;
  for (const CaseResult* failure : failures) {
    const bool is_ambiguous = kernel.has_one_group(summary.shape_of(*failure).k);
    votes[failure->failure.cause.id] += is_ambiguous ? 1 : kVotesOfPlainFailure;
  }
  std::ranges::stable_sort(failures, std::greater<>(), [&](const CaseResult* result) {
    const Cause& cause = result->failure.cause;
    return std::tuple(result->failure.known.empty(), cause.is_named(), votes[cause.id],
                      !cause.text.empty(), result->rule == Rule::kExact);
  });
  std::set<CauseId> seen;
  Results chosen;
  for (const CaseResult* failure : failures) {
    const Cause& cause = failure->failure.cause;
    if ((cause.is_named() || seen.empty()) && seen.insert(cause.id).second)
      chosen.push_back(failure);
  }
  return chosen;
}

}  // namespace

void order_failures(const Summary& summary, KernelSummary& entry) {
  if (entry.failures.empty()) return;
  Results by_size = entry.failures;
  std::ranges::stable_sort(by_size, {}, [&](const CaseResult* result) {
    const Failure& failure = result->failure;
    return std::tuple(!failure.known.empty(), summary.shape_of(*result).products(),
                      !failure.cause.is_named(), result->rule != Rule::kExact);
  });
  const CaseResult* smallest = by_size.front();
  const Results causes = one_of_each_cause(summary, *entry.kernel, by_size);
  entry.most_telling = causes.front();

  entry.failures = {smallest};
  for (const CaseResult* result : causes) {
    const Cause& cause = result->failure.cause;
    if (cause.is_named() && cause.id != smallest->failure.cause.id)
      entry.failures.push_back(result);
  }
  const Results leading = entry.failures;
  entry.leading_failures = leading.size();
  std::ranges::copy_if(by_size, std::back_inserter(entry.failures), [&](const CaseResult* each) {
    return std::ranges::count(leading, each) == 0;
  });
}

std::span<const EnumName<FailureDetail::Kind>> names_of(FailureDetail::Kind /*unused*/) {
  using enum FailureDetail::Kind;
  static constexpr EnumName<FailureDetail::Kind> kNames[] = {
      {kFirst, "first"}, {kWhere, "where"}, {kPath, "path"},    {kCause, "cause"},
      {kAlso, "also"},   {kKnown, "known"}, {kRepeat, "repeat"}};
  return kNames;
}

std::string FailureDetail::label() const {
  return std::string(name_of(kind)) + (kind == Kind::kFirst ? " at" : ":");
}

std::vector<FailureDetail> failure_details(const Summary& summary, const CaseResult& result) {
  using enum FailureDetail::Kind;
  const Failure& failure = result.failure;
  std::vector<FailureDetail> lines{
      {kFirst, failure.first}, {kWhere, failure.where}, {kPath, summary.path_of(result)}};
  // The sanitizer's first finding is both the reason and the cause.
  if (failure.findings.empty()) lines.push_back({kCause, failure.cause.text});
  for (std::size_t i = 1; i < std::min(failure.findings.size(), kMostFindings); ++i)
    lines.push_back({kAlso, failure.findings[i].message});
  lines.push_back({kKnown, failure.known});
  lines.push_back({kRepeat, failure.repeat});
  std::erase_if(lines, [](const FailureDetail& line) { return line.text.empty(); });
  return lines;
}

}  // namespace gemmgate
