#include "workflows/shrink.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "reports/summary.hpp"
#include "vectors/routing.hpp"

namespace gemmgate {
namespace {

constexpr auto kTimeLimit = std::chrono::minutes(3);

class Shrinker {
 public:
  Shrinker(Subject& subject, const Configuration& kernel, Vector vector, CaseResult failure,
           Demands demands)
      : subject_(subject),
        kernel_(kernel),
        vector_(std::move(vector)),
        failure_(std::move(failure)),
        demands_(demands) {}

  /// Shrinks the experts and each of M, N and K in turn, until none gets smaller.
  void run() {
    shrink_repeats();
    for (bool smaller = true; smaller;) {
      smaller = shrink_experts();
      smaller = shrink(&Shape::m, kernel_.m, vector_.operands.block_multiples().m) || smaller;
      smaller = shrink(&Shape::n, kernel_.n, vector_.operands.block_multiples().n) || smaller;
      smaller = shrink(&Shape::k, kernel_.k, vector_.operands.block_multiples().k) || smaller;
    }
  }

  const Vector& vector() const { return vector_; }
  std::int64_t failing_m() const { return failure_.m; }
  int trials() const { return trials_; }

 private:
  // Small sizes, tile edges, and sizes that leave the same remainder as the present one.
  static std::set<std::int64_t> candidates(const Extent& extent, std::int64_t size) {
    std::set<std::int64_t> sizes;
    for (std::int64_t power = 1; power < size; power *= 2) {
      for (const std::int64_t near : {power, power + 1, power + size % power, size - power})
        sizes.insert(extent.at_least(near));
    }
    for (const std::int64_t edge : edge_sizes(extent)) sizes.insert(edge);
    std::erase_if(sizes, [&](std::int64_t other) { return other < 1 || other >= size; });
    return sizes;
  }

  void shrink_repeats() {
    VectorInfo info = vector_.info;
    for (const std::int64_t rows : candidates(kernel_.m, info.repeat_to)) {
      if (std::chrono::steady_clock::now() > deadline_) return;
      info.repeat_to = rows > info.problem.shape.m ? rows : 0;
      if (adopt_if_failing(vector_of(info, vector_.operands))) return;
    }
  }

  bool shrink_experts() {
    const Experts whole = vector_.operands.experts;
    if (!whole.any()) return false;
    const auto adopt = [&](std::int64_t first, std::int64_t count, std::int64_t top_k) {
      if (std::chrono::steady_clock::now() > deadline_) return false;
      Operands part = keep_experts(vector_.operands, first, count, top_k);
      VectorInfo info = vector_.info;
      info.problem = part;
      return part.shape.m > 0 && adopt_if_failing(vector_of(info, std::move(part)));
    };
    for (const std::int64_t top_k : candidates(kernel_.top_k, whole.top_k)) {
      if (adopt(0, whole.count, top_k)) return true;
    }
    for (const std::int64_t count : candidates(kernel_.experts, whole.count)) {
      const std::int64_t last = whole.count - count;
      for (const std::int64_t first : std::set<std::int64_t>{0, last / 2, last}) {
        if (count >= whole.top_k && adopt(first, count, whole.top_k)) return true;
      }
    }
    return false;
  }

  bool shrink(std::int64_t Shape::* axis, const Extent& extent, std::int64_t step) {
    const Shape whole = vector_.operands.shape;
    for (const std::int64_t size : candidates(extent, whole.*axis)) {
      // A fault that depends on the data may lie at either end.
      for (const std::int64_t first :
           std::set<std::int64_t>{0, (whole.*axis - size) / step * step}) {
        if (std::chrono::steady_clock::now() > deadline_) return false;
        Shape origin;
        Shape part = whole;
        origin.*axis = first;
        part.*axis = size;
        if (adopt_if_failing(origin, part)) return true;
      }
    }
    return false;
  }

  // Part of an exact vector is exact: its sums have fewer of the same terms.
  bool adopt_if_failing(Shape origin, Shape part) {
    VectorInfo info = vector_.info;
    info.problem.shape = part;
    if (info.repeat_to > 0 && part.m < vector_.operands.shape.m)
      return false;  // fewer rows would repeat more often
    const auto cut = info.problem.experts.any() ? slice_experts : slice;
    return adopt_if_failing(vector_of(info, cut(vector_.operands, origin, part)));
  }

  bool adopt_if_failing(Vector candidate) {
    const std::int64_t m = kernel_.m.at_most(std::min(failure_.m, candidate.info.rows()));
    if (!reason_to_skip(kernel_, candidate.info, m).empty()) return false;
    const Judge judge(candidate);
    Replay replay(subject_, demands_);
    replay.use(judge);
    ++trials_;
    const CaseResult result = replay.run({&kernel_, m}).result;
    // It must keep its diagnosis, or else the check that caught it.
    const Failure& wanted = failure_.failure;
    const bool same = !wanted.cause.is_named() ? result.failure.check == wanted.check
                                               : result.failure.cause.id == wanted.cause.id;
    if (result.verdict != Verdict::kFail || !same) return false;
    vector_ = std::move(candidate);
    failure_ = result;
    return true;
  }

  Subject& subject_;
  const Configuration& kernel_;
  Vector vector_;
  CaseResult failure_;
  Demands demands_;
  int trials_ = 0;
  std::chrono::steady_clock::time_point deadline_ = std::chrono::steady_clock::now() + kTimeLimit;
};

}  // namespace

Shrunk run_shrink(Subject& subject, const GateOptions& options, const Path& output) {
  VectorWriter writer(output);
  const GatePlan plan =
      plan_gate(&subject, select_configurations(subject.info(), options.selection.filters),
                options.selection);
  const VectorSource& source = plan.source;
  const Run gated = run_gate(subject, plan, options);
  const Summary summary = summarize(gated);
  const auto failing = std::ranges::find_if(
      summary.kernels, [](const KernelSummary& entry) { return !entry.failures.empty(); });
  if (!gated.stopped.empty()) throw Error(summary.verdict.problem);
  if (failing == summary.kernels.end())
    fail("there is nothing to shrink: {}",
         summary.verdict.problem.empty() ? summary.verdict.tally.text() : summary.verdict.problem);

  const CaseResult& failure = *failing->most_telling;
  const VectorInfo& info = *std::ranges::find(source.vectors, failure.vector, &VectorInfo::id);
  Shrinker shrinker(subject, *failing->kernel, source.load(info), failure,
                    options.selection.demands);
  shrinker.run();
  Vector small = shrinker.vector();
  small.info.id =
      strfmt("{}-shrunk-{}", small.operands.weights->name, to_string(small.operands.shape));
  small.info.purpose = strfmt("a part of {} on which {} fails", failure.vector, failure.kernel);
  writer.add(small);
  writer.commit();

  GateOptions again{
      {.vector_file = output, .m = {shrinker.failing_m()}, .demands = options.selection.demands}};
  again.subject_arguments = options.subject_arguments;
  return {summary.shape_of(failure), shrinker.trials(),
          run_gate(subject, plan_gate(&subject, {*failing->kernel}, again.selection), again)};
}

}  // namespace gemmgate
