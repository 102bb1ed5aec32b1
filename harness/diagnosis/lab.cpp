#include "harness/diagnosis/lab.hpp"

namespace gemmgate {

std::optional<Judgement> Lab::judge(const Variation& variation) {
  ++launches_;
  const Trial trial = context_.run(variation);
  return trial.ran() ? std::optional(context_.judged(trial)) : std::nullopt;
}

bool Lab::passes(const Variation& variation) {
  ++launches_;
  const Trial trial = context_.run(variation);
  return trial.ran() && trial.report.damage.empty() && context_.judged(trial).passed();
}

std::string Lab::hash(const Variation& variation) {
  const std::optional<Judgement> judgement = judge(variation);
  return judgement ? judgement->hash() : "";
}

// A race that fails half of its launches gets through one pair with a chance of a quarter.
bool Lab::makes_the_difference(Variation passing, Variation failing) {
  constexpr int kPairs = 6;
  for (int pair = 0; pair < kPairs; ++pair) {
    if (!passes(passing) || passes(failing)) return false;
    ++passing.conditions.schedule;  // a cure holds in any order of blocks and waves
  }
  return true;
}

void Lab::launch_rows(std::int64_t m, const Variation& variation) {
  ++launches_;
  CaseContext other = context_;
  other.m = m;
  other.run(variation);
}

Operands Lab::operands() const {
  const Operands& stored = context_.judge.vector().operands;
  if (stored.experts.any()) {
    Operands call = *context_.plain_launch().own_inputs;
    for (const Operand operand : kOperands) {
      if (!comes_with_call(operand)) call[operand] = stored[operand];
    }
    return call;
  }
  Operands operands = stored;
  operands.shape.m = context_.m;
  copy_rows(stored, Side::kA, [&](std::int64_t m) { return m % stored.shape.m; }, operands);
  return operands;
}

OutputView Lab::launch_with(const Operands& operands, const Conditions& conditions) {
  ++launches_;
  Subject& subject = context_.subject;
  const bool has_weights = !operands[Operand::kW].empty();
  if (has_weights) subject.use_weights(operands);
  const Observation observation = subject.launch({.kernel = &context_.kernel,
                                                  .m = operands.shape.m,
                                                  .lda = operands.shape.k,
                                                  .ldc = operands.shape.n,
                                                  .inputs = inputs_of(operands, operands.shape.m),
                                                  .conditions = conditions,
                                                  .slot = kScratchSlot});
  if (has_weights) subject.use_weights(context_.judge.vector().operands);
  if (observation.outcome != Outcome::kRan) return {};
  return observation.output;
}

// A spare process leaves the usual one as it is, so that the cases to come fail as they would have.
std::optional<Variation> Lab::in_new_process(Variation variation) {
  Subject& subject = context_.subject;
  if (subject.abilities().spare_process) {
    subject.restart_spare(context_.kernel);
    variation.conditions.in_spare_process = true;
  } else if (!subject.restart(context_.kernel)) {
    return std::nullopt;
  }
  ++new_processes_;
  return variation;
}

}  // namespace gemmgate
