#include "workflows/bench.hpp"

#include <algorithm>
#include <list>
#include <set>

#include "base/error.hpp"
#include "harness/verdict/run_verdict.hpp"
#include "reports/progress.hpp"
#include "workflows/derive.hpp"
#include "workflows/run_recorder.hpp"
#include "workflows/timing.hpp"

namespace gemmgate {
namespace {

struct Entrant {
  std::unique_ptr<PluginSubject> subject;
  std::string arguments;  ///< that choose it on a command line
  std::string label;      ///< tells plug-ins apart
  std::vector<Configuration> kernels;
  std::map<std::string, std::string> failures;  ///< why a configuration is not ranked
  /// The configurations that passed at a shape to be timed. A launcher may decline one.
  std::set<std::pair<std::string, Shape>> passed_at;
};

// A filter needs to match in only one of several plug-ins.
std::vector<Entrant> open_entrants(const Installation& installation, const BenchOptions& options) {
  std::vector<Entrant> entrants;
  SubjectInfo all;
  for (const PluginChoice& choice : options.plugins) {
    Entrant& entrant =
        entrants.emplace_back(Entrant{installation.open(choice), choice.arguments()});
    const SubjectInfo& info = entrant.subject->info();
    entrant.label = choice.path.empty() ? "bundled" : choice.path.string();
    if (std::ranges::count(entrants, entrant.label, &Entrant::label) > 1)
      fail("--kernels {} is given twice", entrant.label);
    if (info.device != entrants[0].subject->info().device)
      fail("{} and {} run on different devices, so their times cannot be ranked together",
           entrants[0].label, entrant.label);
    all.path += (all.path.empty() ? "" : " or ") + info.path;
    all.configurations.insert(all.configurations.end(), info.configurations.begin(),
                              info.configurations.end());
  }
  std::vector<std::string> filters = options.gate.selection.filters;
  if (!options.reference.empty()) {
    if (all.find(options.reference) == nullptr)
      fail("--reference {} is not a configuration of {}", options.reference, all.path);
    if (!filters.empty()) filters.push_back(options.reference);
  }
  all.configurations = select_configurations(all, filters);
  for (Entrant& entrant : entrants) {
    std::ranges::copy_if(
        entrant.subject->info().configurations, std::back_inserter(entrant.kernels),
        [&](const Configuration& kernel) { return all.find(kernel.name) != nullptr; });
  }
  return entrants;
}

std::vector<Shape> choose_shapes(const BenchOptions& options, const VectorSource& file,
                                 bool on_gpu) {
  std::vector<Shape> bases = options.shapes;
  for (const VectorInfo& vector : options.shapes.empty() ? file.vectors : std::vector<VectorInfo>{})
    bases.push_back(vector.problem.shape);
  if (bases.empty()) bases = default_timing_shapes(on_gpu);
  const std::vector<std::int64_t>& rows = options.gate.selection.m;
  std::vector<Shape> shapes;
  for (const Shape base : bases) {
    for (const std::int64_t m : rows.empty() ? std::vector{base.m} : rows) {
      const Shape shape{m, base.n, base.k};
      check_limits(shape);
      if (std::ranges::count(shapes, shape) == 0) shapes.push_back(shape);
    }
  }
  return shapes;
}

// Realistic data at this shape: the file's, where it has some, and otherwise `normal`.
Vector timing_vector(const Configuration& kernel, Shape shape, const VectorSource& file,
                     std::uint64_t seed) {
  for (const VectorInfo& vector : file.vectors) {
    const Shape stored = vector.problem.shape;
    if (vector.traits().like_a_model && kernel.takes_formats(vector.problem) &&
        kernel.objection(vector.problem.experts).empty() && !vector.problem.experts.other_ranks &&
        stored.m >= shape.m && stored.n == shape.n && stored.k == shape.k)
      return file.load(vector);
  }
  return generate_vector({kernel.problem(shape), &kNormal, seed});
}

class Bench {
 public:
  Bench(const Installation& installation, const BenchOptions& options)
      : options_(options),
        entrants_(open_entrants(installation, options)),
        file_(options.gate.selection.vector_file.empty()
                  ? VectorSource{}
                  : plan_gate(nullptr, {}, options.gate.selection).source),
        recorder_("bench", entrants_[0].subject->info(), {}, file_, options.gate),
        run_(recorder_.run()) {}

  Run run() {
    const std::vector<Shape> shapes = choose_shapes(options_, file_, run_.subject.on_gpu());
    keep_configurations_for(shapes);
    if (!run_.subject.on_gpu()) run_.warnings.push_back(warning_about_times(run_.subject));
    run_.bench.emplace();
    return recorder_.finish([&] {
      for (Entrant& entrant : entrants_) gate_ordinarily(entrant);
      for (const Shape shape : shapes) gate_at(shape);
      exclude_untested();
      Progress progress("bench", shapes.size());
      for (const Shape shape : shapes) {
        time_at(shape);
        progress.advance(1, to_string(shape));
      }
      if (run_.bench->rows.empty())
        fail("every launcher declined its shapes, so nothing was timed");
    });
  }

 private:
  std::string name_in_run(const Entrant& entrant, const std::string& name) const {
    return entrants_.size() > 1 ? entrant.label + ": " + name : name;
  }

  // Those that take none of the shapes, or none of a file's formats, are left out. That is an error
  // only where a filter asks for nothing else.
  void keep_configurations_for(const std::vector<Shape>& shapes) {
    SubjectInfo kept;
    for (Entrant& entrant : entrants_) {
      std::erase_if(entrant.kernels, [&](const Configuration& kernel) {
        const auto in_its_formats = [&](const VectorInfo& vector) {
          return kernel.takes_formats(vector.problem);
        };
        return (!file_.vectors.empty() && std::ranges::none_of(file_.vectors, in_its_formats)) ||
               std::ranges::none_of(shapes, [&](Shape shape) { return kernel.accepts(shape); });
      });
      for (Configuration kernel : entrant.kernels) {
        kept.configurations.push_back(kernel);
        kernel.name = name_in_run(entrant, kernel.name);
        run_.subject.configurations.push_back(kernel);
      }
    }
    if (kept.configurations.empty())
      fail("no selected configuration accepts the shape {}", to_string(shapes[0]));
    for (const std::string& filter : options_.gate.selection.filters) {
      if (kept.matching(filter).empty())
        fail("--filter {} selects nothing that accepts the shape {}{}", filter,
             to_string(shapes[0]), file_.vectors.empty() ? "" : " in the file's formats");
    }
  }

  // Returns the names of the configurations that passed a case.
  std::set<std::string> gate(Entrant& entrant, const GatePlan& plan) {
    std::set<std::string> passing;
    if (plan.kernels.empty()) return passing;
    GateOptions options{{.demands = options_.gate.selection.demands}};
    options.subject_arguments = entrant.arguments;
    Run gated = run_gate(*entrant.subject, plan, options);
    if (!gated.stopped.empty()) throw Error(gated.stopped);
    for (const VectorRecord& vector : gated.vectors) recorder_.add_vector(vector);
    for (const auto& [name, survey] : gated.surveys)
      run_.surveys[name_in_run(entrant, name)] = survey;
    for (CaseResult& result : gated.results) {
      if (result.verdict == Verdict::kPass) passing.insert(result.kernel);
      if (result.verdict == Verdict::kFail)
        entrant.failures.try_emplace(
            result.kernel, strfmt("fails the gate on {} at M = {}", result.vector, result.m));
      result.kernel = name_in_run(entrant, result.kernel);
      recorder_.add(std::move(result));
    }
    run_.planned = run_.results.size();
    return passing;
  }

  // Speed often comes from skipping an edge that the timed shape does not have.
  void gate_ordinarily(Entrant& entrant) {
    gate(entrant, plan_gate(entrant.subject.get(), entrant.kernels, {.seed = seed_}));
    if (!file_.vectors.empty())
      gate(entrant, plan_gate_on(entrant.subject.get(), entrant.kernels, file_));
  }

  void gate_at(Shape shape) {
    for (Entrant& entrant : entrants_) {
      std::vector<Configuration> kernels;
      std::vector<VectorRequest> requests;
      for (const Configuration& kernel : entrant.kernels) {
        if (!kernel.accepts(shape) || entrant.failures.contains(kernel.name)) continue;
        kernels.push_back(kernel);
        for (const Pattern* pattern : {&kDense, &kNormal}) {
          requests.push_back({kernel.problem(shape), pattern, seed_});
        }
      }
      for (const std::string& name :
           gate(entrant, plan_gate_on(entrant.subject.get(), kernels,
                                      vectors_from(complete_requests(requests)), {shape.m})))
        entrant.passed_at.emplace(name, shape);
    }
  }

  // A configuration that was tested too little is not ranked either.
  void exclude_untested() {
    const RunVerdict verdict = decide_verdict(run_);
    for (Entrant& entrant : entrants_) {
      for (const Configuration& kernel : entrant.kernels) {
        const auto found =
            std::ranges::find(verdict.kernels, run_.subject.find(name_in_run(entrant, kernel.name)),
                              &KernelVerdict::kernel);
        if (!found->shortfall.empty())
          entrant.failures.try_emplace(kernel.name, "tested too little");
      }
    }
  }

  void time_at(Shape shape) {
    std::list<Vector> vectors;
    std::list<Judge> data;
    std::vector<Contender> contenders;
    std::vector<BenchRow> rows;
    std::vector<BenchRow> unranked;
    for (Entrant& entrant : entrants_) {
      for (const Configuration& kernel : entrant.kernels) {
        if (!kernel.accepts(shape)) continue;
        if (entrant.failures.contains(kernel.name)) {
          unranked.push_back({.kernel = kernel.name,
                              .plugin = entrant.label,
                              .shape = shape,
                              .rank = Rank::kFailed,
                              .note = entrant.failures[kernel.name]});
        } else if (entrant.passed_at.contains({kernel.name, shape})) {
          auto found = std::ranges::find_if(data, [&](const Judge& each) {
            return kernel.takes_formats(each.vector().operands);
          });
          if (found == data.end())
            found = data.emplace(data.end(),
                                 vectors.emplace_back(timing_vector(kernel, shape, file_, seed_)));
          contenders.push_back({entrant.subject.get(), &kernel, &*found});
          rows.push_back({kernel.name, entrant.label, shape});
        }
      }
    }
    if (rows.empty() && unranked.empty())
      run_.warnings.push_back(
          strfmt("nothing was timed at {}: no configuration takes it", to_string(shape)));
    if (!rows.empty()) measure(contenders, rows);
    std::ranges::copy(rows, std::back_inserter(run_.bench->rows));
    std::ranges::copy(unranked, std::back_inserter(run_.bench->rows));
  }

  void measure(const std::vector<Contender>& contenders, std::vector<BenchRow>& rows) {
    const Shape shape = rows[0].shape;
    std::size_t reference =
        std::ranges::find(rows, options_.reference, &BenchRow::kernel) - rows.begin();
    if (reference == rows.size()) reference = 0;
    const Timings timings = time_contenders(contenders, reference, shape.m, options_.rounds);
    run_.bench->drifts.push_back({shape, rows[reference].kernel, timings.drift});
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const Problem problem = contenders[i].data->vector().operands.with_shape(shape);
      rows[i].timing = timings.contenders[i];
      const std::string warning =
          set_rates(rows[i], problem, find_output_type(contenders[i].kernel->output),
                    run_.subject.peak_bytes_per_second);
      if (!warning.empty()) run_.warnings.push_back(warning);
    }
    rank_rows(rows);
  }

  const BenchOptions& options_;
  const std::uint64_t seed_ = options_.gate.selection.seed;
  std::vector<Entrant> entrants_;
  VectorSource file_;
  RunRecorder recorder_;
  Run& run_;
};

}  // namespace

std::string set_rates(BenchRow& row, const Problem& problem, const NumberType& output,
                      double peak_bytes_per_second) {
  const Shape shape = problem.shape;
  const std::int64_t slots = shape.m * problem.experts.slots_per_token();
  Problem read = problem;  // no more experts are read than there are slots
  read.experts.count = std::min(problem.experts.count, slots);
  row.tflops = 2 * with_size(shape, &Shape::m, slots).products() / row.timing.microseconds / 1e6;
  row.gigabytes_per_second =
      (read.operand_bytes() + 1.0 * output.bytes() * problem.output_rows() * shape.n) /
      row.timing.microseconds / 1e3;
  const double peak = peak_bytes_per_second / 1e9;
  if (peak == 0 || row.gigabytes_per_second <= peak) return "";
  row.note = "above the device's peak bandwidth";
  return strfmt(
      "{} at {} shows {:.0f} GB/s, and the device's peak is {:.0f}: it does not read all its "
      "operands from memory",
      row.kernel, to_string(shape), row.gigabytes_per_second, peak);
}

void rank_rows(std::vector<BenchRow>& rows) {
  std::ranges::stable_sort(rows, {}, [](const BenchRow& row) { return row.timing.microseconds; });
  for (BenchRow& row : rows)
    row.rank = &row == rows.data()
                   ? Rank::kBest
                   : (row.timing.ties_with(rows[0].timing) ? Rank::kTie : Rank::kSlower);
}

Run run_bench(const Installation& installation, const BenchOptions& options) {
  const Selection& selection = options.gate.selection;
  if (selection.vector_file.empty() && !selection.vector_globs.empty())
    fail("--vector chooses among the vectors of a file, and bench was given none");
  return Bench(installation, options).run();
}

}  // namespace gemmgate
