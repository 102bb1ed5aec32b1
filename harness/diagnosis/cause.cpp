// Picks the cause. A hypothesis must give every wrong output that is tried, on enough of them to
// rule out chance, and no hypothesis of another cause may do as well.
#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "harness/diagnosis/sampler.hpp"

namespace gemmgate {
namespace {

constexpr std::array kFamilies{propose_k_ranges,  propose_encodings,    propose_scales,
                               propose_roundings, propose_accumulators, propose_misplacements};

constexpr double kBitsAgainstChance = 14;
constexpr std::int64_t kFewestTelling = 4;  // outputs, for them to count as a pattern

bool explains(const Evidence& evidence, const Hypothesis& hypothesis,
              std::span<const Sample> samples) {
  return std::ranges::all_of(samples, [&](const Sample& sample) {
    return evidence.matches(sample, hypothesis.predict(sample));
  });
}

// How unlikely it is that a false hypothesis gives these outputs, in bits: one for an error of one
// step, which has two directions, and up to four for a large one.
double bits_against_chance(const Evidence& evidence) {
  double bits = 0;
  for (const Sample& sample : evidence.wrong) {
    const double step = std::max(
        2 * sample.slack, std::ldexp(highest_bit(sample.got), -evidence.output.mantissa_bits));
    const double steps = std::abs(sample.got - sample.expected) / step;
    bits += std::isfinite(steps) ? std::clamp(1 + std::log2(steps), 1.0, 4.0) : 2;
  }
  return bits;
}

// Many faults give NaN or zero, so predicting such outputs proves little. It then takes wrong
// outputs in several rows and columns, or right ones that escaped, to tell the faults apart.
void demand_more_of_uniform_errors(const Evidence& evidence, const Metrics& metrics,
                                   Hypotheses& hypotheses) {
  const auto is_number = [](const Sample& sample) { return !std::isnan(sample.got); };
  if (std::ranges::count_if(evidence.wrong, is_number) < kFewestTelling)
    std::erase_if(hypotheses, [](const Hypothesis& each) { return !each.needs_right_outputs; });

  if (!std::ranges::all_of(evidence.wrong, [](const Sample& sample) { return sample.got == 0; }))
    return;
  if (!evidence.spans_rows_and_columns()) hypotheses.clear();
  if (metrics.wrong < metrics.outputs / 2) {
    for (Hypothesis& each : hypotheses) each.needs_right_outputs = true;
  }
}

// The hypotheses that give every sampled wrong output, and not by chance.
Hypotheses fit_wrong_outputs(const Evidence& evidence, const Metrics& metrics, Sampler& sampler) {
  Hypotheses hypotheses;
  for (const auto propose : kFamilies) propose(evidence, hypotheses);
  demand_more_of_uniform_errors(evidence, metrics, hypotheses);
  const double bits = bits_against_chance(evidence);
  std::erase_if(hypotheses, [&](const Hypothesis& each) {
    return bits < kBitsAgainstChance + each.searched || !explains(evidence, each, evidence.wrong);
  });
  // The few that are left must give many more outputs.
  for (const Sampler::Position& at : sampler.wrong().subspan(sampler.first_count())) {
    if (hypotheses.empty()) break;
    const Sample sample = sampler.sample(at);
    std::erase_if(hypotheses,
                  [&](const Hypothesis& each) { return !explains(evidence, each, {&sample, 1}); });
  }
  return hypotheses;
}

// Of hypotheses that all explain the wrong outputs, the best also leave the right ones right:
// everywhere, or at least in the rows and columns that have errors.
Hypotheses fit_right_outputs(const Hypotheses& candidates, const Evidence& evidence,
                             Sampler& sampler) {
  if (candidates.empty()) return {};
  const std::vector<Sample> right_anywhere = sampler.right_anywhere();
  const std::vector<Sample> right_nearby = sampler.right_nearby();
  std::map<std::pair<bool, bool>, Hypotheses> by_merit;
  for (const Hypothesis& each : candidates) {
    if (!explains(evidence, each, right_nearby)) continue;
    const bool everywhere = explains(evidence, each, right_anywhere);
    if (each.needs_right_outputs && (!everywhere || std::ssize(right_anywhere) < kFewestTelling))
      continue;
    by_merit[{everywhere, !each.last_resort}].push_back(each);
  }
  return by_merit.empty() ? Hypotheses{} : by_merit.rbegin()->second;
}

Cause name_unless_rivalled(const Hypotheses& best, const Sampler& sampler) {
  const Cause& cause = best.front().cause;
  const auto rival =
      std::ranges::find_if(best, [&](const Hypothesis& each) { return each.cause.id != cause.id; });
  if (rival != best.end()) {
    return {.text = strfmt("no cause stands alone: the outputs fit that {}, and also that {}",
                           cause.text, rival->cause.text)};
  }
  return {cause.id, strfmt("{} (explains all {}{})", cause.text, sampler.wrong().size(),
                           sampler.has_all_wrong() ? "" : " that were sampled")};
}

Cause unexplained() { return {.text = "none of the hypotheses explains the wrong outputs"}; }

Cause without_hypothesis(const Evidence& evidence) {
  if (Cause cause = resembles_narrow_accumulator(evidence); cause.is_named()) return cause;
  if (bits_against_chance(evidence) >= kBitsAgainstChance) return unexplained();
  return {.text = "too few outputs are wrong to tell a cause from chance"};
}

}  // namespace

Cause find_cause(const WrongOutput& output) {
  if (Cause cause = find_unwritten_outputs(output); cause.is_named()) return cause;

  Sampler sampler(output);
  if (sampler.wrong().empty()) return unexplained();
  const Vector& vector = output.judge.vector();
  const Evidence evidence{.vector = vector,
                          .kernel = output.kernel,
                          .output = *output.claim.output,
                          .rows = std::ssize(output.words) / vector.operands.shape.n,
                          .wrong = sampler.samples(sampler.wrong().first(sampler.first_count()))};
  if (Cause cause = find_spilled_columns(evidence, output.judgement); cause.is_named())
    return cause;

  const Hypotheses candidates = fit_wrong_outputs(evidence, output.judgement.metrics, sampler);
  const Hypotheses best = fit_right_outputs(candidates, evidence, sampler);
  return best.empty() ? without_hypothesis(evidence) : name_unless_rivalled(best, sampler);
}

}  // namespace gemmgate
