#include "python/core/campaign.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "workflows/derive.hpp"
#include "workflows/patterns_for.hpp"

namespace gemmgate::python {
namespace {

using Patterns = std::vector<const Pattern*>;

// The vectors of a plain gate, and a pattern that it lacks on the shape of its `normal` vector.
std::vector<VectorRequest> fitted_requests(const Selection& selection, const Configuration& kernel,
                                           const Patterns& patterns) {
  const GatePlan plan = plan_gate(nullptr, {kernel}, selection);
  std::vector<VectorRequest> requests;
  for (const VectorInfo& vector : plan.source.vectors) {
    VectorRequest request = request_with_id(vector.id).value();
    requests.push_back(request);
    if (request.pattern != &kNormal) continue;
    for (const Pattern* pattern : patterns) {
      request.pattern = pattern;
      requests.push_back(request);
    }
  }
  return requests;
}

std::vector<VectorRequest> requests_at(const VectorChoice& choice, const Configuration& kernel,
                                       const Patterns& patterns) {
  std::vector<VectorRequest> requests;
  for (const std::string& text : choice.shapes) {
    const Problem problem = kernel.problem(parse_shape(text));
    // A shape that was asked for by name must not go untested beside others that pass.
    const std::string objection = kernel.objection(problem.shape);
    if (!objection.empty()) fail("shape {} does not fit the declarations: {}", text, objection);
    add_requests_at(problem,
                    patterns.empty() ? patterns_at_chosen_shape(kernel, choice.strict) : patterns,
                    choice.seed, requests);
  }
  return requests;
}

VectorSource choose_vectors(const VectorChoice& choice, const Selection& selection,
                            const Configuration& kernel) {
  Patterns patterns(choice.patterns.size());
  std::ranges::transform(choice.patterns, patterns.begin(),
                         [](const std::string& name) { return &find_pattern(name); });
  VectorSource source;
  if (!choice.file.empty()) {
    if (!choice.shapes.empty() || choice.seed != 0)
      fail("a vector file has its own shapes and seeds: leave out `shapes` and `seed`");
    source = vectors_in(choice.file);
  } else {
    std::vector<VectorRequest> requests = choice.shapes.empty()
                                              ? fitted_requests(selection, kernel, patterns)
                                              : requests_at(choice, kernel, patterns);
    // An id says all that it takes to make its vector, whatever the other choices give.
    for (const std::string& id : choice.globs) {
      if (const std::optional<VectorRequest> request = request_with_id(id))
        requests.push_back(*request);
    }
    source = vectors_from(complete_requests(requests));
  }
  source.select(choice.globs);
  if (patterns.empty()) return source;
  std::erase_if(source.vectors, [&](const VectorInfo& vector) {
    return std::ranges::find(patterns, vector.pattern, &Pattern::name) == patterns.end();
  });
  if (source.vectors.empty()) fail("no vector has the pattern {}", join(choice.patterns, " or "));
  return source;
}

}  // namespace

Campaign::Campaign(Configuration kernel, const VectorChoice& choice) : kernel_(std::move(kernel)) {
  complete(kernel_);
  for (const std::int64_t m : choice.m) {
    if (m < 1 || m > kMostRepeatedElements) fail("m = {} is not a possible number of rows", m);
  }
  options_.selection = {.m = choice.m,
                        .seed = choice.seed,
                        .demands = {.exact_bits = choice.exact_bits, .strict = choice.strict}};
  options_.fail_fast = choice.fail_fast;
  options_.show_progress = false;
  source_ = choose_vectors(choice, options_.selection, kernel_);
}

std::vector<CaseKey> Campaign::cases() const {
  const GatePlan whole = plan_gate_on(nullptr, {kernel_}, source_, options_.selection.m);
  std::vector<CaseKey> keys;
  std::string reason = "no vector has " + kernel_.problem({}).describe_formats();
  for (const VectorPlan& plan : whole.by_vector()) {
    const std::ptrdiff_t first = std::ssize(keys);
    for (const Case& each : plan.cases) {
      if (each.skip_reason.empty()) {
        keys.emplace_back(plan.vector->id, each.m);
      } else {
        reason = each.skip_reason;
      }
    }
    std::sort(keys.begin() + first, keys.end(), std::greater<>());  // as results list them
  }
  if (keys.empty()) fail("there is no case to run: {}", reason);
  return keys;
}

Run Campaign::run(Subject& subject, const std::optional<CaseKey>& only) {
  GateOptions options = options_;
  if (only) {
    const auto vector = std::ranges::find(source_.vectors, only->first, &VectorInfo::id);
    if (vector == source_.vectors.end()) fail("there is no vector {}", only->first);
    if (latest_.vectors.empty() || latest_.vectors[0].id != vector->id)
      latest_ = single_vector(source_.load(*vector));
    latest_.file = source_.file;
    options.selection.m = {only->second};
  }
  Run run = run_gate(subject,
                     plan_gate_on(nullptr, subject.info().configurations, only ? latest_ : source_,
                                  options.selection.m),
                     options);
  // A case on an `order` vector, or one with a hazard in place of its values, must not fail a test
  // suite whose other cases do test values.
  const auto needs_other_evidence = [](const CaseResult& result) {
    return result.verdict == Verdict::kPass && !result.tests_values();
  };
  if (only && std::ranges::any_of(run.results, needs_other_evidence))
    run.values_tested_elsewhere = any_case_tests_values(subject);
  return run;
}

// The case is run, because the function may decline it.
bool Campaign::any_case_tests_values(Subject& subject) const {
  Replay replay(subject, options_.selection.demands);
  const GatePlan whole =
      plan_gate_on(nullptr, subject.info().configurations, source_, options_.selection.m);
  for (const VectorPlan& plan : whole.by_vector()) {
    if (std::ranges::none_of(plan.cases, &std::string::empty, &Case::skip_reason)) continue;
    const Vector vector = source_.load(*plan.vector);
    const Judge judge(vector);
    replay.use(judge);
    for (Case each : plan.cases) {
      each.depth = Depth::kOnce;
      if (replay.run(each).result.tests_values()) return true;
    }
  }
  return false;
}

}  // namespace gemmgate::python
