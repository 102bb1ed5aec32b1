#include "workflows/mutate.hpp"

#include <algorithm>
#include <atomic>
#include <future>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/parallel.hpp"
#include "harness/verdict/run_verdict.hpp"
#include "reports/progress.hpp"
#include "workflows/mutant_trials.hpp"
#include "workflows/run_recorder.hpp"

namespace gemmgate {
namespace {

// What a mutant may cost in each configuration, in the units of CostModel. Only survivors use it
// up.
constexpr double kBudget = 5e9, kBudgetOfSanitizer = 1e9;

// One mutant has a probe in each instantiation.
struct MutantProbes {
  std::vector<std::uint32_t> numbers;
  bool is_on_host = false;
};

// Gives out the numbers up to `count` to all cores. The first error stops the others too.
class Workers {
 public:
  Workers(int threads, std::size_t count) : threads_(threads), count_(count) {}

  std::optional<std::size_t> next() {
    const std::size_t index = next_++;
    return index < count_ ? std::optional(index) : std::nullopt;
  }

  void run(const std::function<void()>& work) {
    std::vector<std::future<void>> jobs(threads_);
    for (std::future<void>& job : jobs) {
      job = std::async(std::launch::async, [&] {
        try {
          work();
        } catch (...) {
          next_ = count_;
          throw;
        }
      });
    }
    for (std::future<void>& job : jobs) job.get();
  }

 private:
  int threads_;
  std::size_t count_;
  std::atomic<std::size_t> next_ = 0;
};

class Mutation {
 public:
  Mutation(const Installation& installation, const MutateOptions& options, Subject& subject,
           const GatePlan& plan)
      : options_(options),
        code_(subject.probed_code()),
        groups_(group_cases(plan)),
        trials_(installation, plan.source, options.gate.selection.demands) {
    if (code_.functions.empty()) fail("{} has no code of its own to mutate", options.title);
    set_thread_count(1);  // Each core has a mutant of its own.
  }

  void run_unmutated(RunRecorder& recorder) {
    std::size_t probe_count = 0;
    for (const ProbedFunction& function : code_.functions) probe_count += function.probes.size();
    Progress progress("unmutated", groups_.size());
    Workers workers(threads_, groups_.size());
    workers.run([&] {
      trials_.run_unmutated(options_.plain, probe_count, [&]() -> CaseGroup* {
        const std::optional<std::size_t> index = workers.next();
        if (!index) return nullptr;
        const std::lock_guard lock(mutex_);
        progress.advance(1, groups_[*index].vector->id);
        return &groups_[*index];
      });
    });
    for (const auto& [id, vector] : trials_.vectors_used()) recorder.add_vector(vector);
    for (const CaseGroup& group : groups_) {
      for (const TrialCase& each : group.cases) {
        recorder.add(each.result);
        tallies_[each.kernel].add(each.result);
      }
    }
    recorder.run().planned = std::ssize(recorder.run().results);
    if (const RunVerdict verdict = decide_verdict(recorder.run()); !verdict.problem.empty())
      fail("the kernels are not tested unmutated: {}", verdict.problem);
    recorder.run().coverage = note_reached_probes();
    mutants_ = chosen_mutants();
  }

  void run_mutants(std::vector<MutantResult>& results) {
    Progress progress("mutate", mutants_.size());
    Workers workers(threads_, mutants_.size());
    workers.run([&] {
      while (const std::optional<std::size_t> index = workers.next()) {
        const MutantResult result = judge(mutants_[*index].first, mutants_[*index].second);
        const std::lock_guard lock(mutex_);
        results.insert(std::upper_bound(results.begin(), results.end(), result), result);
        progress.advance(
            1, strfmt("{} of {} survive", std::ranges::count(results, false, &MutantResult::killed),
                      results.size()));
      }
    });
  }

  std::size_t mutant_count() const { return mutants_.size(); }

 private:
  // Returns the code with the probes of its lines alone.
  ProbedCode note_reached_probes() {
    std::size_t number = 0;
    for (ProbedFunction& function : code_.functions) {
      for (CodeProbe& probe : function.probes) {
        const bool by_case = std::ranges::any_of(groups_, [&](const CaseGroup& group) {
          return std::ranges::any_of(group.cases,
                                     [&](const TrialCase& each) { return each.reached[number]; });
        });
        probe.reached |= by_case;
        if (by_case) lines_run_.insert({function.file, probe.line});
        ++number;
      }
    }
    ProbedCode lines = code_;
    for (ProbedFunction& function : lines.functions)
      std::erase_if(function.probes, [](const CodeProbe& probe) { return !probe.is_line(); });
    return lines;
  }

  // Those on the lines that a case has run.
  std::vector<std::pair<Mutant, MutantProbes>> chosen_mutants() const {
    std::map<Mutant, MutantProbes> all;
    std::uint32_t number = 0;
    for (const ProbedFunction& function : code_.functions) {
      for (const CodeProbe& probe : function.probes) {
        if (!probe.is_line()) {
          MutantProbes& probes = all[{function.file, probe.line, probe.column, probe.change}];
          probes.numbers.push_back(number);
          probes.is_on_host |= !function.on_device;
        }
        ++number;
      }
    }
    std::vector<std::pair<Mutant, MutantProbes>> chosen;
    for (const auto& [mutant, probes] : all) {
      if (lines_run_.contains({mutant.file, mutant.line}) &&
          (options_.lines.empty() || std::ranges::count(options_.lines, mutant.line) > 0))
        chosen.emplace_back(mutant, probes);
    }
    if (chosen.empty()) fail("none of the chosen lines both runs and has something to mutate");
    if (options_.sample == 0 || options_.sample >= std::ssize(chosen)) return chosen;
    // The sample must not depend on the folder that the sources are in.
    std::ranges::sort(chosen, {}, [&](const auto& each) {
      Mutant named = each.first;
      named.file =
          strfmt("{} {}", Path(named.file).filename().string(), options_.gate.selection.seed);
      return named.key();
    });
    chosen.resize(options_.sample);
    return chosen;
  }

  // A mutant that changes no value in a case cannot fail it. Host code may keep what it computed
  // for later calls, of any configuration, so there all cases count.
  std::vector<ChosenCases> cases_for(const MutantProbes& probes) const {
    const auto is_changed = [&](const TrialCase& each) {
      return std::ranges::any_of(probes.numbers,
                                 [&](std::uint32_t number) { return each.reached[number]; });
    };
    const bool all_count =
        probes.is_on_host && std::ranges::any_of(groups_, [&](const CaseGroup& group) {
          return std::ranges::any_of(group.cases, is_changed);
        });
    std::vector<ChosenCases> chosen;
    for (const CaseGroup& group : groups_) {
      ChosenCases some{group.vector};
      for (const TrialCase& each : group.cases) {
        if (each.skip_reason.empty() && (all_count || is_changed(each)))
          some.cases.push_back(&each);
      }
      if (!some.cases.empty()) chosen.push_back(std::move(some));
    }
    return chosen;
  }

  std::vector<ChosenCases> within(double budget, const std::vector<ChosenCases>& chosen) const {
    std::map<const Configuration*, double> spent;
    std::vector<ChosenCases> kept;
    for (const ChosenCases& some : chosen) {
      double& so_far = spent[some.cases.front()->kernel];
      if (so_far < budget || options_.full) kept.push_back(some);
      for (const TrialCase* each : some.cases) so_far += cost_of(*each, *some.vector);
    }
    return kept;
  }

  MutantResult judge(const Mutant& mutant, const MutantProbes& probes) {
    MutantResult result{mutant};
    result.source = trimmed(line_of(code_.sources.at(mutant.file), mutant.line));
    const std::vector<ChosenCases> all = cases_for(probes);
    const TrialResult plain = trials_.run(options_.plain, mutant.key(), within(kBudget, all));
    result.cases = plain.cases;
    note_failure(plain, result);
    if (!result.killed && !options_.sanitized.path.empty())
      try_sanitizer(within(kBudgetOfSanitizer, all), result);

    std::set<const Configuration*> kernels;
    std::int64_t cases = 0;
    for (const ChosenCases& some : all) {
      kernels.insert(some.cases.front()->kernel);
      cases += std::ssize(some.cases);
    }
    if (!result.killed) result.costly_cases = cases - result.cases;
    if (!result.killed) result.hazard = plain.new_hazard;
    result.compared = options_.compare;
    result.caught_usually =
        options_.compare && trials_.usual_check_fails(options_.plain, mutant.key(), kernels);
    return result;
  }

  void note_failure(const TrialResult& trial, MutantResult& result) const {
    if (trial.failure) {
      result.killed_by = trial.failure->id();
      result.reason = trial.failure->reason;
    }
    for (const auto& [kernel, declined] : trial.newly_declined) {
      const Tally& tally = tallies_.at(kernel);
      result.declined_cases += declined;
      if (!trial.failure && !is_enough(tally.with_output - declined, tally.accepted()))
        result.reason = kernel->name + " declines most of its cases, and so is not tested";
    }
    result.killed = !result.reason.empty();
  }

  // A finding counts only if the unmutated code does not have it too.
  void try_sanitizer(std::vector<ChosenCases> chosen, MutantResult& result) {
    const TrialResult trial = trials_.run(options_.sanitized, result.key(), chosen);
    if (!trial.failure) return;
    std::erase_if(
        chosen, [&](const ChosenCases& some) { return some.vector->id != trial.failure->vector; });
    if (const auto control = trials_.run(options_.sanitized, 0, chosen).failure) {
      fail(
          "the kernels fail unmutated under the sanitizer, which --no-sanitizer leaves out: {}: {}",
          control->id(), control->reason);
    }
    note_failure({trial.failure}, result);
    result.needs_sanitizer = true;
  }

  const MutateOptions& options_;
  const int threads_ = thread_count();
  ProbedCode code_;
  std::vector<CaseGroup> groups_;
  std::map<const Configuration*, Tally> tallies_;  ///< of the unmutated cases
  std::set<std::pair<std::string, std::int64_t>>
      lines_run_;  ///< by a case, and not just on loading
  std::vector<std::pair<Mutant, MutantProbes>> mutants_;
  MutantTrials trials_;
  std::mutex mutex_;
};

}  // namespace

Run run_mutate(const Installation& installation, const MutateOptions& options) {
  const std::unique_ptr<PluginSubject> subject = installation.open(options.plain);
  SubjectInfo info = subject->info();
  info.path = options.title;
  const Selection& selection = options.gate.selection;
  const GatePlan plan =
      plan_gate(subject.get(), select_configurations(info, selection.filters), selection);
  RunRecorder recorder("mutate", info, plan.kernels, plan.source, options.gate);
  recorder.run().surveys = plan.surveys();
  Mutation mutation(installation, options, *subject, plan);
  mutation.run_unmutated(recorder);
  std::vector<MutantResult>& results = recorder.run().mutants.emplace();
  Run run = recorder.finish([&] { mutation.run_mutants(results); });
  if (!run.stopped.empty())
    run.stopped +=
        strfmt(", after {} of {}", run.mutants->size(), counted(mutation.mutant_count(), "mutant"));
  return run;
}

}  // namespace gemmgate
