#include "workflows/judge.hpp"

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/interrupt.hpp"
#include "reports/progress.hpp"
#include "vectors/output_file.hpp"

namespace gemmgate {
namespace {

// The outputs of each pair of formats count as one configuration, as long as they have one type.
Configuration configuration_for(const Problem& problem, const FloatType& output,
                                const JudgeOptions& options, const SubjectInfo& subject) {
  Configuration kernel{.name = strfmt("outputs/{}", problem.weights->name),
                       .weights = std::string(problem.weights->name),
                       .activations = std::string(problem.activations->name),
                       .output = std::string(output.name),
                       .accumulator = options.accumulator};
  if (problem.activations != problem.weights->activations) kernel.name += "+" + kernel.activations;
  const Configuration* namesake = subject.find(kernel.name);
  if (namesake != nullptr && namesake->output != kernel.output) kernel.name += "/" + kernel.output;
  complete(kernel);
  return kernel;
}

// An f16 dataset may be a container for bf16 words. If its values are right as they stand it is
// none, and the mistake is in --output, not in the kernel.
void refuse_if_right_as_f16(const Judge& judge, Configuration kernel, const SavedOutput& output,
                            const JudgeOptions& options) {
  kernel.output = kF16.name;
  if (judge_output(judge, kernel, output.words, options.demands).verdict !=
      Verdict::kFail) {
    fail(
        "{}: the output of {} is f16, by its type and its values, and --output says {}; drop "
        "--output",
        options.output_file.string(), judge.vector().info.id, output.type->name);
  }
}

// It names the output type only if the user did, because the vectors may each have their own.
std::string repeat_command(const JudgeOptions& options, const Configuration& kernel,
                           const Run& run) {
  return strfmt("gemmgate judge {} {} --accumulator {}{}{}",
                shell_quoted(options.vector_file.string()),
                shell_quoted(options.output_file.string()), kernel.accumulator,
                options.output.empty() ? "" : " --output " + kernel.output, demand_arguments(run));
}

}  // namespace

Run run_judge(const JudgeOptions& options) {
  find_accumulator(options.accumulator);
  const FloatType* stated = options.output.empty() ? nullptr : &find_output_type(options.output);
  const VectorSource source = vectors_in(options.vector_file);
  const OutputReader outputs(options.output_file, source.vectors, stated);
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
      const SavedOutput output = outputs.load(info);
      Configuration kernel = configuration_for(info.problem, *output.type, options, run.subject);
      if (run.subject.find(kernel.name) == nullptr) run.subject.configurations.push_back(kernel);

      const Vector vector = source.load(info);
      const Judge judge(vector);
      CaseResult result = judge_output(judge, kernel, output.words, options.demands);
      if (result.verdict == Verdict::kFail) {
        if (output.overrides_f16) refuse_if_right_as_f16(judge, kernel, output, options);
        result.failure.repeat = repeat_command(options, kernel, run);
      }
      run.vectors.push_back(record_of(vector));
      recorder.add(std::move(result));
      progress.advance(1, info.id);
    }
  });
}

}  // namespace gemmgate
