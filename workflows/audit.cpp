#include "workflows/audit.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "harness/plan/rows.hpp"
#include "reports/progress.hpp"
#include "workflows/audit_compare.hpp"
#include "workflows/audit_libraries.hpp"
#include "workflows/audit_plan.hpp"
#include "workflows/run_recorder.hpp"
#include "workflows/timing.hpp"
#include "workflows/vector_feed.hpp"

namespace gemmgate {
namespace {

struct Match {
  const Configuration* before = nullptr;
  const Configuration* after = nullptr;
  Comparison comparison{before, after};
  std::vector<AuditTiming> timings;
};

std::vector<Match> match_configurations(const AuditSide& before, const AuditSide& after,
                                        const AuditOptions& options) {
  if (!options.pair.empty()) {
    if (!options.gate.selection.filters.empty())
      fail("--pair names its configurations, so it takes no --filter");
    for (const std::string& name : options.pair) {
      if (before.info().find(name) == nullptr)
        fail("{} has no configuration {}; `gemmgate list` shows them", options.before.string(),
             name);
    }
    if (options.pair[0] == options.pair[1])
      fail("--pair names {} twice, and a configuration always equals itself", options.pair[0]);
    return {{before.info().find(options.pair[0]), after.info().find(options.pair[1])}};
  }
  SubjectInfo both = after.info();
  for (const Configuration& kernel : before.info().configurations) {
    if (both.find(kernel.name) == nullptr) both.configurations.push_back(kernel);
  }
  std::vector<Match> matches;
  for (const Configuration& kernel : select_configurations(both, options.gate.selection.filters)) {
    matches.push_back({before.info().find(kernel.name), after.info().find(kernel.name)});
  }
  return matches;
}

class Audit {
 public:
  Audit(const Installation& installation, const AuditOptions& options)
      : options_(options),
        before_(installation, options.before, options),
        after_(installation, options.pair.empty() ? options.after : options.before, options),
        matches_(match_configurations(before_, after_, options)) {}

  Run run() {
    if (options_.time && (before_.subject() == nullptr || after_.subject() == nullptr))
      fail("--time needs a plug-in on both sides: times from different runs cannot be compared");
    check_sides();
    std::vector<Configuration> old_kernels;
    std::vector<Configuration> new_kernels;
    for (const Match& match : matches_) {
      if (match.after == nullptr) continue;
      new_kernels.push_back(*match.after);
      if (match.before != nullptr) old_kernels.push_back(*match.before);
    }
    const bool both_recorded = before_.record() != nullptr && after_.record() != nullptr;
    if (both_recorded && !options_.gate.selection.vector_file.empty())
      fail("--vectors has no use when both sides are earlier results");
    if (!both_recorded)
      plan_ = plan_audit(before_, old_kernels, after_, new_kernels, options_.gate.selection);

    GateOptions gate = options_.gate;
    if (const Run* record = after_.record()) {  // its verdicts are this run's, so its demands are
      Demands& demands = gate.selection.demands;
      demands.exact_bits = std::min(demands.exact_bits, record->exact_bits);
      demands.tolerance = std::max(demands.tolerance, record->tolerance);
    } else {
      PluginChoice choice = options_.how;
      choice.path = after_.info().path;
      gate.subject_arguments = choice.arguments();
    }
    RunRecorder recorder("audit", after_.info(), new_kernels, plan_.source, gate);
    recorder.run().surveys =
        after_.record() != nullptr ? after_.record()->surveys : plan_.new_surveys;
    Run run = recorder.finish([&] {
      both_recorded ? compare_records(recorder) : compare_runs(recorder);
      if (!options_.time) return;
      for (Match& match : matches_) time_match(match, recorder);
    });
    run.planned = run.results.size();
    run.audit = {before_.info()};
    run.audit->before.configurations.clear();
    for (const Match& match : matches_) {
      AuditEntry entry = match.comparison.entry(options_.allowed);
      entry.timings = match.timings;
      if (!match.comparison.idle()) run.audit->entries.push_back(entry);
    }
    const auto compared = [](const Match& match) { return match.comparison.compared(); };
    const auto on_both_sides = [](const Match& match) {
      return match.before != nullptr && match.after != nullptr;
    };
    if (run.stopped.empty() && std::ranges::none_of(matches_, compared) &&
        std::ranges::any_of(matches_, on_both_sides))
      fail("the two sides have no case in common, so nothing was compared");
    // Once more, because a launcher may have loaded a library meanwhile.
    std::ranges::copy(check_sides(), std::back_inserter(run.warnings));
    add_warnings(run);
    return run;
  }

 private:
  std::vector<std::string> check_sides() const {
    // The two configurations of a pair lie in one plug-in, and are meant to share its libraries.
    return options_.pair.empty() ? check_libraries(before_, after_) : std::vector<std::string>{};
  }

  // The cases that either side plans, and all that a record has. Their paths are the new side's.
  std::map<std::int64_t, Case> cases_of(const Match& match, const VectorRecord& vector) {
    std::map<std::int64_t, Case> cases = plan_.new_cases[{vector.id, match.after->name}];
    if (match.before != nullptr) {
      for (const auto& [m, planned] : plan_.old_cases[{vector.id, match.before->name}]) {
        Case& each = cases.try_emplace(m, Case{.m = m, .depth = planned.depth}).first->second;
        each.depth = std::max(each.depth, planned.depth);
      }
    }
    const std::vector<std::int64_t>& chosen = options_.gate.selection.m;
    for (const auto& [side, kernel] : {std::pair{&before_, match.before}, {&after_, match.after}}) {
      if (kernel == nullptr) continue;
      for (const std::int64_t m : side->recorded_m(vector.id, kernel->name)) {
        if (chosen.empty() || std::ranges::count(chosen, m) > 0)
          cases.try_emplace(m, Case{.m = m, .depth = Depth::kOnce});
      }
    }
    if (!options_.pair.empty()) {  // two kernels, each with limits of its own
      std::erase_if(cases, [&](const auto& each) {
        const Shape shape{each.first, vector.shape.n, vector.shape.k};
        return !match.before->accepts(shape) || !match.after->accepts(shape) ||
               match.before->weights != match.after->weights;
      });
    }
    return cases;
  }

  void use(const VectorRecord& vector, const Judge* judge, RunRecorder& recorder) {
    before_.use(vector, judge);
    after_.use(vector, judge);
    recorder.add_vector(vector);
  }

  // Returns whether both sides passed.
  bool compare_case(Match& match, const VectorRecord& vector, const Case& each,
                    RunRecorder& recorder) {
    Replayed was = before_.run(match.before, vector, each);
    Replayed now = after_.run(match.after, vector, each);
    if (!options_.pair.empty() && now.result.verdict == Verdict::kSkip) was = {};
    match.comparison.add(was, now, vector);
    const bool passed =
        was.result.verdict == Verdict::kPass && now.result.verdict == Verdict::kPass;
    recorder.add(std::move(now.result));
    return passed;
  }

  void compare_on(const VectorRecord& vector, const Judge* judge, RunRecorder& recorder) {
    use(vector, judge, recorder);
    for (Match& match : matches_) {
      if (match.after == nullptr) continue;
      const std::map<std::int64_t, Case> cases = cases_of(match, vector);
      std::vector<std::int64_t> rising;
      rising.reserve(cases.size());
      for (const auto& [m, each] : cases) rising.push_back(m);
      for (const std::int64_t m : running_order(rising, vector.shape))
        compare_case(match, vector, cases.at(m), recorder);
    }
  }

  void compare_runs(RunRecorder& recorder) {
    std::vector<const VectorInfo*> vectors(plan_.source.vectors.size());
    std::ranges::transform(plan_.source.vectors, vectors.begin(),
                           [](const VectorInfo& vector) { return &vector; });
    Progress progress("audit", vectors.size());
    for_each_vector(after_.info(), plan_.source, vectors,
                    [&](std::size_t index, const Judge& judge) {
                      compare_on(record_of(judge.vector()), &judge, recorder);
                      progress.advance(1, vectors[index]->id);
                    });
  }

  void compare_records(RunRecorder& recorder) {
    std::map<std::string, VectorRecord> vectors;
    for (const AuditSide* side : {&after_, &before_}) {
      for (const VectorRecord& vector : side->record()->vectors) vectors.emplace(vector.id, vector);
    }
    VectorSource chosen;
    for (const auto& [id, vector] : vectors) chosen.vectors.push_back({id});
    chosen.select(options_.gate.selection.vector_globs);
    for (const VectorInfo& vector : chosen.vectors)
      compare_on(vectors[vector.id], nullptr, recorder);
  }

  void add_warnings(Run& run) const {
    const SubjectInfo& was = before_.info();
    const SubjectInfo& now = after_.info();
    const auto warn = [&](bool applies, const std::string& text) {
      if (applies) run.warnings.push_back(text);
    };
    warn(options_.pair.empty() && was.code_hashes() == now.code_hashes(),
         strfmt("both sides are the same {}, so this audit cannot show a change to the kernels",
                is_python_plugin(now.path) ? "code" : "binary"));
    warn(was.device != now.device,
         strfmt("the sides ran on different devices, {} and {}, which alone can change bits",
                was.device, now.device));
    warn(was.is_emulator && now.is_emulator && was.hardware_arithmetic != now.hardware_arithmetic,
         "only one side ran with HIPEMU_ARITHMETIC=modelled, which alone can change bits");
    warn(was.is_emulator || now.is_emulator,
         "an audit on the emulator does not cover the GPU compiler, which may reorder or fuse "
         "arithmetic");
    warn(
        std::ranges::none_of(run.vectors, &VectorTraits::sensitive_to_order, &VectorRecord::traits),
        "no vector has the `order` pattern, so a reordered sum may go unseen");
    warn(std::ranges::any_of(matches_, &Comparison::is_blind_to_slot_order, &Match::comparison),
         "a kernel that sums its slots was compared on no `slotorder` vector, so another order of "
         "the slots may go unseen");
    const std::string lowered =
        before_.record() != nullptr ? demand_arguments(*before_.record()) : "";
    warn(!lowered.empty(), "the old side was recorded with" + lowered);
    warn(options_.time && !now.on_gpu(), warning_about_times(now));
  }

  // Each timed shape is a case of the audit first.
  void time_match(Match& match, RunRecorder& recorder) {
    if (!match.comparison.compared() || !match.comparison.is_right()) return;
    const Configuration& kernel = *match.after;
    const bool chosen = !options_.shapes.empty();
    for (Shape shape : chosen ? options_.shapes : default_timing_shapes(after_.info().on_gpu())) {
      if (!chosen)
        shape = {kernel.m.at_least(shape.m), kernel.n.at_least(shape.n),
                 kernel.k.at_least(shape.k)};
      const bool accepted = match.before->accepts(shape) && kernel.accepts(shape);
      if (accepted ? time_at(match, shape, recorder) : !chosen) continue;
      recorder.run().warnings.push_back(
          strfmt("{} was not timed at {}, which a side does not take or pass", kernel.name,
                 to_string(shape)));
    }
  }

  bool time_at(Match& match, Shape shape, RunRecorder& recorder) {
    const VectorRequest request{match.after->problem(shape), &kNormal,
                                options_.gate.selection.seed};
    const auto [vector, is_new] = timing_vectors_.try_emplace(id_of(request));
    if (is_new) vector->second = generate_vector(request);
    const Judge data(vector->second);
    const VectorRecord record = record_of(vector->second);
    use(record, &data, recorder);
    if (!compare_case(match, record, {.m = shape.m, .depth = Depth::kTwice}, recorder))
      return false;
    const Timings timings = time_contenders(
        {{before_.subject(), match.before, &data}, {after_.subject(), match.after, &data}}, 0,
        shape.m, options_.rounds);
    match.timings.push_back({shape, timings.contenders[0], timings.contenders[1]});
    return true;
  }

  const AuditOptions& options_;
  AuditSide before_, after_;
  std::vector<Match> matches_;
  AuditPlan plan_;
  std::map<std::string, Vector> timing_vectors_;
};

}  // namespace

AuditStatus parse_allowed_status(const std::string& name) {
  using enum AuditStatus;
  for (const AuditStatus status : {kChanged, kFixed, kAdded, kRemoved}) {
    if (name_of(status) == name) return status;
  }
  fail("--allow takes changed, fixed, added and removed, not '{}'", name);
}

Run run_audit(const Installation& installation, const AuditOptions& options) {
  if (options.pair.empty() == options.after.empty())
    fail("audit needs OLD and NEW, or one plug-in and --pair A B");
  return Audit(installation, options).run();
}

}  // namespace gemmgate
