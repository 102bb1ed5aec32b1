#include "workflows/judge.hpp"

#include "base/hash.hpp"
#include "base/interrupt.hpp"
#include "reports/progress.hpp"
#include "vectors/output_file.hpp"

namespace gemmgate {

Run run_judge(const JudgeOptions& options) {
  find_accumulator(options.accumulator);
  if (!options.output.empty()) find_output_type(options.output);
  const VectorSource source = vectors_in(options.vector_file);
  const OutputReader outputs(options.output_file, source.vectors);
  const GateOptions gate{.selection = {.demands = options.demands}};
  RunRecorder recorder(
      "judge",
      {.path = options.output_file.string(), .hash = as_hex(hash_file(options.output_file))}, {},
      source, gate);
  Run& run = recorder.run();
  run.planned = source.vectors.size();
  Progress progress("judge", run.planned);

  return recorder.finish([&] {
    for (const VectorInfo& info : source.vectors) {
      throw_if_interrupted();
      // The outputs of each pair of formats count as one configuration.
      const Problem& problem = info.problem;
      const bool usual = problem.activations == problem.weights->activations;
      Configuration kernel{.name = strfmt("outputs/{}{}{}", problem.weights->name, usual ? "" : "+",
                                          usual ? "" : problem.activations->name),
                           .weights = std::string(problem.weights->name),
                           .activations = std::string(problem.activations->name),
                           .output = options.output,
                           .accumulator = options.accumulator};
      complete(kernel);
      if (run.subject.find(kernel.name) == nullptr) run.subject.configurations.push_back(kernel);

      const Vector vector = source.load(info);
      CaseResult result = judge_output(Judge(vector), kernel, outputs.load(info), options.demands);
      if (result.verdict == Verdict::kFail) {
        result.failure.repeat = strfmt("gemmgate judge {} {} --accumulator {} --output {}{}",
                                       shell_quoted(options.vector_file.string()),
                                       shell_quoted(options.output_file.string()),
                                       kernel.accumulator, kernel.output, demand_arguments(run));
      }
      run.vectors.push_back(record_of(vector));
      recorder.add(std::move(result));
      progress.advance(1, info.id);
    }
  });
}

}  // namespace gemmgate
