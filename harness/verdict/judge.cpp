#include "harness/verdict/judge.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/parallel.hpp"
#include "vectors/profile.hpp"

namespace gemmgate {
namespace {

constexpr std::int64_t kBlock = 1024;
constexpr std::int64_t kFewestForStatistics = 1024;
constexpr double kFlushedToZero = 0x1p-126;  // a result below this may vanish in f32
constexpr double kNeverZero = 0x1p-400;

// Sums of squares over outputs that are numbers.
struct Sums {
  double expected = 0, error = 0, floor = 0;
  double typical_error = 0, typical_floor = 0;  // each over its output's typical size

  void add(const Sums& other) {
    expected += other.expected;
    error += other.error;
    floor += other.floor;
    typical_error += other.typical_error;
    typical_floor += other.typical_floor;
  }
};

struct BlockScan {
  Sums sums;
  std::int64_t differing = 0;
  bool all_finite = true;
};

// The common case, without branches: it sums the errors, and flags the few outputs that are not
// the correctly rounded value. Adding and removing `rounder` rounds to the output type.
template <class Stored>
GEMMGATE_VECTORIZED BlockScan scan_block(const Stored* expected, const std::uint16_t* words,
                                         const double* column_norms, double row_factor,
                                         const FloatType& type, std::int64_t count,
                                         std::int64_t* differs) {
  const int widen = 52 - type.mantissa_bits;
  const double rebias = std::ldexp(1.0, 1023 - type.bias);
  const double last_place = std::ldexp(1.5, widen);
  const double smallest_normal = type.smallest_normal();
  // In a loop of its own, so that the next one has only 64-bit lanes and keeps to its registers.
  double outputs[kBlock];
  for (std::int64_t i = 0; i < count; ++i) {
    const std::uint64_t word = words[i];
    outputs[i] =
        __builtin_bit_cast(double, (word & 0x8000) << 48 | (word & 0x7FFF) << widen) * rebias;
  }
  double squares = 0;
  double error = 0;
  double floor = 0;
  double typical_error = 0;
  double typical_floor = 0;
  double largest = 0;
  std::int64_t differing = 0;
#pragma omp simd reduction(+ : squares, error, floor, typical_error, typical_floor, differing) \
    reduction(max : largest)
  for (std::int64_t i = 0; i < count; ++i) {
    const double value = expected[i];
    const double got = outputs[i];
    const double binade =
        __builtin_bit_cast(double, __builtin_bit_cast(std::uint64_t, value) & 0x7FF0000000000000);
    const double rounder = (binade > smallest_normal ? binade : smallest_normal) * last_place;
    const double rounded = (value + rounder) - rounder;
    const double spread = row_factor * column_norms[i] + kNeverZero;
    const double size = __builtin_fabs(value) > spread ? __builtin_fabs(value) : spread;
    const double weight = 1 / (size * size);
    const double missed = (got - value) * (got - value);
    const double unavoidable = (rounded - value) * (rounded - value);
    const double reach = __builtin_fabs(got) > __builtin_fabs(rounded) ? __builtin_fabs(got)
                                                                       : __builtin_fabs(rounded);
    squares += value * value;
    error += missed;
    floor += unavoidable;
    typical_error += missed * weight;
    typical_floor += unavoidable * weight;
    largest = reach > largest ? reach : largest;
    differs[i] = got != rounded ? 1 : 0;
    differing += got != rounded ? 1 : 0;
  }
  return {{squares, error, floor, typical_error, typical_floor},
          differing,
          largest <= type.largest && std::isfinite(error)};
}

std::size_t ulp_bin(int ulps) {
  return std::ranges::lower_bound(kUlpBins, ulps) - kUlpBins.begin();
}

double ratio_of_norms(double squares, double reference_squares) {
  return squares == 0 ? 0 : std::sqrt(squares / reference_squares);
}

}  // namespace

struct Judge::RowTally {
  Sums sums;
  decltype(Metrics::ulps) ulps{};
  std::int64_t wrong = 0, unwritten = 0, not_numbers = 0, left_out = 0;
};

Claim claim_of(const Configuration& configuration, int exact_bits) {
  return {&find_accumulator(configuration.accumulator), &find_output_type(configuration.output),
          configuration.tolerance, exact_bits};
}

bool rounds_from(double got, double value, double slack, const FloatType& output) {
  if (std::isnan(value) || std::isnan(got)) return std::isnan(value) && std::isnan(got);
  return round_to(output, value - slack) <= got && got <= round_to(output, value + slack);
}

std::string Judgement::hash() const {
  return as_hex(hash_bytes(row_hashes.data(), row_hashes.size() * sizeof(std::uint64_t)));
}

std::string Judgement::summary() const {
  if (metrics.wrong == 0) {
    return strfmt(
        "the error is {:.2f} times its floor: an excess of {:.1e}, where {:.1e} is allowed",
        metrics.relative_error / metrics.floor, excess, excess_limit);
  }
  const std::string share = strfmt("{} of {}", metrics.wrong, counted(metrics.outputs, "output"));
  if (unwritten == metrics.wrong) return share + " never written";
  return rule == "exact" ? "exact vector, " + share + " wrong" : share + " outside the " + rule;
}

Judge::Judge(const Vector& vector) : vector_(vector) {
  const auto scaled = [](double norm, double scale) {
    return std::isnan(scale) ? 0 : norm * std::abs(scale);
  };
  for (const Profile& row : profile_rows(vector.operands)) {
    row_norms_.push_back(scaled(row.norm(), vector.operands.token_scale(row_norms_.size())));
  }
  for (const ColumnProfile& column : profile_columns(vector.operands)) {
    column_norms_.push_back(scaled(column.summed.norm(), column.scale));
  }
}

bool Judge::demands_exact(const Claim& claim) const {
  const int needed = vector_.info.exact_bits;
  return needed > 0 && needed <= std::min(claim.accumulator->bits, claim.exact_bits) &&
         claim.tolerance == 0;
}

double Judge::typical(std::int64_t m, std::int64_t n) const {
  return std::max(std::abs(vector_.expected_at(m, n)),
                  magnitude(m, n) / std::sqrt(vector_.operands.shape.k) + kNeverZero);
}

template <class Stored>
Judge::RowTally Judge::judge_row(std::int64_t m, const Stored* expected, const std::uint16_t* words,
                                 const Claim& claim, OutputMask& wrong) const {
  const auto [stored_rows, columns, depth] = vector_.operands.shape;
  const FloatType& type = *claim.output;
  const bool exact = demands_exact(claim);
  const double share = worst_case_error(*claim.accumulator, depth) + claim.tolerance;
  const double row_norm = row_norms_[m % stored_rows];
  const float* values = code_values(type).data();
  RowTally tally;

  const auto judge_one = [&](std::int64_t n) {
    const double got = values[words[n]];
    const bool unwritten = words[n] == poison_word(type);
    const double slack = exact ? 0 : share * row_norm * column_norms_[n] + kFlushedToZero;
    const bool accepted = !unwritten && (std::abs(got - expected[n]) < slack ||
                                         rounds_from(got, expected[n], slack, type));
    const bool numbers = !std::isnan(got) && !std::isnan(expected[n]);
    ++tally.ulps[numbers ? ulp_bin(ulps_between(words[n], encode(type, expected[n])))
                         : (accepted ? 0 : kUlpBins.size())];
    if (accepted) return;
    wrong.set(m, n);
    ++tally.wrong;
    tally.unwritten += unwritten ? 1 : 0;
    tally.not_numbers += std::isnan(got) ? 1 : 0;
  };
  const auto scan = [&](std::int64_t first, std::int64_t count, std::int64_t* differs) {
    return scan_block(expected + first, words + first, &column_norms_[first],
                      row_norm / std::sqrt(depth), type, count, differs);
  };

  std::array<std::int64_t, kBlock> differs;
  for (std::int64_t first = 0; first < columns; first += kBlock) {
    const std::int64_t count = std::min(kBlock, columns - first);
    const BlockScan block = scan(first, count, differs.data());
    if (block.all_finite) {
      tally.sums.add(block.sums);
      tally.ulps[0] += count - block.differing;
      for (std::int64_t i = 0, left = block.differing; left > 0; left -= differs[i++]) {
        if (differs[i] != 0) judge_one(first + i);
      }
      continue;
    }
    for (std::int64_t n = first; n < first + count; ++n) {  // NaN and infinity stay out of the sums
      judge_one(n);
      if (std::isfinite(values[words[n]]) && std::isfinite(round_to(type, expected[n]))) {
        tally.sums.add(scan(n, 1, differs.data()).sums);
      } else {
        ++tally.left_out;
      }
    }
  }
  return tally;
}

Judgement Judge::operator()(std::span<const std::uint16_t> output, const Claim& claim) const {
  const Shape shape = vector_.operands.shape;
  const std::int64_t rows = output.size() / shape.n;
  if (rows < 1 || rows > vector_.info.rows() || output.size() % shape.n != 0) {
    fail("an output of {} words does not fit vector {}", output.size(), vector_.info.id);
  }
  Judgement result{.rule = demands_exact(claim) ? "exact"
                                                : (claim.tolerance > 0 ? "tolerance" : "bound")};
  result.wrong = {shape.n, std::vector<std::vector<bool>>(rows)};
  result.row_hashes.resize(rows);
  std::vector<RowTally> tallies(rows);
  parallel_for(rows, shape.n, [&](std::int64_t m) {
    const std::uint16_t* words = &output[m * shape.n];
    const std::int64_t first = m % shape.m * shape.n;
    const auto& [floats, doubles] = vector_.expected;
    tallies[m] = doubles.empty() ? judge_row(m, &floats[first], words, claim, result.wrong)
                                 : judge_row(m, &doubles[first], words, claim, result.wrong);
    result.row_hashes[m] = hash_bytes(words, shape.n * sizeof(std::uint16_t));
  });

  Sums sums;
  Metrics& metrics = result.metrics;
  metrics.outputs = output.size();
  std::int64_t numbers = metrics.outputs;
  for (const RowTally& tally : tallies) {
    sums.add(tally.sums);
    for (std::size_t bin = 0; bin < tally.ulps.size(); ++bin) metrics.ulps[bin] += tally.ulps[bin];
    metrics.wrong += tally.wrong;
    result.unwritten += tally.unwritten;
    result.not_numbers += tally.not_numbers;
    numbers -= tally.left_out;
  }
  // A wrong NaN or infinity has no size, and must not make the error look small.
  const bool unmeasurable = result.not_numbers > 0 || (metrics.wrong > 0 && numbers == 0);
  metrics.relative_error = unmeasurable ? INFINITY : ratio_of_norms(sums.error, sums.expected);
  metrics.floor = ratio_of_norms(sums.floor, sums.expected);

  const bool statistical = claim.accumulator->typical_error > 0 && vector_.info.exact_bits == 0 &&
                           vector_.info.pattern != "order";
  if (statistical && numbers >= kFewestForStatistics) {
    result.excess_limit = excess_allowed(*claim.accumulator, vector_.operands) + claim.tolerance;
  }
  if (numbers > 0)
    result.excess = std::sqrt(std::max(sums.typical_error - sums.typical_floor, 0.0) / numbers);
  return result;
}

}  // namespace gemmgate
