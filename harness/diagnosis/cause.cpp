// Picks the cause of wrong values. A hypothesis must give every wrong output that is tried, on
// enough of them to rule out chance. It must give the outputs of probes as well, and no hypothesis
// of another cause may do the same. If none is left, the cause is inferred from the probes alone.
#include <algorithm>
#include <map>
#include <set>

#include "base/text.hpp"
#include "harness/diagnosis/experts.hpp"
#include "harness/diagnosis/probes.hpp"

namespace gemmgate {
namespace {

constexpr std::array kFamilies{propose_k_ranges,     propose_pairings,     propose_encodings,
                               propose_zero_points,  propose_blocks,       propose_scales,
                               propose_biases,       propose_declarations, propose_roundings,
                               propose_accumulators, propose_misplacements};

using Family = void (*)(const Evidence&, Hypotheses&);

constexpr double kBitsAgainstChance = 14;
constexpr std::int64_t kFewestTelling = 4;  // outputs, for them to count as a pattern

bool is_nonzero(const Sample& sample) { return sample.got != 0 && std::isfinite(sample.got); }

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
void demand_more_of_uniform_errors(const Evidence& evidence, Hypotheses& hypotheses) {
  const auto is_number = [](const Sample& sample) { return !std::isnan(sample.got); };
  if (std::ranges::count_if(evidence.wrong, is_number) < kFewestTelling)
    std::erase_if(hypotheses, [](const Hypothesis& each) { return !each.needs_right_outputs; });

  if (!evidence.are_all_zero()) return;
  if (!evidence.spans_rows_and_columns()) hypotheses.clear();
  for (Hypothesis& each : hypotheses) each.needs_right_outputs = true;
}

// The hypotheses that give every sampled wrong output, and not by chance.
Hypotheses fit_wrong_outputs(const Evidence& evidence, std::span<const Family> families,
                             Sampler& sampler) {
  Hypotheses hypotheses;
  for (const auto propose : families) propose(evidence, hypotheses);
  demand_more_of_uniform_errors(evidence, hypotheses);
  const double bits = bits_against_chance(evidence);
  std::erase_if(hypotheses, [&](const Hypothesis& each) {
    return (each.cause.is_named() && bits < kBitsAgainstChance + each.searched) ||
           !explains(evidence, each, evidence.wrong);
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
  const bool right_numbers = std::ranges::count_if(right_anywhere, is_nonzero) >= kFewestTelling;
  std::map<std::pair<bool, bool>, Hypotheses> by_merit;
  for (const Hypothesis& each : candidates) {
    if (!explains(evidence, each, right_nearby)) continue;
    const bool everywhere = explains(evidence, each, right_anywhere);
    if (each.needs_right_outputs && !(everywhere && right_numbers)) continue;
    by_merit[{everywhere, !each.last_resort}].push_back(each);
  }
  return by_merit.empty() ? Hypotheses{} : by_merit.rbegin()->second;
}

Cause name_unless_rivalled(Hypotheses best, const Sampler& sampler, const WrongOutput& output) {
  // Reading fnuz wrongly is one way to get a gain, and no rival to it.
  if (best.front().cause.id == CauseId::kFnuz) {
    std::erase_if(best, [](const Hypothesis& each) {
      return each.cause.id == CauseId::kGain || !each.cause.is_named();
    });
  }
  const Cause& cause = best.front().cause;
  const auto rival =
      std::ranges::find_if(best, [&](const Hypothesis& each) { return each.cause.id != cause.id; });
  if (rival != best.end()) {
    return {.text = strfmt("no cause stands alone: the outputs fit that {}, and also that {}",
                           cause.text, rival->cause.text)};
  }
  return {cause.id, strfmt("{} (explains all {}{}){}", cause.text, sampler.wrong().size(),
                           sampler.has_all_wrong() ? "" : " that were sampled",
                           advise(best.front().declaration, output))};
}

// The samples and the probes of one wrong output.
class Inquiry {
 public:
  explicit Inquiry(const WrongOutput& output)
      : output_(output),
        sampler_(output),
        probes_(output, sampler_),
        evidence_{.vector = output.judge.vector(),
                  .kernel = output.kernel,
                  .claim = output.claim,
                  .output = *output.claim.output,
                  .vocabulary = output.vocabulary,
                  .rows = output.rows(),
                  .wrong = sampler_.samples(sampler_.wrong().first(sampler_.first_count())),
                  .probes = probes_} {}

  const Evidence& evidence() const { return evidence_; }
  Sampler& sampler() { return sampler_; }

  // Without an id, it has a text only if hypotheses fit and none stands alone.
  Cause try_hypotheses(std::span<const Family> families) {
    Hypotheses fitting = fit_wrong_outputs(evidence_, families, sampler_);
    std::erase_if(fitting, [&](const Hypothesis& each) { return probes_.refute(each.predict); });
    // A single product can be changed in too many ways for one factor to mean a gain.
    if (evidence_.single_products() && !probes_.are_possible()) {
      for (Hypothesis& each : fitting) {
        if (each.cause.id == CauseId::kGain || each.cause.id == CauseId::kMisplacedK)
          each.cause.id = CauseId::kNone;
      }
    }
    const Hypotheses best = fit_right_outputs(fitting, evidence_, sampler_);
    return best.empty() ? Cause{} : name_unless_rivalled(best, sampler_, output_);
  }

  Cause infer_from_probes() {
    const Readout ones = probes_.of_ones();
    const auto is_wrong_for_one = [](const ProbeRow& row) {
      return row.readings[0].a.code - row.readings[0].a.zero == 1 && row.is_wrong();
    };
    Cause cause;
    if (std::ranges::none_of(ones.rows, is_wrong_for_one)) {
      cause = infer_activation_values(probes_.of_activations(), output_);
    } else {
      const Cause pairing = infer_pairing(ones, output_, probes_.decoded());
      // Hypotheses find a missing k wherever a sum is left, so if they did not, there is more to
      // it.
      if (pairing.id == CauseId::kMissingK && !evidence_.are_all_zero()) return {};
      const Cause values = infer_values(ones, output_, probes_);
      // A k that counts twice also looks like a scale that is twice as large.
      cause = pairing.is_named() && values.id == CauseId::kScaleValue
                  ? pairing
                  : only_named({pairing, values});
    }
    if (cause.is_named()) cause.text += " (seen with one activation in each row)";
    return cause;
  }

 private:
  const WrongOutput& output_;
  Sampler sampler_;
  Probes probes_;
  Evidence evidence_;
};

// The judgement with only those wrong outputs that are `kept`.
template <class Kept>
Judgement restricted(const Judgement& judgement, Kept kept) {
  Judgement part = judgement;
  for (std::size_t m = 0; m < part.wrong.rows.size(); ++m) {
    std::vector<bool>& row = part.wrong.rows[m];
    for (std::size_t n = 0; n < row.size(); ++n) {
      if (!row[n] || kept(m, n)) continue;
      row[n] = false;
      --part.metrics.wrong;
    }
  }
  return part;
}

WrongOutput with_judgement(const WrongOutput& output, const Judgement& judgement) {
  return {output.judge, output.kernel,     output.claim,       output.words,
          judgement,    output.vocabulary, output.launch_probe};
}

// Where blocks share the work on a tile, each tile may lose other k.
Cause find_k_of_each_tile(const WrongOutput& output, const Sampler& sampler) {
  constexpr std::size_t kTilesTried = 4;
  const std::int64_t height = output.kernel.m.tile > 0 ? output.kernel.m.tile : 16;
  const std::int64_t width = output.kernel.n.tile > 0 ? output.kernel.n.tile : 16;
  const auto corner_of = [&](std::int64_t m, std::int64_t n) {
    return Sampler::Position{m - m % height, n - n % width};
  };
  std::set<Sampler::Position> corners;
  for (const auto& [m, n] : sampler.wrong()) {
    if (corners.size() < kTilesTried) corners.insert(corner_of(m, n));
  }
  if (corners.size() < 2 || !output.judge.demands_exact(output.claim)) return {};
  Cause first;
  for (const Sampler::Position& corner : corners) {
    const Judgement tile = restricted(output.judgement, [&](std::int64_t m, std::int64_t n) {
      return corner_of(m, n) == corner;
    });
    const WrongOutput part{output.judge, output.kernel, output.claim, output.words, tile};
    const Cause cause = Inquiry(part).try_hypotheses(std::array<Family, 1>{propose_k_ranges});
    if (!cause.is_named() || (first.is_named() && cause.id != first.id)) return {};
    if (first.is_named()) continue;
    first = {cause.id, strfmt("the k differ from tile to tile; in that at row {}, column {}, {}",
                              corner.first, corner.second, cause.text)};
  }
  return first;
}

Cause explain_numbers(const WrongOutput& output) {
  Inquiry inquiry(output);
  const Evidence& evidence = inquiry.evidence();
  Cause unexplained{.text = "none of the hypotheses explains the wrong outputs"};
  if (evidence.wrong.empty()) return unexplained;

  Cause cause = find_spilled_columns(evidence, output.judgement);
  if (cause.text.empty()) cause = inquiry.try_hypotheses(kFamilies);
  if (cause.text.empty()) cause = find_zero_outputs(evidence, inquiry.sampler().right_nearby());
  if (cause.text.empty()) cause = find_k_of_each_tile(output, inquiry.sampler());
  if (cause.text.empty()) cause = inquiry.infer_from_probes();
  if (cause.text.empty() && !evidence.probes.refute(&Sample::expected)) {
    cause = resembles_narrow_accumulator(evidence);
    if (cause.text.empty()) cause = resembles_narrow_partials(evidence, output, inquiry.sampler());
    if (cause.text.empty()) cause = resembles_code_offset(evidence, output);
  }
  if (!cause.text.empty()) return cause;
  if (bits_against_chance(evidence) >= kBitsAgainstChance) return unexplained;
  return {.text = "too few outputs are wrong to tell a cause from chance"};
}

}  // namespace

Cause find_cause(const WrongOutput& output) {
  if (Cause cause = find_unwritten_outputs(output); cause.is_named()) return cause;
  if (output.operands().experts.any()) {
    Cause cause = find_misrouting(output);
    return cause.is_named() ? cause : find_cause_in_expert(output);
  }

  // A NaN that gets lost is a fault of its own, and no hypothesis about numbers explains it.
  const Judgement numbers = restricted(output.judgement, [&](std::int64_t m, std::int64_t n) {
    return !std::isnan(output.judge.vector().expected_at(m, n));
  });
  if (numbers.metrics.wrong > 0 || output.judgement.metrics.wrong == 0)
    return explain_numbers(with_judgement(output, numbers));
  Inquiry inquiry(output);
  if (std::ranges::count_if(inquiry.sampler().right_anywhere(), is_nonzero) < kFewestTelling)
    return {.text = "nearly all of the expected outputs are NaN or infinite, which tells no cause"};
  if (inquiry.evidence().probes.refute(&Sample::expected))
    return {.text = "the outputs that should be NaN are wrong without a NaN too"};
  return describe_lost_nans(inquiry.evidence().wrong);
}

}  // namespace gemmgate
