#include "workflows/planning.hpp"

#include <algorithm>
#include <atomic>
#include <future>
#include <mutex>
#include <set>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "workflows/derive.hpp"
#include "workflows/patterns_for.hpp"
#include "workflows/steering.hpp"

namespace gemmgate {
namespace {

// Each is a process, and on a GPU a context.
constexpr int kMostPlanners = 8;
// A costly vector that was made for one M is left out when others are chosen.
constexpr double kMostProductsAtChosenM = 1e9;

void require_shapes_taken(const Selection& selection, const std::vector<Configuration>& kernels) {
  for (const Shape shape : selection.shapes) {
    const auto takes_it = [&](const Configuration& kernel) { return kernel.accepts(shape); };
    if (std::ranges::none_of(kernels, takes_it)) {
      fail("no selected configuration takes the shape {}: for {}, {}", to_string(shape),
           kernels[0].name, kernels[0].objection(shape));
    }
  }
}

// The default patterns, and those of the configuration's promises, at each chosen shape. One that
// it does not take gets vectors only if others do, and is then reported as skipped.
std::vector<VectorRequest> requests_at(const Selection& selection, const Configuration& kernel,
                                       const std::vector<Configuration>& kernels) {
  std::vector<VectorRequest> requests;
  for (const Shape shape : selection.shapes) {
    const auto takes_it = [&](const Configuration& each) {
      return each.takes_formats(kernel.problem(shape)) &&
             each.accepts({each.m.at_most(shape.m), shape.n, shape.k});
    };
    if (std::ranges::none_of(kernels, takes_it)) continue;
    const auto patterns = takes_it(kernel)
                              ? patterns_at_chosen_shape(kernel, selection.demands.strict)
                              : std::vector<const Pattern*>{};
    add_requests_at(kernel.problem(shape), patterns, selection.seed, requests);
  }
  return complete_requests(requests);
}

std::vector<VectorRequest> own_requests(const Configuration& kernel, std::vector<Target> targets,
                                        const Selection& selection) {
  if (!selection.m.empty()) {
    const std::int64_t largest_m = std::min(std::ranges::max(selection.m), kLargestExtent);
    for (Target& target : targets) {
      target.shape.m = target.at_every_edge_of_m ? std::max(target.shape.m, largest_m) : largest_m;
      target.at_every_edge_of_m |= target.shape.products() <= kMostProductsAtChosenM;
    }
    std::erase_if(targets, [](const Target& target) { return !target.at_every_edge_of_m; });
  }
  return derive_requests(kernel, targets, selection.seed);
}

using ChooseForKernel =
    std::function<std::vector<VectorInfo>(const Configuration&, const FindTargets&)>;

// Several at once, so `choose` is called from several threads.
void plan_configurations(Subject* subject, const ChooseForKernel& choose,
                         const std::vector<std::int64_t>& chosen_m, GatePlan& plan) {
  plan.kernel_plans.resize(plan.kernels.size());
  std::atomic<std::size_t> next = 0;
  const auto plan_some = [&] {
    for (std::size_t index = next++; index < plan.kernels.size(); index = next++) {
      const Configuration& kernel = plan.kernels[index];
      plan.kernel_plans[index] = plan_configuration(
          subject, kernel, [&](const FindTargets& targets) { return choose(kernel, targets); },
          chosen_m);
    }
  };
  std::vector<std::future<void>> others;
  while (std::ssize(others) + 1 <
         std::min<std::int64_t>({thread_count(), kMostPlanners, std::ssize(plan.kernels)}))
    others.push_back(std::async(std::launch::async, plan_some));
  plan_some();
  for (std::future<void>& other : others) other.get();
}

GatePlan plan_on_own_vectors(Subject* subject, std::vector<Configuration> kernels,
                             const Selection& selection) {
  // An id says all that it takes to make its vector, so a failure's command needs no file.
  std::vector<VectorRequest> named;
  for (const std::string& id : selection.vector_globs) {
    if (const std::optional<VectorRequest> request = request_with_id(id)) named.push_back(*request);
  }
  require_shapes_taken(selection, kernels);
  GatePlan plan;
  plan.kernels = std::move(kernels);
  std::vector<VectorRequest> all = named;
  const BranchGoals goals = subject != nullptr ? goals_in(subject->probed_code()) : BranchGoals{};
  std::map<std::string, std::vector<Shape>> steered_to;
  std::mutex mutex;
  const auto choose = [&](const Configuration& kernel, const FindTargets& targets) {
    std::vector<VectorRequest> requests;
    std::vector<Shape> found;
    if (selection.shapes.empty()) {
      std::vector<Target> all_targets = targets();
      if (!goals.empty()) found = steer_to_branches(*subject, kernel, goals, all_targets);
      for (const Shape shape : found) all_targets.push_back({shape, Target::Purpose::kBranch});
      requests = own_requests(kernel, all_targets, selection);
    } else {
      requests = requests_at(selection, kernel, plan.kernels);
    }
    requests.insert(requests.end(), named.begin(), named.end());
    const std::lock_guard lock(mutex);
    steered_to[kernel.name] = found;
    all.insert(all.end(), requests.begin(), requests.end());
    return vectors_from(requests).vectors;
  };
  plan_configurations(subject, choose, selection.m, plan);
  for (std::size_t i = 0; i < plan.kernels.size(); ++i)
    plan.kernel_plans[i].survey.steered_to = steered_to[plan.kernels[i].name];
  plan.source = vectors_from(all);
  return plan;
}

}  // namespace

std::vector<Configuration> select_configurations(const SubjectInfo& subject,
                                                 const std::vector<std::string>& filters) {
  if (filters.empty()) return subject.configurations;
  std::set<const Configuration*> selected;  // by address, which is the subject's own order
  for (const std::string& filter : filters) {
    const std::vector<const Configuration*> matches = subject.matching(filter);
    if (matches.empty()) {
      fail("no configuration of {} matches --filter {}; `gemmgate list` shows them", subject.path,
           filter);
    }
    selected.insert(matches.begin(), matches.end());
  }
  std::vector<Configuration> kernels;
  kernels.reserve(selected.size());
  for (const Configuration* kernel : selected) kernels.push_back(*kernel);
  return kernels;
}

std::vector<VectorPlan> GatePlan::by_vector() const {
  std::vector<VectorPlan> plans;
  plans.reserve(source.vectors.size());
  for (const VectorInfo& vector : source.vectors) {
    std::vector<Case>& cases = plans.emplace_back(VectorPlan{&vector}).cases;
    for (const KernelPlan& plan : kernel_plans) {
      if (const auto own = plan.cases.find(vector.id); own != plan.cases.end())
        cases.insert(cases.end(), own->second.begin(), own->second.end());
    }
  }
  return plans;
}

std::map<std::string, Survey> GatePlan::surveys() const {
  std::map<std::string, Survey> all;
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    const Survey& survey = kernel_plans[i].survey;
    if (!survey.paths.empty() || !survey.obstacle.empty()) all[kernels[i].name] = survey;
  }
  return all;
}

GatePlan plan_gate_on(Subject* subject, std::vector<Configuration> kernels, VectorSource source,
                      const std::vector<std::int64_t>& chosen_m) {
  GatePlan plan;
  plan.kernels = std::move(kernels);
  plan.source = std::move(source);
  plan_configurations(
      subject, [&](const Configuration&, const FindTargets&) { return plan.source.vectors; },
      chosen_m, plan);
  return plan;
}

// The globs choose among the planned vectors, so that they do not change the cases on any of them.
GatePlan plan_gate(Subject* subject, std::vector<Configuration> kernels,
                   const Selection& selection) {
  if (!selection.vector_file.empty() && !selection.shapes.empty())
    fail("a vector file has its own shapes: leave out the file, or --shape");
  GatePlan plan = selection.vector_file.empty()
                      ? plan_on_own_vectors(subject, std::move(kernels), selection)
                      : plan_gate_on(subject, std::move(kernels), vectors_in(selection.vector_file),
                                     selection.m);
  plan.source.select(selection.vector_globs);
  return plan;
}

}  // namespace gemmgate
