// Picks the cause. A hypothesis must give every wrong output that is tried, on enough of them to
// rule out chance, and no hypothesis of another cause may do as well.
#include <algorithm>
#include <map>
#include <set>

#include "base/random.hpp"
#include "base/text.hpp"
#include "harness/diagnosis/diagnosis.hpp"
#include "harness/diagnosis/hypothesis.hpp"

namespace gemmgate {
namespace {

constexpr std::array kFamilies{propose_k_ranges,  propose_encodings,    propose_scales,
                               propose_roundings, propose_accumulators, propose_misplacements};

constexpr std::int64_t kSampleProducts = 1 << 21;  // the memory and time for one set of samples
constexpr std::int64_t kConfirmingProducts = 1 << 21;
constexpr double kBitsAgainstChance = 14;

using Position = std::pair<std::int64_t, std::int64_t>;

class Sampler {
 public:
  Sampler(const Judge& judge, std::span<const std::uint16_t> output, const Claim& claim)
      : judge_(judge), operands_(judge.vector().operands), output_(output), claim_(claim) {}

  double got(Position at) const {
    return decode(*claim_.output, output_[at.first * operands_.shape.n + at.second]);
  }

  // Well above what honest accumulation adds, and far below the worst case.
  double slack(Position at) const {
    if (judge_.demands_exact(claim_)) return 0;
    const std::int64_t k = operands_.shape.k;
    const double worst =
        worst_case_error(*claim_.accumulator, k) * judge_.magnitude(at.first, at.second);
    if (claim_.accumulator == &kNarrowAccumulator) return worst / 8;
    const double narrow_part =
        claim_.accumulator->narrow_run > 0 ? 2 * claim_.accumulator->typical_error : 0;
    return std::min(worst,
                    (k * 0x1p-25 + 0x1p-20 + narrow_part) * judge_.typical(at.first, at.second));
  }

  bool suspicious(Position at) const {
    return !rounds_from(got(at), judge_.vector().expected_at(at.first, at.second), slack(at),
                        *claim_.output);
  }

  Sample sample(Position at) {
    const std::int64_t depth = operands_.shape.k;
    const std::int64_t m = at.first % operands_.shape.m;
    const std::int64_t n = at.second;
    const WeightFormat& format = *operands_.weights;
    std::vector<float>& a = rows_[m];
    auto& [w, scales] = columns_[n];
    if (a.empty()) {
      a.resize(depth);
      operands_.decode_activations(m, a);
    }
    if (w.empty()) {
      w.resize(depth);
      format.decode(operands_, n, 0, w);
      for (std::int64_t group = 0; group < format.group_count(depth); ++group)
        scales.push_back(operands_.weight_scale(n, group));
    }
    Sample result{m,
                  n,
                  got(at),
                  judge_.vector().expected_at(m, n),
                  slack(at),
                  operands_.token_scale(m),
                  a,
                  w,
                  scales,
                  format.group_size(depth),
                  format.group == 0 ? scales[0] : 1};
    result.prefix_sums.reserve(depth + 1);
    result.prefix_sums.push_back(0);
    for (std::size_t group = 0; group < scales.size(); ++group) {
      result.group_sums.push_back(result.group_sum(group, [&](std::int64_t k) {
        result.prefix_sums.push_back(result.prefix_sums.back() +
                                     result.product(k) * scales[group] * result.token_scale);
        return result.product(k);
      }));
    }
    return result;
  }

  std::vector<Sample> samples(std::span<const Position> positions) {
    std::vector<Sample> result;
    result.reserve(positions.size());
    for (const Position& at : positions) result.push_back(sample(at));
    return result;
  }

 private:
  const Judge& judge_;
  const Operands& operands_;
  std::span<const std::uint16_t> output_;
  const Claim& claim_;
  std::map<std::int64_t, std::vector<float>> rows_;
  std::map<std::int64_t, std::pair<std::vector<float>, std::vector<double>>> columns_;
};

// Up to `most` of the wrong outputs, chosen evenly and in random order.
std::vector<Position> choose_wrong(const OutputMask& wrong, std::size_t most, Random& random) {
  std::vector<Position> chosen;
  std::uint64_t seen = 0;
  for (std::size_t m = 0; m < wrong.rows.size(); ++m) {
    for (std::size_t n = 0; n < wrong.rows[m].size(); ++n) {
      if (!wrong.rows[m][n]) continue;
      const std::uint64_t place = random.bits() % ++seen;
      if (chosen.size() < most) {
        chosen.emplace_back(m, n);
        std::swap(chosen[place], chosen.back());
      } else if (place < most) {
        chosen[place] = {m, n};
      }
    }
  }
  return chosen;
}

template <class Draw, class Wanted>
std::vector<Position> choose_by_trial(std::size_t most, std::size_t tries, Draw draw,
                                      Wanted wanted) {
  std::set<Position> seen;
  std::vector<Position> chosen;
  for (std::size_t attempt = 0; attempt < tries && chosen.size() < most; ++attempt) {
    const Position at = draw();
    if (wanted(at) && seen.insert(at).second) chosen.push_back(at);
  }
  return chosen;
}

bool explains(const Evidence& evidence, const Hypothesis& hypothesis,
              std::span<const Sample> samples) {
  return std::ranges::all_of(samples, [&](const Sample& sample) {
    return evidence.matches(sample, hypothesis.predict(sample));
  });
}

// How unlikely it is that a false hypothesis gives these outputs, in bits: one for an error of one
// step, which has two directions, and up to four for a large one.
double weight_of(const Evidence& evidence) {
  double bits = 0;
  for (const Sample& sample : evidence.wrong) {
    const double step = std::max(
        2 * sample.slack, std::ldexp(highest_bit(sample.got), -evidence.output.mantissa_bits));
    const double steps = std::abs(sample.got - sample.expected) / step;
    bits += std::isfinite(steps) ? std::clamp(1 + std::log2(steps), 1.0, 4.0) : 2;
  }
  return bits;
}

// Of hypotheses that all explain the wrong outputs, the best also leave the right ones right:
// everywhere, or at least in the rows and columns that have errors.
std::vector<const Hypothesis*> best_of(const std::vector<const Hypothesis*>& candidates,
                                       const Evidence& evidence,
                                       const std::vector<Sample>& right_nearby,
                                       const std::vector<Sample>& right_anywhere) {
  std::map<int, std::vector<const Hypothesis*>> by_merit;
  for (const Hypothesis* hypothesis : candidates) {
    if (!explains(evidence, *hypothesis, right_nearby)) continue;
    const bool everywhere = explains(evidence, *hypothesis, right_anywhere);
    if (hypothesis->needs_right_outputs && (!everywhere || right_anywhere.size() < 4)) continue;
    by_merit[(everywhere ? 2 : 0) + (hypothesis->last_resort ? 0 : 1)].push_back(hypothesis);
  }
  return by_merit.empty() ? std::vector<const Hypothesis*>{} : by_merit.rbegin()->second;
}

}  // namespace

Cause find_cause(const Judge& judge, const Configuration& kernel,
                 std::span<const std::uint16_t> output, const Judgement& judgement,
                 const Claim& claim) {
  const std::int64_t wrong_count = judgement.metrics.wrong;
  for (const int bits : {30, 31, 32}) {  // 2^31 or 2^32, of bytes or of outputs
    const std::int64_t limit = std::int64_t{1} << bits;
    if (judgement.unwritten > 0 && judgement.unwritten == std::ssize(output) - limit &&
        output[limit] == poison_word(*claim.output)) {
      return {"offset-wraps",
              strfmt("a 32-bit offset wraps: no output from number 2^{} on was written", bits)};
    }
  }
  if (wrong_count > 0 && judgement.unwritten == wrong_count) {
    return {"never-written",
            strfmt("never written: the poison word is still there (explains all {})", wrong_count)};
  }
  const Shape shape = judge.vector().operands.shape;
  const std::int64_t rows = output.size() / shape.n;
  const std::size_t sample_count = std::clamp<std::int64_t>(kSampleProducts / shape.k, 16, 96);
  const std::size_t confirm_count =
      std::clamp<std::int64_t>(kConfirmingProducts / shape.k, sample_count, 4096);
  Sampler sampler(judge, output, claim);
  Random random(0);
  const auto anywhere = [&] {
    return Position{random.between(0, rows - 1), random.between(0, shape.n - 1)};
  };
  const auto suspicious = [&](Position at) { return sampler.suspicious(at); };
  const auto right = [&](Position at) {
    return !judgement.wrong.at(at.first, at.second) && !suspicious(at);
  };

  // When the error is too large only on average, the outputs that are off at all stand in.
  std::vector<Position> wrong = choose_wrong(judgement.wrong, confirm_count, random);
  const bool stand_ins = !judge.demands_exact(claim) && wrong.size() < sample_count;
  if (stand_ins) {
    const auto is_new = [&](Position at) {
      return !judgement.wrong.at(at.first, at.second) && suspicious(at);
    };
    const std::vector<Position> more =
        choose_by_trial(sample_count - wrong.size(), 20000, anywhere, is_new);
    wrong.insert(wrong.end(), more.begin(), more.end());
  }
  Cause unexplained{"", "none of the hypotheses explains the wrong outputs"};
  if (wrong.empty()) return unexplained;
  const std::span<const Position> first_wrong =
      std::span(wrong).first(std::min(sample_count, wrong.size()));
  const Evidence evidence{judge.vector(), kernel, *claim.output, rows,
                          sampler.samples(first_wrong)};

  if (Cause spill = find_spilled_columns(evidence, judgement.wrong);
      !spill.id.empty() && judgement.unwritten == 0)
    return spill;

  Hypotheses hypotheses;
  for (const auto propose : kFamilies) propose(evidence, hypotheses);
  const double weight = weight_of(evidence);
  // Many faults give NaN or zero. Telling them apart takes other values, or the outputs that
  // escaped.
  const auto is_nan = [](const Sample& sample) { return std::isnan(sample.got); };
  const bool mostly_nan =
      std::ssize(evidence.wrong) - std::ranges::count_if(evidence.wrong, is_nan) < 4;
  const auto is_zero = [](const Sample& sample) { return sample.got == 0; };
  const bool all_zero = std::ranges::all_of(evidence.wrong, is_zero);
  std::vector<const Hypothesis*> candidates;
  for (Hypothesis& hypothesis : hypotheses) {
    if ((mostly_nan && !hypothesis.needs_right_outputs) ||
        (all_zero && !evidence.spans_rows_and_columns()))
      continue;
    hypothesis.needs_right_outputs =
        hypothesis.needs_right_outputs || (all_zero && wrong_count < judgement.metrics.outputs / 2);
    if (weight >= kBitsAgainstChance + hypothesis.searched &&
        explains(evidence, hypothesis, evidence.wrong))
      candidates.push_back(&hypothesis);
  }
  for (std::size_t i = first_wrong.size(); i < wrong.size() && !candidates.empty(); ++i) {
    const Sample sample = sampler.sample(wrong[i]);
    std::erase_if(candidates,
                  [&](const Hypothesis* each) { return !explains(evidence, *each, {&sample, 1}); });
  }
  if (!candidates.empty()) {
    const auto any_wrong = [&] { return wrong[random.between(0, wrong.size() - 1)]; };
    const auto nearby = [&] { return Position{any_wrong().first, any_wrong().second}; };
    candidates = best_of(candidates, evidence,
                         sampler.samples(choose_by_trial(sample_count, 2000, nearby, right)),
                         sampler.samples(choose_by_trial(sample_count, 2000, anywhere, right)));
  }
  if (candidates.empty()) {
    Cause resemblance = resembles_narrow_accumulator(evidence);
    if (!resemblance.id.empty()) return resemblance;
    return weight < kBitsAgainstChance
               ? Cause{"", "too few outputs are wrong to tell a cause from chance"}
               : unexplained;
  }

  const Cause& best = candidates.front()->cause;
  const auto rival = std::ranges::find_if(
      candidates, [&](const Hypothesis* each) { return each->cause.id != best.id; });
  if (rival != candidates.end())
    return {"", strfmt("no cause stands alone: the outputs fit that {}, and also that {}",
                       best.text, (*rival)->cause.text)};
  const bool all = !stand_ins && std::ssize(wrong) == wrong_count;
  return {best.id,
          best.text + (all ? strfmt(" (explains all {})", wrong_count)
                           : strfmt(" (explains all {} that were sampled)", wrong.size()))};
}

}  // namespace gemmgate
