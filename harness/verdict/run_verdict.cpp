#include "harness/verdict/run_verdict.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/text.hpp"

namespace gemmgate {
namespace {

// Zeros have a relative error of exactly 1, or of 0 where zeros are expected. An error that cannot
// be measured proves nothing either.
bool is_surely_not_zeros(const CaseResult& result) {
  const double error = result.metrics.relative_error;
  return result.has_output() && std::isfinite(error) && error != 0 && error != 1;
}

// The cases of a configuration, or of a whole run.
struct Cases {
  Tally tally;
  std::string first_skip;  // its reason; a declined case goes before any other
  bool has_nonzero_output = false;

  void add(const CaseResult& result) {
    const bool first_decline = result.skip == Skip::kDeclined && tally.declined == 0;
    if (result.verdict == Verdict::kSkip && (first_skip.empty() || first_decline))
      first_skip = result.reason;
    has_nonzero_output |= is_surely_not_zeros(result);
    tally.add(result);
  }
};

// The rule for "tested enough": at least a quarter of the cases that the declarations accept gave
// an output, and at least one of those outputs could have failed.
//
// Returns why the rule is not met and what would help, or nothing if it is met.
std::string find_shortfall(const Cases& cases, bool has_other_evidence) {
  const Tally& tally = cases.tally;
  if (!is_enough(tally.with_output, tally.accepted())) {
    const bool mostly_declined = 2 * tally.declined >= tally.accepted() - tally.with_output;
    return strfmt("gave an output in only {} of its {} ({}){}", tally.with_output,
                  counted(tally.accepted(), "case"), tally.describe_untested(),
                  mostly_declined
                      ? strfmt("; the first was {}; declare the shapes that it takes, so that the "
                               "cases fit them",
                               cases.first_skip)
                      : "; if only some cases crash or hang, give their known failure an `m` or a "
                        "`vector`, so that the others still run");
  }
  if (tally.testing_values == 0 && !has_other_evidence) {
    return "has no case that tests its values: an output of zeros would have passed too; add exact "
           "vectors, such as `dense` ones";
  }
  return "";
}

// A file may lack the formats of some configurations, which are then left out. That is an error
// only where a filter asks for nothing else.
std::set<const Configuration*> find_demanded_in_vain(const Run& run,
                                                     const std::map<std::string, Cases>& cases) {
  std::set<const Configuration*> demanded;
  for (const std::string& filter : run.filters) {
    const std::vector<const Configuration*> matches = run.subject.matching(filter);
    const auto has_cases = [&](const Configuration* kernel) {
      return cases.contains(kernel->name);
    };
    if (std::ranges::none_of(matches, has_cases)) demanded.insert(matches.begin(), matches.end());
  }
  return demanded;
}

// Null unless the run is an audit that compared this configuration.
const AuditEntry* audit_entry_of(const Run& run, const Configuration& kernel) {
  if (!run.audit) return nullptr;
  const auto found = std::ranges::find(run.audit->entries, kernel.name, &AuditEntry::new_kernel);
  return found == run.audit->entries.end() ? nullptr : &*found;
}

std::vector<KernelVerdict> judge_configurations(const Run& run) {
  std::map<std::string, Cases> by_kernel;
  for (const CaseResult& result : run.results) by_kernel[result.kernel].add(result);
  const std::set<const Configuration*> demanded = find_demanded_in_vain(run, by_kernel);
  const std::string_view leave_out = run.subject.words->remedy_for_untested;

  std::vector<KernelVerdict> verdicts;
  for (const Configuration& kernel : run.subject.configurations) {
    const Cases& cases = by_kernel[kernel.name];
    KernelVerdict& verdict = verdicts.emplace_back(KernelVerdict{&kernel, cases.tally});
    // A part of a run cannot tell, and a configuration that has failed has its verdict.
    const AuditEntry* audited = audit_entry_of(run, kernel);
    const bool has_failed = cases.tally.failed > 0 || (audited != nullptr && !audited->accepted());
    if (run.is_shard() || !run.stopped.empty() || has_failed) continue;
    if (cases.tally.ran() > 0) {
      // Zeros would not have matched the old side of an audit, unless that wrote zeros too.
      const bool matches_old_side = audited != nullptr &&
                                    audited->status == AuditStatus::kIdentical &&
                                    cases.has_nonzero_output;
      if (!run.values_tested_elsewhere) verdict.shortfall = find_shortfall(cases, matches_old_side);
    } else if (cases.tally.skipped > 0) {
      verdict.shortfall =
          strfmt("ran no case, although the vectors hold its format: {}; add vectors for it{}",
                 cases.first_skip, leave_out);
    } else if (demanded.contains(&kernel)) {
      verdict.shortfall = strfmt(
          "ran no case, although a filter names it: no vector has {} activations and {} weights",
          kernel.activations, kernel.weights);
    }
  }
  return verdicts;
}

// A shape that was asked for by name must not go untested beside others that pass.
std::string find_declined_shape(const Run& run) {
  if (run.shapes.empty()) return "";
  std::map<std::string_view, Shape> stored;
  for (const VectorRecord& vector : run.vectors) stored[vector.id] = vector.shape;
  std::map<Shape, Cases> by_shape;
  for (const CaseResult& result : run.results)
    by_shape[{result.m, stored[result.vector].n, stored[result.vector].k}].add(result);
  for (const Shape shape : run.shapes) {
    const Cases& cases = by_shape[shape];
    if (cases.tally.ran() == 0 && cases.tally.declined > 0)
      return strfmt("no case ran at --shape {}: {}", to_string(shape), cases.first_skip);
  }
  return "";
}

// Why the run cannot be green, whatever its cases say. Empty if it can.
std::string find_problem(const Run& run, const Cases& all,
                         const std::vector<KernelVerdict>& kernels) {
  if (run.never_started() || (run.mutants && !run.stopped.empty())) return run.stopped;
  if (run.failed_fast && all.tally.failed > 0) return "";
  if (!run.stopped.empty())
    return strfmt("{} after {} of {}", run.stopped, run.results.size(),
                  counted(run.planned, "case"));
  if (run.is_shard()) {
    // A shard has only a few cases of each configuration, so they count together.
    if (all.tally.failed > 0) return "";
    const std::string shortfall = all.tally.ran() == 0 ? "ran no case" : find_shortfall(all, false);
    if (shortfall.empty()) return "";
    return strfmt("shard {} of {} {}; only the merge of all shards gives the run's verdict",
                  run.shard, run.shards, shortfall);
  }
  if (all.tally.ran() == 0) {
    return "no case ran: " + (all.first_skip.empty()
                                  ? "no vector has the formats of a selected configuration"
                                  : all.first_skip);
  }
  const auto falls_short = [](const KernelVerdict& each) { return !each.shortfall.empty(); };
  const auto first = std::ranges::find_if(kernels, falls_short);
  if (first == kernels.end()) return find_declined_shape(run);
  const std::int64_t others = std::ranges::count_if(kernels, falls_short) - 1;
  return strfmt("{} {}{}", first->kernel->name, first->shortfall,
                others > 0 ? strfmt(" (and {} more tested too little)", others) : "");
}

}  // namespace

std::span<const EnumName<Headline>> names_of(Headline /*unused*/) {
  using enum Headline;
  static constexpr EnumName<Headline> kNames[] = {{kPass, "PASS"},
                                                  {kFail, "FAIL"},
                                                  {kChanged, "CHANGED"},
                                                  {kIncomplete, "INCOMPLETE"},
                                                  {kNotTested, "NOT TESTED"}};
  return kNames;
}

RunVerdict decide_verdict(const Run& run) {
  Cases all;
  for (const CaseResult& result : run.results) all.add(result);
  RunVerdict verdict{.tally = all.tally, .kernels = judge_configurations(run)};
  verdict.problem = find_problem(run, all, verdict.kernels);

  const bool untested = !verdict.problem.empty();
  const bool failed = all.tally.failed > 0;
  const bool changed = run.audit && !std::ranges::all_of(run.audit->entries, &AuditEntry::accepted);
  if (!untested) verdict.exit_status = failed || changed ? kExitFailed : kExitPassed;

  if (untested && !run.stopped.empty() && !run.never_started()) {
    verdict.headline = Headline::kIncomplete;
  } else if (failed) {
    verdict.headline = Headline::kFail;
  } else if (!untested) {
    verdict.headline = changed ? Headline::kChanged : Headline::kPass;
  }
  return verdict;
}

}  // namespace gemmgate
