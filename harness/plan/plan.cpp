#include "harness/plan/plan.hpp"

#include <algorithm>
#include <memory>
#include <optional>
#include <set>

#include "base/text.hpp"
#include "harness/paths/surveyor.hpp"
#include "harness/plan/rows.hpp"

namespace gemmgate {
namespace {

Shape at_rows(const VectorInfo& vector, std::int64_t m) {
  return {m, vector.problem.shape.n, vector.problem.shape.k};
}

bool takes(const Configuration& kernel, const VectorInfo& vector) {
  return reason_to_skip(kernel, vector, kernel.m.at_most(vector.rows())).empty();
}

// For a vector with one case, only the path of that case counts.
void find_row_ranges(const Configuration& kernel, const AskLauncher& ask,
                     std::vector<VectorRows>& vectors) {
  PathQuestion question;
  for (const VectorRows& rows : vectors) {
    const Shape top = rows.shape_at(kernel.m.at_most(rows.vector->rows()));
    (rows.vector->repeat_to > 0 ? question.shapes : question.columns).push_back(top);
  }
  const PathAnswer answer = ask(question);
  std::size_t column = 0;
  std::size_t shape = 0;
  for (VectorRows& rows : vectors) {
    if (rows.vector->repeat_to == 0) {
      rows.ranges = answer.ranges[column++];
    } else {
      const std::int64_t m = question.shapes[shape].m;
      rows.ranges = {{answer.paths[shape++], m, m}};
    }
  }
}

void add_derived_cases(const Configuration& kernel, const AskLauncher& ask,
                       const std::vector<VectorInfo>& vectors, KernelPlan& plan) {
  std::vector<VectorRows> taken;
  for (const VectorInfo& vector : vectors) {
    if (takes(kernel, vector)) {
      taken.push_back({&vector});
    } else {
      plan.cases[vector.id] = {
          {&kernel, vector.rows(), Depth::kOnce, reason_to_skip(kernel, vector, vector.rows())}};
    }
  }
  find_row_ranges(kernel, ask, taken);
  choose_rows(kernel, taken);
  for (const VectorRows& rows : taken) {
    std::vector<std::int64_t> rising;
    rising.reserve(rows.depths.size());
    for (const auto& [m, depth] : rows.depths) rising.push_back(m);
    for (const std::int64_t m : running_order(rising, rows.vector->problem.shape))
      plan.cases[rows.vector->id].push_back({&kernel, m, rows.depths.at(m)});
  }
}

void add_chosen_cases(const Configuration& kernel, const std::vector<std::int64_t>& chosen_m,
                      const std::vector<VectorInfo>& vectors, KernelPlan& plan) {
  const std::set<std::int64_t> rising(chosen_m.begin(), chosen_m.end());
  for (const VectorInfo& vector : vectors) {
    for (const std::int64_t m :
         running_order({rising.begin(), rising.end()}, vector.problem.shape)) {
      const bool is_huge =
          m > vector.problem.shape.m && m * vector.problem.shape.n > kMostElements / 64;
      plan.cases[vector.id].push_back({&kernel, m, is_huge ? Depth::kOnce : Depth::kExhaustive,
                                       reason_to_skip(kernel, vector, m)});
    }
  }
}

void name_paths(const Configuration& kernel, const AskLauncher& ask,
                const std::vector<VectorInfo>& vectors, KernelPlan& plan) {
  PathQuestion question;
  std::vector<Case*> cases;
  const Experts searched = kernel.problem({}).experts;
  for (const VectorInfo& vector : vectors) {
    // With other counts than the dry runs had, the launcher may take another path.
    const Experts& own = vector.problem.experts;
    if (own.count != searched.count || own.top_k != searched.top_k) continue;
    for (Case& each : plan.cases[vector.id]) {
      if (!each.skip_reason.empty()) continue;
      question.shapes.push_back(at_rows(vector, each.m));
      cases.push_back(&each);
    }
  }
  PathAnswer answer = ask(question);
  for (std::size_t i = 0; i < cases.size(); ++i) cases[i]->path = answer.paths[i];
  plan.survey = std::move(answer.survey);
}

AskLauncher ask_declarations(const Configuration& kernel) {
  const auto surveyor = std::make_shared<std::optional<Surveyor>>();
  return [&kernel, surveyor](const PathQuestion& question) {
    if (!*surveyor)
      surveyor->emplace(kernel, declared_dry_runs(kernel), /*on_gpu=*/false,
                        /*only_affordable=*/false);
    return (*surveyor)->answer(question);
  };
}

}  // namespace

std::string reason_to_skip(const Configuration& kernel, const VectorInfo& vector, std::int64_t m) {
  if (!kernel.takes_formats(vector.problem)) return "it takes other formats";
  if (std::string reason = kernel.objection(vector.problem.experts); !reason.empty()) return reason;
  if (!kernel.accepts(at_rows(vector, m))) return kernel.objection(at_rows(vector, m));
  if (m > vector.rows()) return strfmt("the vector has only {}", counted(vector.rows(), "row"));
  // Such a kernel may saturate on purpose. `extremes` is for those that must not.
  if (vector.traits().needs_range_of_bf16 && !has_range_of_bf16(find_output_type(kernel.output)))
    return strfmt("`{}` is not for {} outputs", vector.pattern, kernel.output);
  return "";
}

KernelPlan plan_configuration(Subject* subject, const Configuration& kernel,
                              const ChooseVectors& choose,
                              const std::vector<std::int64_t>& chosen_m) {
  const CostModel cost(kernel, subject != nullptr && subject->info().on_gpu());
  CannotDryRun obstacle;
  const auto plan_with = [&](const AskLauncher& ask, bool has_paths) {
    std::vector<VectorInfo> vectors = choose([&] {
      std::vector<Target> targets = ask({}).targets;
      // What stopped the dry runs may be a fault, which a real launch will show.
      if (kernel.accepts(obstacle.shape) && cost.can_afford(obstacle.shape))
        targets.push_back({obstacle.shape});
      return targets;
    });
    std::erase_if(vectors,
                  [&](const VectorInfo& vector) { return !kernel.takes_formats(vector.problem); });
    KernelPlan plan;
    chosen_m.empty() ? add_derived_cases(kernel, ask, vectors, plan)
                     : add_chosen_cases(kernel, chosen_m, vectors, plan);
    if (has_paths) name_paths(kernel, ask, vectors, plan);
    if (!obstacle.reason.empty())
      plan.survey.obstacle =
          obstacle.reason + (obstacle.shape.m > 0 ? ", at " + to_string(obstacle.shape) : "");
    return plan;
  };
  // A launcher that gives up at a huge shape still has its paths among the others.
  for (const bool only_affordable : {false, true}) {
    try {
      const AskLauncher ask =
          subject != nullptr ? subject->dry_runs(kernel, only_affordable) : nullptr;
      if (ask) return plan_with(ask, true);
    } catch (const CannotDryRun& stopped) {
      obstacle = stopped;
    }
    if (!obstacle.out_of_memory && (obstacle.shape.m == 0 || cost.can_afford(obstacle.shape)))
      break;
  }
  return plan_with(ask_declarations(kernel), false);
}

}  // namespace gemmgate
