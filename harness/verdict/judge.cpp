#include "harness/verdict/judge.hpp"

#include <algorithm>
#include <atomic>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/parallel.hpp"
#include "harness/verdict/allowance.hpp"
#include "harness/verdict/block_scan.hpp"
#include "vectors/profile.hpp"

namespace gemmgate {
namespace {

constexpr std::int64_t kFewestForStatistics = 1024;
constexpr double kFlushedToZero = 0x1p-126;  // a result below this may vanish in f32

std::size_t ulp_bin(std::int64_t ulps) {
  return std::ranges::lower_bound(kUlpBins, ulps) - kUlpBins.begin();
}

double ratio_of_norms(double squares, double reference_squares) {
  return squares == 0 ? 0 : std::sqrt(squares / reference_squares);
}

}  // namespace

struct Judge::RowTally {
  ErrorSums sums;
  decltype(Metrics::ulps) ulps{};
  std::int64_t wrong = 0, unwritten = 0, not_numbers = 0;
  std::int64_t left_out = 0;  // of the sums, because the output or its expected value is not finite

  void add(const RowTally& other) {
    sums.add(other.sums);
    for (std::size_t bin = 0; bin < ulps.size(); ++bin) ulps[bin] += other.ulps[bin];
    wrong += other.wrong;
    unwritten += other.unwritten;
    not_numbers += other.not_numbers;
    left_out += other.left_out;
  }
};

Claim claim_of(const Configuration& configuration, const Demands& demands) {
  return {.accumulator = &find_accumulator(configuration.accumulator),
          .output = &find_output_type(configuration.output),
          .tolerance = configuration.tolerance > 0 ? configuration.tolerance : demands.tolerance,
          .exact_bits = demands.exact_bits,
          .rounds_before_bias = configuration.rounds_before_bias,
          .code_offset = configuration.code_offset};
}

bool rounds_from(double got, double value, double slack, const NumberType& output) {
  if (std::isnan(value) || std::isnan(got)) return std::isnan(value) && std::isnan(got);
  return round_to(output, value - slack) <= got && got <= round_to(output, value + slack);
}

std::string Judgement::hash() const {
  return as_hex(hash_bytes(row_hashes.data(), row_hashes.size() * sizeof(std::uint64_t)));
}

void Judgement::record_in(CaseResult& result) const {
  result.rule = rule;
  result.metrics = metrics;
  result.zeros_would_pass = zeros_would_pass;
}

Judge::Judge(const Vector& vector) : vector_(vector) {
  const auto scaled = [](double norm, double scale) {
    return std::isnan(scale) ? 0 : norm * std::abs(scale);
  };
  for (const LineProfile& row : profile_lines(vector.operands, Side::kA))
    row_norms_.push_back(scaled(row.terms.norm(), row.factor));
  for (const LineProfile& column : profile_lines(vector.operands, Side::kW))
    column_norms_.push_back(scaled(column.terms.norm(), column.factor));
}

bool Judge::fits_accumulator(const Claim& claim) const {
  const int needed = vector_.info.exact_bits;
  return needed > 0 && needed <= std::min(claim.accumulator->bits, claim.exact_bits);
}

Rule Judge::rule_for(const Claim& claim) const {
  if (claim.tolerance > 0) return Rule::kTolerance;
  return fits_accumulator(claim) ? Rule::kExact : Rule::kBound;
}

double Judge::spread(std::int64_t m, std::int64_t n) const {
  return magnitude(m, n) / std::sqrt(vector_.operands.shape.k) + kNeverZero;
}

double Judge::typical(std::int64_t m, std::int64_t n) const {
  return std::max(std::abs(vector_.expected_at(m, n)), spread(m, n));
}

Judge::Allowance Judge::allowance_for(const Claim& claim) const {
  const std::int64_t depth = vector_.operands.shape.k;
  return {.output = *claim.output,
          .accumulation = fits_accumulator(claim) ? 0 : worst_case_error(*claim.accumulator, depth),
          .flushed = demands_exact(claim) ? 0 : kFlushedToZero,
          .tolerance = claim.tolerance,
          .spread = 1 / std::sqrt(depth)};
}

template <class Stored>
Judge::RowTally Judge::judge_row(std::int64_t m, const Stored* expected, OutputView words,
                                 const Claim& claim, OutputMask& wrong) const {
  const auto [stored_rows, columns, depth] = vector_.operands.shape;
  const NumberType& type = *claim.output;
  const Allowance allowance = allowance_for(claim);
  const double row_norm = row_norms_[m % stored_rows];
  RowTally tally;

  const auto judge_one = [&](std::int64_t n) {
    const double got = words.value(n);
    const bool unwritten = words.word(n) == poison_word(type);
    const bool accepted =
        !unwritten && allowance.accepts(got, expected[n], row_norm * column_norms_[n]);
    const bool numbers = !std::isnan(got) && !std::isnan(expected[n]);
    ++tally.ulps[numbers ? ulp_bin(ulps_between(type, words.word(n), encode(type, expected[n])))
                         : (accepted ? 0 : kUlpBins.size())];
    if (accepted) return;
    wrong.set(m, n);
    ++tally.wrong;
    tally.unwritten += unwritten ? 1 : 0;
    tally.not_numbers += std::isnan(got) ? 1 : 0;
  };
  const auto scan = [&](std::int64_t first, std::int64_t count, std::int64_t* differs) {
    return scan_block(expected + first, words.subspan(first, count), &column_norms_[first],
                      row_norm / std::sqrt(depth), differs);
  };

  std::array<std::int64_t, kScanBlock> differs;
  for (std::int64_t first = 0; first < columns; first += kScanBlock) {
    const std::int64_t count = std::min(kScanBlock, columns - first);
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
      if (std::isfinite(words.value(n)) && std::isfinite(round_to(type, expected[n]))) {
        tally.sums.add(scan(n, 1, differs.data()).sums);
      } else {
        ++tally.left_out;
      }
    }
  }
  return tally;
}

// The worst case is far from the usual one, so a small bias could hide under the bound. It takes
// random rounding errors, and an accumulator whose usual error is known, to tell one.
bool Judge::limits_excess(const Claim& claim) const {
  return vector_.info.exact_bits == 0 && !vector_.info.traits().sensitive_to_order &&
         claim.accumulator->typical_error > 0;
}

Statistic Judge::measure_excess(const RowTally& total, std::int64_t numbers,
                                const Claim& claim) const {
  if (!limits_excess(claim) || numbers < kFewestForStatistics) return {};
  const double squares = std::max(total.sums.typical_error - total.sums.typical_floor, 0.0);
  return {.value = std::sqrt(squares / numbers),
          .limit = excess_allowed(*claim.accumulator, vector_.operands) + claim.tolerance};
}

Judgement Judge::apply_rules(OutputView output, const Claim& claim) const {
  const Shape shape = vector_.operands.shape;
  const std::int64_t rows = output.size() / shape.n;
  Judgement result{.rule = rule_for(claim)};
  result.wrong = {shape.n, std::vector<std::vector<bool>>(rows)};
  result.row_hashes.resize(rows);
  std::vector<RowTally> tallies(rows);
  parallel_for(rows, shape.n, [&](std::int64_t m) {
    const OutputView words = output.subspan(m * shape.n, shape.n);
    const std::int64_t first = m % shape.m * shape.n;
    const auto& [floats, doubles] = vector_.expected;
    tallies[m] = doubles.empty() ? judge_row(m, &floats[first], words, claim, result.wrong)
                                 : judge_row(m, &doubles[first], words, claim, result.wrong);
    result.row_hashes[m] = hash_bytes(words.bytes().data(), words.bytes().size());
  });
  RowTally total;
  for (const RowTally& tally : tallies) total.add(tally);

  const std::int64_t numbers = output.size() - total.left_out;
  // A wrong NaN or infinity has no size, and must not make the error look small.
  const bool unmeasurable = total.not_numbers > 0 || (total.wrong > 0 && numbers == 0);
  result.metrics = {.relative_error = unmeasurable
                                          ? INFINITY
                                          : ratio_of_norms(total.sums.error, total.sums.expected),
                    .floor = ratio_of_norms(total.sums.floor, total.sums.expected),
                    .outputs = output.size(),
                    .wrong = total.wrong,
                    .ulps = total.ulps};
  result.unwritten = total.unwritten;
  result.not_numbers = total.not_numbers;
  result.excess = measure_excess(total, numbers, claim);
  result.loss = measure_loss(output, claim);
  return result;
}

bool Judge::passes_zeros(std::int64_t rows, const Claim& claim) const {
  const std::int64_t columns = vector_.operands.shape.n;
  rows = std::min(rows, vector_.operands.shape.m);
  // On most vectors, the very first output settles it.
  const Allowance allowance = allowance_for(claim);
  std::atomic<bool> rejected = false;
  parallel_for(rows, columns, [&](std::int64_t m) {
    for (std::int64_t n = 0; n < columns && !rejected; ++n) {
      if (!allowance.accepts(0, vector_.expected[m * columns + n],
                             row_norms_[m] * column_norms_[n]))
        rejected = true;
    }
  });
  if (rejected) return false;
  // Each zero passes alone, but a rule on the errors as a whole may still reject them.
  if (!limits_excess(claim) && claim.tolerance == 0) return true;
  return apply_rules(OutputWords(*claim.output, rows * columns), claim).passed();
}

Judgement Judge::operator()(OutputView output, const Claim& claim) const {
  const std::int64_t columns = vector_.operands.shape.n;
  const std::int64_t rows = output.size() / columns;
  if (rows < 1 || rows > vector_.info.rows() || output.size() % columns != 0) {
    fail("an output of {} words does not fit vector {}", output.size(), vector_.info.id);
  }
  if (&output.type() != claim.output)
    fail("an output in {} cannot be judged as {}", output.type().name, claim.output->name);
  Judgement result = apply_rules(output, claim);
  result.zeros_would_pass = passes_zeros(rows, claim);
  return result;
}

}  // namespace gemmgate
