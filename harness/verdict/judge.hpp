// The verdict on the values of one output. The judge sees only the vector, the output words and
// what the kernel claims. docs/verdict.md derives its rules.
#pragma once

#include <cmath>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "harness/results/case_result.hpp"
#include "harness/verdict/allowance.hpp"
#include "vectors/output_words.hpp"
#include "vectors/vector.hpp"

namespace gemmgate {

/// A device fills memory with 16 bits at a time. This is the word of `output` that they make.
inline std::uint32_t filled_word(const NumberType& output, std::uint16_t filler) {
  return filler * 0x10001U >> (32 - output.bits);
}

/// What outputs hold before a launch: a signalling NaN, which no arithmetic produces.
inline std::uint16_t poison_filler(const NumberType& output) {
  return has_range_of_bf16(output) ? 0x7FA5 : 0x7DA5;
}
inline std::uint32_t poison_word(const NumberType& output) {
  return filled_word(output, poison_filler(output));
}

/// One bit for each output. A row without any set bit takes no memory.
struct OutputMask {
  std::int64_t columns = 0;
  std::vector<std::vector<bool>> rows;

  bool at(std::int64_t m, std::int64_t n) const { return !rows[m].empty() && rows[m][n]; }
  void set(std::int64_t m, std::int64_t n) {
    rows[m].resize(columns);
    rows[m][n] = true;
  }
};

/// A measure of an output's errors as a whole, and what it may be.
struct Statistic {
  double value = 0;
  double limit = INFINITY;

  bool applies() const { return std::isfinite(limit); }
  bool exceeded() const { return value > limit; }
};

struct Judgement {
  Rule rule = Rule::kNone;
  Metrics metrics;
  OutputMask wrong;
  std::int64_t unwritten = 0;
  std::int64_t not_numbers = 0;  ///< wrong outputs that are NaN, the unwritten ones among them
  Statistic excess;              ///< the root mean square error above its floor
  Statistic loss;                ///< the relative error of a kernel that has a tolerance
  /// The rules are so loose here that they say nothing about the kernel's values: an output of
  /// zeros would pass, or one that is the bias alone.
  bool zeros_would_pass = false;
  std::vector<std::uint64_t> row_hashes;

  bool passed() const { return metrics.wrong == 0 && !excess.exceeded() && !loss.exceeded(); }
  std::string hash() const;
  /// Puts the rule, the metrics and what they are evidence of into a case's result.
  void record_in(CaseResult& result) const;
};

struct RowTally;
struct JudgedRows;

class Judge {
 public:
  /// `vector` must outlive the judge.
  explicit Judge(const Vector& vector);

  /// `output` is the first rows of the result, [m][N], in the type that is claimed. With experts, a
  /// token may have several.
  Judgement operator()(OutputView output, const Claim& claim) const;

  const Vector& vector() const { return vector_; }
  Rule rule_for(const Claim& claim) const;
  bool demands_exact(const Claim& claim) const { return rule_for(claim) == Rule::kExact; }
  /// Whether every correct launch gives the same bits, in whichever order it sums.
  bool has_one_answer(const Claim& claim) const {
    return demands_exact(claim) && !claim.matrix_unit->sums_drift;
  }
  /// What each output may be under this claim. It must not outlive the judge.
  Allowance allowance(const Claim& claim) const;
  /// An upper bound on the sum of the magnitudes of an output's scaled products.
  double magnitude(std::int64_t m, std::int64_t n) const {
    return sizes_.rows[stored_row(m)].terms.norm * sizes_.column_norm(stored_row(m), n);
  }
  /// Those that make a row of the output. A vector without experts has none.
  std::span<const Slot> slots_of_row(std::int64_t m) const {
    return sizes_.slots_of_row(stored_row(m));
  }
  /// The size that an output would have if its products had random signs.
  double spread(std::int64_t m, std::int64_t n) const;
  /// The size that an output like this one usually has: the most of its spread, its own size and
  /// its bias.
  double typical(std::int64_t m, std::int64_t n) const;

 private:
  struct Cache;

  std::int64_t stored_row(std::int64_t m) const { return m % std::ssize(sizes_.rows); }
  bool is_exact_in(const Claim& claim) const;
  Statistic measure_loss(OutputView output, const Claim& claim, const Allowance& allowance) const;
  /// Whether `rows` rows would pass if the sums were left out. `with_bias` keeps the bias.
  bool passes_without_sums(std::int64_t rows, bool with_bias, JudgedRows& known) const;
  JudgedRows& known_under(const Claim& claim) const;
  /// Hashes each row and marks its wrong values in `result`.
  RowTally judge_rows(OutputView output, JudgedRows& known, Judgement& result) const;
  Judgement apply_rules(OutputView output, JudgedRows& known) const;
  template <class Stored>
  RowTally judge_row(std::int64_t m, const Stored* expected, OutputView words, const Claim& claim,
                     const Allowance& allowance, OutputMask& wrong) const;

  const Vector& vector_;
  Sizes sizes_;
  std::shared_ptr<Cache> cache_;
};

}  // namespace gemmgate
