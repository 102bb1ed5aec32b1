#include "harness/verdict/judge.hpp"

#include <algorithm>
#include <atomic>
#include <list>
#include <map>
#include <mutex>
#include <utility>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/parallel.hpp"
#include "harness/verdict/judged_rows.hpp"
#include "vectors/exactness.hpp"

namespace gemmgate {
namespace {

constexpr std::int64_t kFewestForStatistics = 1024;
// A kernel that does not repeat may give other bits each time.
constexpr std::size_t kMostVersionsOfRow = 32;

std::size_t ulp_bin(std::int64_t ulps) {
  return std::ranges::lower_bound(kUlpBins, ulps) - kUlpBins.begin();
}

// Few f32 outputs are correctly rounded, so nearly all come here, and the processor is quicker.
std::uint32_t nearest_word(const NumberType& type, double value) {
  const bool converts = type.bits == 32 && std::abs(value) <= type.largest;
  return converts ? std::bit_cast<std::uint32_t>(static_cast<float>(value)) : encode(type, value);
}

double ratio_of_norms(double squares, double reference_squares) {
  return squares == 0 ? 0 : std::sqrt(squares / reference_squares);
}

}  // namespace

struct Judge::Cache {
  std::mutex mutex;
  std::map<std::int64_t, Sizes> sizes;  // by code offset
  std::map<std::pair<const Accumulator*, std::int64_t>, bool> proofs;
  std::list<JudgedRows> by_claim;
};

Claim claim_of(const Configuration& configuration, const Demands& demands,
               const SubjectInfo& subject) {
  return {.accumulator = &find_accumulator(configuration.accumulator),
          .output = &find_output_type(configuration.output),
          .tolerance = configuration.tolerance > 0 ? configuration.tolerance : demands.tolerance,
          .exact_bits = demands.exact_bits,
          .rounds_before_bias = configuration.rounds_before_bias,
          .code_offset = configuration.code_offset,
          .matrix_unit = &matrix_unit_of(subject)};
}

std::string Judgement::hash() const {
  return as_hex(hash_bytes(row_hashes.data(), row_hashes.size() * sizeof(std::uint64_t)));
}

void Judgement::record_in(CaseResult& result) const {
  result.rule = rule;
  result.metrics = metrics;
  result.zeros_would_pass = zeros_would_pass;
}

Judge::Judge(const Vector& vector)
    : vector_(vector), sizes_(vector, 0), cache_(std::make_shared<Cache>()) {}

bool Judge::is_exact_in(const Claim& claim) const {
  const Accumulator& accumulator = *claim.accumulator;
  const int needed = vector_.info.exact_bits;
  if (needed == 0 || needed > std::min(accumulator.bits, claim.exact_bits)) return false;
  if (!claim.needs_own_proof()) return true;
  const std::scoped_lock lock(cache_->mutex);
  const std::pair key(&accumulator, claim.code_offset);
  if (const auto known = cache_->proofs.find(key); known != cache_->proofs.end())
    return known->second;
  const Arithmetic arithmetic{accumulator.bits, accumulator.partials, claim.code_offset};
  return cache_->proofs[key] = gemmgate::is_exact_in(vector_.operands, arithmetic);
}

Rule Judge::rule_for(const Claim& claim) const {
  if (claim.tolerance > 0) return Rule::kTolerance;
  return is_exact_in(claim) ? Rule::kExact : Rule::kBound;
}

Allowance Judge::allowance(const Claim& claim) const {
  const bool is_exact = is_exact_in(claim);
  if (claim.code_offset == 0) return {vector_, sizes_, claim, is_exact};
  const std::scoped_lock lock(cache_->mutex);
  const auto entry = cache_->sizes.try_emplace(claim.code_offset, vector_, claim.code_offset).first;
  return {vector_, entry->second, claim, is_exact};
}

double Judge::spread(std::int64_t m, std::int64_t n) const {
  return magnitude(m, n) / std::sqrt(vector_.operands.sum_length()) + kNeverZero;
}

double Judge::typical(std::int64_t m, std::int64_t n) const {
  return std::max(
      {std::abs(vector_.expected_at(m, n)), spread(m, n), sizes_.bias(stored_row(m), n).size});
}

template <class Stored>
RowTally Judge::judge_row(std::int64_t m, const Stored* expected, OutputView words,
                          const Claim& claim, const Allowance& allowance, OutputMask& wrong) const {
  const auto [tokens, columns, depth] = vector_.operands.shape;
  const NumberType& type = *claim.output;
  RowTally tally;

  // The scan takes the larger of an output's own size and row_factor times its entry in `scales`.
  double row_factor = sizes_.rows[stored_row(m)].terms.norm / std::sqrt(depth);
  std::span<const double> scales = sizes_.column_norms;
  std::vector<double> own_scales;
  if (allowance.limits_excess() && !allowance.has_plain_scale()) {
    own_scales.resize(columns);
    for (std::int64_t n = 0; n < columns; ++n) own_scales[n] = allowance.error_scale(m, n);
    scales = own_scales;
    row_factor = 1;
  }

  const auto judge_one = [&](std::int64_t n) {
    const double got = words.value(n);
    const bool unwritten = words.word(n) == poison_word(type);
    const bool accepted = !unwritten && allowance.accepts(m, n, got);
    const bool numbers = !std::isnan(got) && !std::isnan(expected[n]);
    ++tally.ulps[numbers
                     ? ulp_bin(ulps_between(type, words.word(n), nearest_word(type, expected[n])))
                     : (accepted ? 0 : kUlpBins.size())];
    if (claim.rounds_before_bias && !own_scales.empty() && std::isfinite(got - expected[n]))
      tally.errors_in_sums += std::pow(allowance.error_in_sum(m, n, got) / own_scales[n], 2);
    if (accepted) return;
    wrong.set(m, n);
    ++tally.wrong;
    tally.unwritten += unwritten ? 1 : 0;
    tally.not_numbers += std::isnan(got) ? 1 : 0;
  };
  const auto scan = [&](std::int64_t first, std::int64_t count, std::int64_t* differs) {
    return scan_block(expected + first, words.subspan(first, count), &scales[first], row_factor,
                      differs);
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

RowTally Judge::judge_rows(OutputView output, JudgedRows& known, Judgement& result) const {
  const std::int64_t columns = vector_.operands.shape.n;
  const std::int64_t rows = output.size() / columns;
  const auto words_of = [&](std::int64_t m) { return output.subspan(m * columns, columns); };
  result.wrong = {columns, std::vector<std::vector<bool>>(rows)};
  result.row_hashes.resize(rows);
  parallel_for(rows, columns / 2, [&](std::int64_t m) {
    result.row_hashes[m] = hash_bytes(words_of(m).bytes().data(), words_of(m).bytes().size());
  });

  std::vector<RowTally> tallies(rows);
  std::vector<std::int64_t> unseen;
  for (std::int64_t m = 0; m < rows; ++m) {
    const auto& versions = known.right[stored_row(m)];
    if (const auto seen = versions.find(result.row_hashes[m]); seen != versions.end()) {
      tallies[m] = seen->second;
    } else {
      unseen.push_back(m);
    }
  }
  // Where few outputs are the correctly rounded ones, each takes many operations.
  const std::int64_t cost = vector_.info.traits().sensitive_to_order ? 32 * columns : 2 * columns;
  parallel_for(std::ssize(unseen), cost, [&](std::int64_t index) {
    const std::int64_t m = unseen[index];
    const auto judge_against = [&](const auto& expected) {
      return judge_row(m, &expected[stored_row(m) * columns], words_of(m), known.claim,
                       known.allowance, result.wrong);
    };
    const auto& [floats, doubles] = vector_.expected;
    tallies[m] = doubles.empty() ? judge_against(floats) : judge_against(doubles);
  });
  for (const std::int64_t m : unseen) {
    auto& versions = known.right[stored_row(m)];
    if (tallies[m].wrong == 0 && versions.size() < kMostVersionsOfRow)
      versions.emplace(result.row_hashes[m], tallies[m]);
  }

  RowTally total;
  for (const RowTally& tally : tallies) total.add(tally);
  return total;
}

Judgement Judge::apply_rules(OutputView output, JudgedRows& known) const {
  const Claim& claim = known.claim;
  const Allowance& allowance = known.allowance;
  Judgement result{.rule = rule_for(claim)};
  const RowTally total = judge_rows(output, known, result);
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
  if (allowance.limits_excess() && numbers >= kFewestForStatistics) {
    // With two roundings, no one output is the floor.
    const double squares = claim.rounds_before_bias && vector_.operands.bias != nullptr
                               ? total.errors_in_sums
                               : total.sums.typical_error - total.sums.typical_floor;
    result.excess = {.value = std::sqrt(std::max(squares, 0.0) / numbers),
                     .limit = allowance.usual_share() + claim.tolerance};
  }
  result.loss = measure_loss(output, claim, allowance);
  return result;
}

bool Judge::passes_without_sums(std::int64_t rows, bool with_bias, JudgedRows& known) const {
  const std::int64_t columns = vector_.operands.shape.n;
  const NumberType& type = *known.claim.output;
  WithoutSums& without = with_bias ? known.bias_alone : known.zeros;
  rows = std::min(rows, std::ssize(sizes_.rows));
  const auto value_at = [&](std::int64_t m, std::int64_t n) {
    return with_bias ? round_to(type, sizes_.bias(m, n).value) : 0;
  };
  // On most vectors, the very first output settles it.
  for (const std::int64_t end : {std::int64_t{1}, rows}) {
    const std::int64_t begin = without.accepted_rows;
    if (end >= without.too_many_rows) return false;
    if (end <= begin) continue;
    std::atomic<bool> rejected = false;
    parallel_for(end - begin, 32 * columns, [&](std::int64_t row) {
      for (std::int64_t m = begin + row, n = 0; n < columns && !rejected; ++n) {
        if (!known.allowance.accepts(m, n, value_at(m, n))) rejected = true;
      }
    });
    (rejected ? without.too_many_rows : without.accepted_rows) = end;
    if (rejected) return false;
  }
  // Each output passes alone, but a rule on the errors as a whole may still reject them.
  if (!known.allowance.limits_excess() && known.claim.tolerance == 0) return true;
  if (const auto found = without.passes.find(rows); found != without.passes.end())
    return found->second;
  OutputWords words(type, rows * columns);
  for (std::int64_t i = 0; i < rows * columns && with_bias; ++i)
    words.view().set_word(i, encode(type, value_at(i / columns, i % columns)));
  return without.passes[rows] = apply_rules(words, known).passed();
}

JudgedRows& Judge::known_under(const Claim& claim) const {
  std::unique_lock lock(cache_->mutex);
  const auto found = std::ranges::find(cache_->by_claim, claim, &JudgedRows::claim);
  if (found != cache_->by_claim.end()) return *found;
  lock.unlock();
  Allowance allowed = allowance(claim);
  lock.lock();
  return cache_->by_claim.emplace_back(claim, std::move(allowed), sizes_.rows.size());
}

Judgement Judge::operator()(OutputView output, const Claim& claim) const {
  const std::int64_t columns = vector_.operands.shape.n;
  const std::int64_t rows = output.size() / columns;
  if (rows < 1 || rows > vector_.info.output_rows() || output.size() % columns != 0) {
    fail("an output of {} words does not fit vector {}", output.size(), vector_.info.id);
  }
  if (&output.type() != claim.output)
    fail("an output in {} cannot be judged as {}", output.type().name, claim.output->name);
  JudgedRows& known = known_under(claim);
  const std::scoped_lock lock(known.mutex);
  Judgement result = apply_rules(output, known);
  result.zeros_would_pass =
      passes_without_sums(rows, false, known) ||
      (vector_.operands.bias != nullptr && passes_without_sums(rows, true, known));
  return result;
}

}  // namespace gemmgate
