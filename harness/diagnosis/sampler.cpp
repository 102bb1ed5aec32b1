#include "harness/diagnosis/sampler.hpp"

#include <algorithm>
#include <set>

namespace gemmgate {
namespace {

using Position = Sampler::Position;

constexpr std::int64_t kProductsPerSet = 1 << 21;  // the memory and time for one set of samples
constexpr std::size_t kTriesForRight = 2000;
constexpr std::size_t kTriesForStandIns = 20000;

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

// Up to `most` different outputs that `draw` gives, and that are `wanted`.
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

// The median of how many times its typical size a wrong output has, and at least 1.
double usual_gain(const WrongOutput& output, std::span<const Position> wrong) {
  std::vector<double> gains;
  for (const auto& [m, n] : wrong) {
    const double gain = std::abs(output.got(m, n)) / output.judge.typical(m, n);
    if (std::isfinite(gain)) gains.push_back(gain);
  }
  std::ranges::sort(gains);
  return gains.empty() ? 1 : std::max(gains[gains.size() / 2], 1.0);
}

}  // namespace

Sampler::Sampler(const WrongOutput& output)
    : output_(output),
      operands_(output.judge.vector().operands),
      decoded_(operands_, operands_),
      allowance_(output.judge.allowance(output.claim)),
      sample_count_(std::clamp<std::int64_t>(kProductsPerSet / operands_.shape.k, 16, 96)) {
  const OutputMask& mask = output.judgement.wrong;
  wrong_ = choose_wrong(
      mask, std::clamp<std::int64_t>(kProductsPerSet / operands_.shape.k, sample_count_, 4096),
      random_);
  if (output.claim.matrix_unit->sums_drift) gain_ = usual_gain(output, wrong_);
  // When the error is too large only on average, the outputs that are off at all stand in.
  has_stand_ins_ = !output.judge.demands_exact(output.claim) && wrong_.size() < sample_count_;
  if (!has_stand_ins_) return;
  const std::vector<Position> stand_ins = choose_by_trial(
      sample_count_ - wrong_.size(), kTriesForStandIns, [&] { return anywhere(); },
      [&](Position at) { return !mask.at(at.first, at.second) && is_off(at); });
  wrong_.insert(wrong_.end(), stand_ins.begin(), stand_ins.end());
}

bool Sampler::has_all_wrong() const {
  return !has_stand_ins_ && std::ssize(wrong_) == output_.judgement.metrics.wrong;
}

// Well above what honest accumulation adds, and far below the worst case.
double Sampler::slack(Position at) const {
  const Judge& judge = output_.judge;
  if (judge.demands_exact(output_.claim)) return matrix_slack(at);
  const Accumulator& accumulator = *output_.claim.accumulator;
  const std::int64_t k = operands_.shape.k;
  const double worst = worst_case_error(accumulator, k) * judge.magnitude(at.first, at.second);
  if (&accumulator == &kNarrowAccumulator) return worst / 8;
  const double narrow_part = accumulator.narrow_run > 0 ? 2 * accumulator.typical_error : 0;
  const double typical = judge.typical(at.first, at.second);
  return std::min(worst, (k * 0x1p-25 + 0x1p-20 + narrow_part) * typical) + declared_slack(at) +
         matrix_slack(at);
}

// A fault that makes the sums larger does the same to their drift. An output can be wrong within
// the slack if it is off to a side that the hardware is not, and then all of its error is the
// fault.
double Sampler::matrix_slack(Position at) const {
  const auto [m, n] = at;
  const double slack = gain_ * allowance_.matrix_error(m, n);
  const bool would_excuse = slack > 0 && output_.judgement.wrong.at(m, n) &&
                            rounds_from(output_.got(m, n), output_.judge.vector().expected_at(m, n),
                                        allowance_.matrix_error(m, n), *output_.claim.output);
  return would_excuse ? 0 : slack;
}

// The same for the roundings that a kernel declares.
double Sampler::declared_slack(Position at) const {
  constexpr double kPartials = 8;
  const Claim& claim = output_.claim;
  const double typical = output_.judge.typical(at.first, at.second);
  const double sum =
      output_.judge.vector().expected_at(at.first, at.second) - operands_.bias_at(at.second);
  const NumberType& partials = *claim.accumulator->partials;
  return (claim.rounds_before_bias ? half_ulp(sum, *claim.output) : 0) +
         (claim.accumulator->has_16_bit_partials() ? kPartials * half_ulp(typical, partials) : 0) +
         claim.code_offset * 0x1p-22 * typical;
}

bool Sampler::is_off(Position at) const {
  return !rounds_from(output_.got(at.first, at.second),
                      output_.judge.vector().expected_at(at.first, at.second), slack(at),
                      *output_.claim.output);
}

bool Sampler::is_right(Position at) const {
  return !output_.judgement.wrong.at(at.first, at.second) && !is_off(at);
}

Position Sampler::anywhere() {
  const std::int64_t rows = output_.words.size() / operands_.shape.n;
  return {random_.between(0, rows - 1), random_.between(0, operands_.shape.n - 1)};
}

Sample Sampler::sample(Position at) {
  const auto [m, n] = at;
  Sample result = decoded_.sample(m, n, output_.got(m, n));
  result.expected = output_.judge.vector().expected_at(m, n);
  result.slack = slack(at);
  return result;
}

std::vector<Sample> Sampler::samples(std::span<const Position> positions) {
  std::vector<Sample> result;
  result.reserve(positions.size());
  for (const Position& at : positions) result.push_back(sample(at));
  return result;
}

std::vector<Sample> Sampler::right_anywhere() {
  return samples(choose_by_trial(
      sample_count_, kTriesForRight, [&] { return anywhere(); },
      [&](Position at) { return is_right(at); }));
}

std::vector<Sample> Sampler::right_nearby() {
  const auto any_wrong = [&] { return wrong_[random_.between(0, wrong_.size() - 1)]; };
  return samples(choose_by_trial(
      sample_count_, kTriesForRight,
      [&] { return Position{any_wrong().first, any_wrong().second}; },
      [&](Position at) { return is_right(at); }));
}

}  // namespace gemmgate
