#include "harness/diagnosis/budget.hpp"

#include <algorithm>

namespace gemmgate {
namespace {

// Costs are in products, as the emulator multiplies them.
constexpr double kCostOfLaunch = 0x1p19;    // beside its products
constexpr double kCostOfProcess = 0x1p23;   // to start one
constexpr double kCostOfInquiry = 0x1p24;   // to try the hypotheses
constexpr double kOpeningBalance = 0x1p30;  // for a kernel that fails only here and there
constexpr double kUsualLaunches = 20;
// A case that passes has about two launches, and one that fails has one.
constexpr double kLaunchesEarned = 2;

constexpr int kMostFreeDiagnoses = 3;  // for each path
constexpr std::int64_t kEnoughWrong = 128;

double cost_of_launch(const CaseContext& context) {
  const Shape shape = context.judge.vector().operands.shape;
  return kCostOfLaunch + std::max<double>(context.m, 16) * shape.n * shape.k;
}

// How much a failure can tell, up to 1. One row or one column cannot tell a gain from a scale, and
// one group of k cannot tell a wrong stride of the scales from a wrong block.
double merit_of(const CaseContext& context, std::int64_t wrong) {
  const auto share = [](std::int64_t count, std::int64_t enough) {
    return std::clamp<double>(count, 1, enough) / enough;
  };
  const Vector& vector = context.judge.vector();
  return share(wrong, kEnoughWrong) * std::sqrt(share(context.m, 4)) *
         std::sqrt(share(vector.operands.shape.n, 16)) *
         (context.kernel.has_one_group(vector.operands.shape.k) ? 0.25 : 1) *
         (context.judge.demands_exact(context.claim) ? 1 : 0.5) *
         (vector.info.traits().products_cancel ? 0.5 : 1);
}

}  // namespace

bool Budget::admits(const CaseContext& context, int path, std::int64_t wrong) {
  const bool is_first = paths_.empty();
  const double launch = cost_of_launch(context);
  const double cost = kCostOfInquiry + kUsualLaunches * launch;
  const double merit = merit_of(context, wrong);
  earned_ += kLaunchesEarned * launch;
  const double balance = kOpeningBalance + earned_ - spent_;
  PathRecord& record = paths_[path];
  double& best_on_pattern = best_on_pattern_[{path, context.judge.vector().info.pattern}];

  // Each is tried only on a failure that can tell much more than those before it.
  const auto improves_on = [&](double best) {
    return merit > 2 * best || (merit == 1 && best < 1);
  };
  // A path without a cause gets a few for free, but a large case only while no cause is known.
  const bool path_needs_it = !record.has_cause && record.free_diagnoses < kMostFreeDiagnoses &&
                             improves_on(record.best_merit) &&
                             (cost <= kOpeningBalance / 4 || (!has_cause_ && merit >= 0.25));
  // Each pattern shows other faults. No case takes so much that the small ones to come get nothing.
  const bool pattern_needs_it = improves_on(best_on_pattern) && cost <= balance / 4;
  // Another vector may show a second fault, or a first one more plainly. It leaves a reserve.
  const bool vector_needs_it = improves_on(best_on_vector_) && merit >= record.best_merit / 4 &&
                               cost <= balance - kOpeningBalance * (record.has_cause ? 0.875 : 0.5);
  if (!is_first && !path_needs_it && !pattern_needs_it && !vector_needs_it) return false;
  for (double* best : {&record.best_merit, &best_on_pattern, &best_on_vector_})
    *best = std::max(*best, merit);
  is_free_ = !pattern_needs_it && !vector_needs_it;
  record.free_diagnoses += is_free_ ? 1 : 0;
  return true;
}

void Budget::charge(const Lab& lab, int path, bool named) {
  if (!is_free_) {
    spent_ += kCostOfInquiry + lab.launches() * cost_of_launch(lab.context()) +
              lab.new_processes() * kCostOfProcess;
  }
  paths_[path].has_cause = paths_[path].has_cause || named;
  has_cause_ = has_cause_ || named;
}

}  // namespace gemmgate
