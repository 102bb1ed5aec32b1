#include "workflows/mutant_trials.hpp"

#include <algorithm>
#include <chrono>

#include "base/interrupt.hpp"
#include "harness/paths/sizes.hpp"
#include "harness/replay/replay.hpp"
#include "workflows/usual_check.hpp"

namespace gemmgate {
namespace {

constexpr double kCostOfAnyLaunch = 1e6;
constexpr std::array kLaunchesAtDepth{1, 2, 4, 16};
constexpr double kMostKeptBytes = 1e9;

// A launch has hung after this much CPU time, plus so many times what its case took unmutated.
constexpr double kLeastSeconds = 1, kSlowdown = 10, kSlowdownOfSanitizer = 8;
constexpr double kSecondsOfUsualCheck = 10;

// Every launch has the mutant on. Without one, it collects the probes that launches reach.
class MutantSubject : public PluginSubject {
 public:
  MutantSubject(const Installation& installation, const PluginChoice& plugin, std::uint64_t key)
      : PluginSubject(installation.program, plugin.path, plugin.timeout_seconds,
                      {kOneEmulatorThread}),
        key_(key),
        has_timeout_(plugin.timeout_seconds > 0) {
    silence();
  }

  std::future<Observation> queue(const Launch& launch) override {
    Launch changed = launch;
    changed.conditions.mutant = key_;
    changed.conditions.most_cpu_seconds = has_timeout_ || key_ == 0 ? 0 : most_cpu_seconds;
    changed.conditions.resets_probes = !reached.empty();
    Observation seen = PluginSubject::queue(changed).get();
    for (const auto& [probe, distance] : seen.probes) {
      if (distance == 0 && probe < reached.size()) reached[probe] = true;
    }
    return std::async(std::launch::deferred, [seen] { return seen; });
  }

  // Nearly every mutant fails, so a launch that is queued ahead would be for nothing.
  Abilities abilities() const override {
    Abilities can = PluginSubject::abilities();
    can.queues_launches = false;
    return can;
  }

  std::vector<bool> reached;  ///< empty if they are not wanted
  double most_cpu_seconds = 0;

 private:
  std::uint64_t key_;
  bool has_timeout_;  ///< of the user's choice
};

bool has_hazard(const CaseResult& result, HazardId id) {
  return std::ranges::count(result.hazards, id, &Hazard::id) > 0;
}

}  // namespace

struct MutantTrials::Loaded {
  explicit Loaded(Vector loaded) : vector(std::move(loaded)), judge(vector) {}
  Vector vector;
  Judge judge;
};

double cost_of(const Case& each, const VectorInfo& vector) {
  const CostModel cost(*each.kernel, /*on_gpu=*/false);
  return kLaunchesAtDepth[static_cast<int>(each.depth)] *
         (kCostOfAnyLaunch + cost(with_size(vector.problem.shape, &Shape::m, each.m)));
}

std::vector<CaseGroup> group_cases(const GatePlan& plan) {
  std::vector<CaseGroup> groups;
  for (const VectorPlan& vector : plan.by_vector()) {
    const Configuration* kernel = nullptr;
    for (const Case& each : vector.cases) {
      if (std::exchange(kernel, each.kernel) != each.kernel) groups.push_back({vector.vector});
      groups.back().cases.push_back({each});
    }
  }
  std::ranges::stable_sort(groups, {}, [](const CaseGroup& group) {
    const Case& largest = *std::ranges::max_element(group.cases, {}, &Case::m);
    return cost_of({largest.kernel, largest.m, Depth::kOnce}, *group.vector);
  });
  return groups;
}

std::shared_ptr<const MutantTrials::Loaded> MutantTrials::load(const VectorInfo& vector) {
  const std::lock_guard lock(mutex_);
  if (const auto kept = kept_.find(vector.id); kept != kept_.end()) return kept->second;
  auto loaded = std::make_shared<const Loaded>(source_.load(vector));
  records_[vector.id] = record_of(loaded->vector);
  const Problem& problem = vector.problem;
  kept_bytes_ += problem.operand_bytes() + 8.0 * problem.output_rows() * problem.shape.n;
  if (kept_bytes_ <= kMostKeptBytes) kept_[vector.id] = loaded;
  return loaded;
}

void MutantTrials::run_unmutated(const PluginChoice& plugin, std::size_t probe_count,
                                 const std::function<CaseGroup*()>& next) {
  MutantSubject subject(installation_, plugin, 0);
  Replay replay(subject, demands_);
  replay.skip_diagnoses();
  std::shared_ptr<const Loaded> loaded;
  while (CaseGroup* group = next()) {
    loaded = load(*group->vector);
    replay.use(loaded->judge);
    for (TrialCase& each : group->cases) {
      subject.reached.assign(probe_count, false);
      const auto start = std::chrono::steady_clock::now();
      each.result = replay.run(each).result;
      each.seconds =
          std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
      each.reached = subject.reached;
      if (each.result.verdict == Verdict::kFail)
        fail("the kernels fail unmutated, and `gemmgate gate` tells the cause: case {}: {}",
             each.result.id(), each.result.reason);
    }
  }
}

TrialResult MutantTrials::run(const PluginChoice& plugin, std::uint64_t key,
                              const std::vector<ChosenCases>& chosen) {
  TrialResult trial;
  if (chosen.empty()) return trial;
  MutantSubject subject(installation_, plugin, key);
  Replay replay(subject, demands_);
  replay.skip_diagnoses();
  std::shared_ptr<const Loaded> loaded;
  for (const auto& [vector, cases] : chosen) {
    loaded = load(*vector);
    replay.use(loaded->judge);
    for (const TrialCase* each : cases) {
      const double slowdown = kSlowdown * (plugin.sanitize ? kSlowdownOfSanitizer : 1);
      subject.most_cpu_seconds = kLeastSeconds + slowdown * each->seconds;
      ++trial.cases;
      CaseResult result = each->result;
      try {
        result = replay.run(*each).result;
      } catch (const Error& error) {  // as when a mutant asks for all the memory there is
        throw_if_interrupted();
        if (key == 0) throw;
        run(plugin, 0, {{vector, {each}}});  // This throws too, unless the mutant is to blame.
        result.verdict = Verdict::kFail;
        result.reason = error.what();
      }
      if (result.verdict == Verdict::kFail) {
        trial.failure = std::move(result);
        return trial;
      }
      if (result.skip == Skip::kDeclined && each->result.skip != Skip::kDeclined)
        ++trial.newly_declined[each->kernel];
      for (const Hazard& hazard : result.hazards) {
        if (!has_hazard(each->result, hazard.id)) trial.new_hazard = name_of(hazard.id);
      }
    }
  }
  return trial;
}

bool MutantTrials::usual_check_fails(const PluginChoice& plugin, std::uint64_t key,
                                     const std::set<const Configuration*>& kernels) const {
  MutantSubject subject(installation_, plugin, key);
  subject.most_cpu_seconds = kSecondsOfUsualCheck;
  try {
    return std::ranges::any_of(kernels, [&](const Configuration* kernel) {
      return gemmgate::usual_check_fails(subject, *kernel);
    });
  } catch (const Error&) {
    throw_if_interrupted();
    return true;
  }
}

}  // namespace gemmgate
