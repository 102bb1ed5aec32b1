#include "workflows/judge.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/interrupt.hpp"
#include "harness/verdict/hazards.hpp"
#include "reports/progress.hpp"
#include "vectors/output_file.hpp"
#include "workflows/run_recorder.hpp"

namespace gemmgate {
namespace {

// Outputs carry no declarations, so their kernel's promises are options.
constexpr Vocabulary kJudgeVocabulary = [] {
  Vocabulary words = kPluginVocabulary;
  words.special_codes = "--special-codes";
  words.binades = "--binades";
  words.weights = "import --weights {}";
  words.accumulator = "--accumulator {}";
  words.rounds_before_bias = "--rounds-before-bias";
  words.code_offset = "--code-offset {}";
  return words;
}();

bool has_bias(const Problem& problem) { return problem.bias != nullptr; }

bool takes_code_offset(const Problem& problem) {
  return problem.weights->element->is_integer() && problem.weights->round == nullptr;
}

// A file may mix formats, and a rounding then holds for those that can have it. If none can, it
// stays, so that complete() says why.
JudgeOptions options_for(const Problem& problem, JudgeOptions options,
                         const std::vector<VectorInfo>& vectors) {
  const auto is_for_others = [&](auto suits) {
    return !suits(problem) && std::ranges::any_of(vectors, suits, &VectorInfo::problem);
  };
  if (options.rounds_before_bias && is_for_others(has_bias)) options.rounds_before_bias = false;
  if (options.code_offset > 0 && is_for_others(takes_code_offset)) options.code_offset = 0;
  return options;
}

// The outputs of each pair of formats count as one configuration, as long as they have one type.
Configuration configuration_for(const Problem& problem, const NumberType& output,
                                const JudgeOptions& options, const SubjectInfo& subject) {
  const Packing& packing = *problem.weights->packing;
  Configuration kernel{.name = strfmt("outputs/{}", problem.weights->name),
                       .weights = problem.weights->name,
                       .activations = problem.activations->name,
                       .output = std::string(output.name),
                       .accumulator = options.accumulator,
                       .binades = packing.offers_reference && !packing.folds ? options.binades : 0,
                       .special_codes = options.special_codes,
                       .bias = std::string(problem.bias != nullptr ? problem.bias->name : ""),
                       .rounds_before_bias = options.rounds_before_bias,
                       .code_offset = options.code_offset};
  const Experts& experts = problem.experts;
  if (experts.any()) {
    kernel.routing = experts.is_routed() ? "topk" : "segments";
    kernel.routing_weight = experts.weighted;
    kernel.sums_slots = experts.summed;
    kernel.slot_inputs = experts.slot_inputs;
  }
  if (problem.activations != &usual_activations(*problem.weights))
    kernel.name += "+" + kernel.activations;
  if (!kernel.bias.empty()) kernel.name += "+bias=" + kernel.bias;
  if (experts.any()) kernel.name += "+" + experts.text();
  const Configuration* namesake = subject.find(kernel.name);
  if (namesake != nullptr && namesake->output != kernel.output) kernel.name += "/" + kernel.output;
  complete(kernel);
  return kernel;
}

// HDF5 has no bf16, so an f16 dataset may be a container for bf16 words. If the words are right as
// the other type, the mistake is in the command and not in the kernel.
void refuse_if_right_as_other_type(const Judge& judge, const Claim& claim,
                                   const SavedOutput& output, const JudgeOptions& options) {
  const bool judged_as_f16 = &output.words.view().type() == &kF16;
  Claim other = claim;
  other.output = judged_as_f16 ? &kBf16 : &kF16;
  const Judgement judgement = judge({*other.output, output.words.view().bytes()}, other);
  if (!judgement.passed() || judgement.zeros_would_pass) return;
  fail("{}: the output of {} is {}", options.output_file.string(), judge.vector().info.id,
       judged_as_f16 ? "an f16 dataset, and its words are right as bf16; if the kernel is meant to "
                       "write bf16, add --output bf16"
                     : "f16, by its type and its values, and --output says bf16; drop --output");
}

// They are padding, which may hold anything.
void clear_rows_past_segments(const Judge& judge, MutableOutputView words) {
  const Problem& problem = judge.vector().operands;
  if (!problem.experts.other_ranks || problem.experts.is_routed()) return;
  for (std::int64_t row = 0; row < words.size() / problem.shape.n; ++row) {
    if (judge.slots_of_row(row).front().expert == kNoExpert)
      words.subspan(row * problem.shape.n, problem.shape.n).fill(0);
  }
}

// `generate --for` stores vectors that go beyond a kernel's promises. As in the gate, wrong values
// on those are a hazard.
void excuse_if_not_promised(const VectorInfo& vector, const Configuration& kernel,
                            CaseResult& result) {
  const HazardId hazard = hazard_of_vector(vector.traits(), kernel);
  if (result.verdict != Verdict::kFail || hazard == HazardId::kNone) return;
  const Cause cause = std::exchange(result.failure, {}).cause;
  const std::string reason = std::exchange(result.reason, {});
  result.hazards = {
      make_hazard(hazard, reason + (cause.is_named() ? "; " + cause.text : ""), kJudgeVocabulary)};
  result.verdict = Verdict::kPass;
  result.values_excused = true;
  result.metrics = {};
}

// It names the output type only if the user did, because the vectors may each have their own.
std::string repeat_command(const JudgeOptions& options, const Configuration& kernel,
                           const Run& run) {
  return strfmt("gemmgate judge {} {} --accumulator {}{}{}{}{}{}{}{}",
                shell_quoted(options.vector_file.string()),
                shell_quoted(options.output_file.string()), kernel.accumulator,
                options.rounds_before_bias ? " --rounds-before-bias" : "",
                options.code_offset > 0 ? strfmt(" --code-offset {}", options.code_offset) : "",
                options.output.empty() ? "" : " --output " + kernel.output,
                kernel.special_codes ? " --special-codes" : "",
                kernel.binades > 0 ? strfmt(" --binades {}", kernel.binades) : "",
                options.architecture.empty() ? "" : " --arch " + run.subject.architecture,
                demand_arguments(run));
}

}  // namespace

Run run_judge(const JudgeOptions& options) {
  find_accumulator(options.accumulator);
  const NumberType* stated = options.output.empty() ? nullptr : &find_output_type(options.output);
  const std::string architecture =
      options.architecture.empty() ? "" : find_architecture(options.architecture);
  const VectorSource source = vectors_in(options.vector_file);
  const OutputReader outputs(options.output_file, source.vectors, stated);
  const GateOptions gate{.selection = {.demands = options.demands}};
  RunRecorder recorder("judge",
                       {.path = options.output_file.string(),
                        .hash = as_hex(hash_file(options.output_file)),
                        .architecture = architecture,
                        .hardware_arithmetic = !architecture.empty(),
                        .words = &kJudgeVocabulary},
                       {}, source, gate);
  Run& run = recorder.run();
  run.planned = source.vectors.size();
  Progress progress("judge", run.planned);

  return recorder.finish([&] {
    for (const VectorInfo& info : source.vectors) {
      throw_if_interrupted();
      SavedOutput output = outputs.load(info);
      Configuration kernel =
          configuration_for(info.problem, output.words.view().type(),
                            options_for(info.problem, options, source.vectors), run.subject);
      if (run.subject.find(kernel.name) == nullptr) run.subject.configurations.push_back(kernel);

      const Vector vector = source.load(info);
      const Judge judge(vector);
      clear_rows_past_segments(judge, output.words.view());
      const Claim claim = claim_of(kernel, options.demands, run.subject);
      CaseResult result = judge_output(judge, kernel, output.words, claim, kJudgeVocabulary);
      if (!options.demands.strict) excuse_if_not_promised(info, kernel, result);
      if (result.verdict == Verdict::kFail) {
        if (output.may_be_other_type) refuse_if_right_as_other_type(judge, claim, output, options);
        result.failure.repeat = repeat_command(options, kernel, run);
      }
      if (result.m < info.rows())
        result.note = "has outputs with fewer rows than their vectors; the other rows are untested";
      run.vectors.push_back(record_of(vector));
      recorder.add(std::move(result));
      progress.advance(1, info.id);
    }
  });
}

}  // namespace gemmgate
