#include "workflows/audit.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "reports/progress.hpp"
#include "workflows/audit_compare.hpp"
#include "workflows/audit_side.hpp"
#include "workflows/timing.hpp"

namespace gemmgate {
namespace {

struct Match {
  const Configuration* before = nullptr;
  const Configuration* after = nullptr;
  Comparison comparison{before, after};
};

std::vector<Match> match_configurations(const AuditSide& before, const AuditSide& after,
                                        const AuditOptions& options) {
  if (!options.pair.empty()) {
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

// A record fixes the vectors. Generated ones are made again from their ids.
VectorSource choose_vectors(const AuditSide& before, const AuditSide& after,
                            const std::vector<Configuration>& kernels,
                            const AuditOptions& options) {
  const Run* record = before.record() != nullptr ? before.record() : after.record();
  if (record == nullptr || !options.gate.selection.vector_file.empty())
    return select_vectors(options.gate.selection, kernels);
  std::vector<VectorRequest> requests;
  for (const VectorRecord& vector : record->vectors) {
    const std::optional<VectorRequest> request = request_with_id(vector.id);
    if (!request)
      fail("the vector {} of the earlier run cannot be made again; name its file with --vectors",
           vector.id);
    requests.push_back(*request);
  }
  VectorSource source = vectors_from(requests);
  source.select(options.gate.selection.vector_globs);
  return source;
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
    std::vector<Configuration> kernels;
    std::vector<Configuration> new_kernels;
    for (const Match& match : matches_) {
      if (match.after == nullptr) continue;
      new_kernels.push_back(*match.after);
      kernels.push_back(*match.after);
      if (match.before != nullptr) kernels.push_back(*match.before);
    }
    const bool both_recorded = before_.record() != nullptr && after_.record() != nullptr;
    if (!both_recorded) source_ = choose_vectors(before_, after_, kernels, options_);
    for (const VectorPlan& vector :
         plan_cases(kernels, source_.vectors, options_.gate.selection.m)) {
      for (const Case& each : vector.cases) {
        if (!each.skip_reason.empty()) continue;
        Depth& depth = planned_[{vector.vector->id, each.kernel->name}][each.m];
        depth = std::max(depth, each.depth);
      }
    }

    GateOptions gate = options_.gate;
    if (after_.subject() != nullptr)
      gate.subject_arguments = "--kernels " + shell_quoted(after_.info().path);
    RunRecorder recorder("audit", after_.info(), new_kernels, source_, gate);
    Run run = recorder.finish(
        [&] { both_recorded ? compare_records(recorder) : compare_runs(recorder); });
    run.planned = run.results.size();
    run.audit = {before_.info()};
    run.audit->before.configurations.clear();
    for (const Match& match : matches_) {
      AuditEntry entry = match.comparison.entry();
      entry.allowed = std::ranges::count(options_.allowed, entry.status) > 0;
      if (!match.comparison.idle()) run.audit->entries.push_back(entry);
    }
    const auto compared = [](const Match& match) { return match.comparison.compared(); };
    const auto on_both_sides = [](const Match& match) {
      return match.before != nullptr && match.after != nullptr;
    };
    if (run.stopped.empty() && std::ranges::none_of(matches_, compared) &&
        std::ranges::any_of(matches_, on_both_sides))
      fail("the two sides have no case in common, so nothing was compared");
    add_warnings(run);
    if (options_.time && run.stopped.empty()) add_timings(run);
    return run;
  }

 private:
  // Both sides' edges, and all that a record has.
  std::map<std::int64_t, Depth, std::greater<>> cases_of(const Match& match,
                                                         const VectorRecord& vector) {
    std::map<std::int64_t, Depth, std::greater<>> cases;
    for (const auto& [side, kernel] : {std::pair{&before_, match.before}, {&after_, match.after}}) {
      if (kernel == nullptr) continue;
      for (const auto& [m, depth] : planned_[{vector.id, kernel->name}])
        cases[m] = std::max(cases[m], depth);
      const std::vector<std::int64_t>& chosen = options_.gate.selection.m;
      for (const std::int64_t m : side->recorded_m(vector.id, kernel->name)) {
        if (chosen.empty() || std::ranges::count(chosen, m) > 0) cases.try_emplace(m, Depth::kOnce);
      }
    }
    // A shape that it does not take is recorded as a skip, so that an idle configuration shows.
    if (cases.empty() && options_.pair.empty() && match.after->weights == vector.weights &&
        match.after->activations == vector.activations) {
      const std::vector<std::int64_t>& chosen = options_.gate.selection.m;
      cases[chosen.empty() ? vector.shape.m : chosen.front()] = Depth::kOnce;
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

  void compare_on(const VectorRecord& vector, const Judge* judge, RunRecorder& recorder) {
    before_.use(vector, judge);
    after_.use(vector, judge);
    recorder.run().vectors.push_back(vector);
    for (Match& match : matches_) {
      if (match.after == nullptr) continue;
      for (const auto& [m, depth] : cases_of(match, vector)) {
        Replayed was = before_.run(match.before, vector, m, depth);
        Replayed now = after_.run(match.after, vector, m, depth);
        if (!options_.pair.empty() && now.result.verdict == Verdict::kSkip) was = {};
        match.comparison.add(was, now, vector.shape.n);
        recorder.add(std::move(now.result));
      }
    }
  }

  void compare_runs(RunRecorder& recorder) {
    std::vector<const VectorInfo*> vectors(source_.vectors.size());
    std::ranges::transform(source_.vectors, vectors.begin(),
                           [](const VectorInfo& vector) { return &vector; });
    Progress progress("audit", vectors.size());
    for_each_vector(source_, vectors, [&](std::size_t index, const Judge& judge) {
      compare_on(record_of(judge.vector()), &judge, recorder);
      progress.advance(1, vectors[index]->id);
    });
  }

  void compare_records(RunRecorder& recorder) {
    std::map<std::string, VectorRecord> vectors;
    for (const AuditSide* side : {&after_, &before_}) {
      for (const VectorRecord& vector : side->record()->vectors) vectors.emplace(vector.id, vector);
    }
    for (const auto& [id, vector] : vectors) compare_on(vector, nullptr, recorder);
  }

  void add_warnings(Run& run) const {
    const SubjectInfo& was = before_.info();
    const SubjectInfo& now = after_.info();
    const auto warn = [&](bool applies, const std::string& text) {
      if (applies) run.warnings.push_back(text);
    };
    warn(options_.pair.empty() && was.hash == now.hash,
         "both sides are the same binary, so this audit cannot show a change to the kernels");
    warn(was.device != now.device,
         strfmt("the sides ran on different devices, {} and {}, which alone can change bits",
                was.device, now.device));
    warn(was.is_emulator || now.is_emulator,
         "an audit on the emulator does not cover the GPU compiler, which may reorder or fuse "
         "arithmetic");
    warn(std::ranges::count(run.vectors, "order", &VectorRecord::pattern) == 0,
         "no vector has the `order` pattern, so a reordered sum may go unseen");
    warn(options_.time && now.is_emulator, std::string(kEmulatorTimesWarning));
  }

  void add_timings(Run& run) {
    for (const Match& match : matches_) {
      const auto entry = std::ranges::find(run.audit->entries, match.comparison.entry().kernel,
                                           &AuditEntry::kernel);
      if (entry == run.audit->entries.end() ||
          (entry->status != "identical" && entry->status != "changed") ||
          !match.comparison.compared())
        continue;
      for (Shape shape : options_.shapes.empty() ? default_timing_shapes(run.subject.on_gpu())
                                                 : options_.shapes) {
        if (options_.shapes.empty())
          shape = {match.after->m.at_least(shape.m), match.after->n.at_least(shape.n),
                   match.after->k.at_least(shape.k)};
        if (!match.before->accepts(shape) || !match.after->accepts(shape)) continue;
        const VectorRequest request{match.after->problem(shape), &kNormal};
        if (!timing_vectors_.contains(id_of(request)))
          timing_vectors_[id_of(request)] = generate_vector(request);
        const Judge data(timing_vectors_[id_of(request)]);
        const Timings timings = time_contenders(
            {{before_.subject(), match.before, &data}, {after_.subject(), match.after, &data}}, 0,
            shape.m, options_.rounds);
        entry->timings.push_back({shape, timings.contenders[0], timings.contenders[1]});
      }
    }
  }

  const AuditOptions& options_;
  AuditSide before_, after_;
  std::vector<Match> matches_;
  VectorSource source_;
  std::map<std::pair<std::string, std::string>, std::map<std::int64_t, Depth>>
      planned_;  ///< by vector and configuration
  std::map<std::string, Vector> timing_vectors_;
};

}  // namespace

Run run_audit(const Installation& installation, const AuditOptions& options) {
  if (options.pair.empty() == options.after.empty())
    fail("audit needs OLD and NEW, or one plug-in and --pair A B");
  for (const std::string& status : options.allowed) {
    if (!std::set<std::string>{"changed", "fixed", "added", "removed"}.contains(status))
      fail("--allow takes changed, fixed, added and removed, not '{}'", status);
  }
  return Audit(installation, options).run();
}

}  // namespace gemmgate
