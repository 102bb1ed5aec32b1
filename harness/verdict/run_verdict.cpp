#include "harness/verdict/run_verdict.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.hpp"

namespace gemmgate {
namespace {

// The cases of a configuration, or of a whole run.
struct Cases {
  Tally tally;
  std::string first_skip;  // its reason; a declined case goes before any other

  void add(const CaseResult& result) {
    const bool first_decline = result.skip == Skip::kDeclined && tally.declined == 0;
    if (result.verdict == Verdict::kSkip && (first_skip.empty() || first_decline))
      first_skip = result.reason;
    tally.add(result);
  }
};

// The rule for "tested enough": at least a quarter of the cases that the declarations accept gave
// an output, and at least one of those outputs could have failed. The share leaves room for a
// launcher that declines every ragged K, which takes about a third of its cases.
//
// Returns why the rule is not met and what would help, or nothing if it is met.
std::string find_shortfall(const Run& run, const Cases& cases) {
  const Tally& tally = cases.tally;
  if (4 * tally.with_output < tally.accepted()) {
    const bool mostly_declined = 2 * tally.declined >= tally.accepted() - tally.with_output;
    return strfmt("gave an output in only {} of its {} ({}){}", tally.with_output,
                  counted(tally.accepted(), "case"), tally.describe_untested(),
                  mostly_declined
                      ? strfmt("; the first was {}; declare the shapes that it takes, so that the "
                               "cases fit them",
                               cases.first_skip)
                      : "; a known failure excuses a case, but does not test it");
  }
  if (tally.testing_values == 0 && !run.values_tested_elsewhere) {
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

bool fails_audit(const Run& run, const Configuration& kernel) {
  return run.audit && std::ranges::any_of(run.audit->entries, [&](const AuditEntry& entry) {
           return entry.new_kernel == kernel.name && !entry.accepted();
         });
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
    if (run.is_shard() || !run.stopped.empty() || cases.tally.failed > 0 ||
        fails_audit(run, kernel))
      continue;
    if (cases.tally.ran() > 0) {
      verdict.shortfall = find_shortfall(run, cases);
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

// Why the run cannot be green, whatever its cases say. Empty if it can.
std::string find_problem(const Run& run, const Cases& all,
                         const std::vector<KernelVerdict>& kernels) {
  if (run.never_started()) return run.stopped;
  if (!run.stopped.empty())
    return strfmt("{} after {} of {}", run.stopped, run.results.size(),
                  counted(run.planned, "case"));
  if (run.is_shard()) {
    // A shard has only a few cases of each configuration, so they count together.
    if (all.tally.failed > 0) return "";
    const std::string shortfall = all.tally.ran() == 0 ? "ran no case" : find_shortfall(run, all);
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
  if (first == kernels.end()) return "";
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

  if (!run.stopped.empty() && !run.never_started()) {
    verdict.headline = Headline::kIncomplete;
  } else if (failed) {
    verdict.headline = Headline::kFail;
  } else if (!untested) {
    verdict.headline = changed ? Headline::kChanged : Headline::kPass;
  }
  return verdict;
}

}  // namespace gemmgate
