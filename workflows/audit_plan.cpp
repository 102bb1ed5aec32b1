#include "workflows/audit_plan.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace gemmgate {
namespace {

// Generated vectors are made again from their ids.
std::vector<VectorRequest> requests_of(const Run& record) {
  std::vector<VectorRequest> requests;
  for (const VectorRecord& vector : record.vectors) {
    const std::optional<VectorRequest> request = request_with_id(vector.id);
    if (!request)
      fail("the vector {} of the earlier run cannot be made again; name its file with --vectors",
           vector.id);
    requests.push_back(*request);
  }
  return requests;
}

class AuditPlanner {
 public:
  AuditPlanner(const Selection& selection, const Run* record)
      : selection_(selection), record_(record) {
    if (!selection.vector_file.empty()) {
      plan.source = vectors_in(selection.vector_file);
    } else if (record != nullptr) {
      requests_ = requests_of(*record);
      plan.source = vectors_from(requests_);
    }
  }

  // A configuration gets vectors of its own, unless a file or a record of one has some for it.
  void add_side(const AuditSide& side, const AuditSide& other,
                const std::vector<Configuration>& kernels, AuditPlan::Cases& cases) {
    if (side.subject() == nullptr) return;
    std::vector<Configuration> on_given;
    std::vector<Configuration> on_own;
    for (const Configuration& kernel : kernels) {
      const Configuration* recorded = other.info().find(kernel.name);
      const bool has_given =
          record_ != nullptr && (!record_->vector_file.empty() || !record_->shapes.empty()) &&
          other.has_run(kernel.name) && recorded->takes_formats(kernel.problem({}));
      (has_given || !selection_.vector_file.empty() ? on_given : on_own).push_back(kernel);
    }
    add(plan_gate_on(side.subject(), on_given, plan.source, selection_.m), cases);
    if (on_own.empty()) return;
    // The globs are applied at the end, to the vectors of both sides. Those that are ids add
    // theirs.
    Selection own = selection_;
    own.vector_globs = {"*"};
    std::ranges::copy_if(selection_.vector_globs, std::back_inserter(own.vector_globs),
                         [](const std::string& id) { return request_with_id(id).has_value(); });
    const GatePlan planned = plan_gate(side.subject(), on_own, own);
    for (const VectorInfo& vector : planned.source.vectors)
      requests_.push_back(request_with_id(vector.id).value());
    add(planned, cases);
  }

  void finish() {
    if (selection_.vector_file.empty()) plan.source = vectors_from(requests_);
    plan.source.select(selection_.vector_globs);
  }

  AuditPlan plan;

 private:
  void add(const GatePlan& planned, AuditPlan::Cases& cases) {
    const bool is_new_side = &cases == &plan.new_cases;
    if (is_new_side) plan.new_surveys.merge(planned.surveys());
    for (std::size_t i = 0; i < planned.kernels.size(); ++i) {
      const std::string& name = planned.kernels[i].name;
      for (const auto& [vector, on_vector] : planned.kernel_plans[i].cases) {
        for (Case each : on_vector) {
          each.kernel = nullptr;
          // A skip of the new side is kept, so that an idle configuration shows.
          if (each.skip_reason.empty() || is_new_side) cases[{vector, name}][each.m] = each;
        }
      }
    }
  }

  const Selection& selection_;
  const Run* record_;
  std::vector<VectorRequest> requests_;
};

}  // namespace

AuditPlan plan_audit(const AuditSide& before, const std::vector<Configuration>& old_kernels,
                     const AuditSide& after, const std::vector<Configuration>& new_kernels,
                     const Selection& selection) {
  AuditPlanner planner(selection, before.record() != nullptr ? before.record() : after.record());
  planner.add_side(before, after, old_kernels, planner.plan.old_cases);
  planner.add_side(after, before, new_kernels, planner.plan.new_cases);
  planner.finish();
  return std::move(planner.plan);
}

}  // namespace gemmgate
