// The verdict on the values of one output. The judge sees only the vector, the output words and
// what the kernel claims. docs/verdict.md derives its rules.
#pragma once

#include <cmath>
#include <span>
#include <string>
#include <vector>

#include "harness/results/case_result.hpp"
#include "harness/verdict/bounds.hpp"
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

/// What a kernel says of its arithmetic, and so what is demanded of it.
struct Claim {
  const Accumulator* accumulator = &kF32Accumulator;
  const NumberType* output = &kBf16;
  double tolerance = 0;
  int exact_bits = 24;  ///< vectors that need more are judged by the bound
  /// It may round the sum to the output type before it adds the bias.
  bool rounds_before_bias = false;
  /// It may add this to each code of the weights, and take it off after the sum.
  std::int64_t code_offset = 0;
};

/// How the user has changed the demands on all configurations of a run.
struct Demands {
  int exact_bits = 24;
  double tolerance = 0;  ///< for configurations that declare none
  bool strict = false;   ///< every hazard is a failure
};

Claim claim_of(const Configuration& configuration, const Demands& demands = {});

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
  /// The rules are so loose here that they say nothing about the kernel's values.
  bool zeros_would_pass = false;
  std::vector<std::uint64_t> row_hashes;

  bool passed() const { return metrics.wrong == 0 && !excess.exceeded() && !loss.exceeded(); }
  std::string hash() const;
  /// Puts the rule, the metrics and what they are evidence of into a case's result.
  void record_in(CaseResult& result) const;
};

class Judge {
 public:
  /// `vector` must outlive the judge.
  explicit Judge(const Vector& vector);

  /// `output` is the first rows of the result, [m][N], in the type that is claimed.
  Judgement operator()(OutputView output, const Claim& claim) const;

  const Vector& vector() const { return vector_; }
  Rule rule_for(const Claim& claim) const;
  bool demands_exact(const Claim& claim) const { return rule_for(claim) == Rule::kExact; }
  /// An upper bound on the sum of the magnitudes of an output's scaled products.
  double magnitude(std::int64_t m, std::int64_t n) const {
    return row_norms_[m % row_norms_.size()] * column_norms_[n];
  }
  /// The size that an output would have if its products had random signs.
  double spread(std::int64_t m, std::int64_t n) const;
  /// The size that an output like this one usually has: its spread, or its own if that is more.
  double typical(std::int64_t m, std::int64_t n) const;

 private:
  struct RowTally;
  struct Allowance;

  Allowance allowance_for(const Claim& claim) const;
  bool fits_accumulator(const Claim& claim) const;
  bool limits_excess(const Claim& claim) const;
  Statistic measure_excess(const RowTally& total, std::int64_t numbers, const Claim& claim) const;
  Statistic measure_loss(OutputView output, const Claim& claim) const;
  /// Whether an output of `rows` rows of zeros would pass.
  bool passes_zeros(std::int64_t rows, const Claim& claim) const;
  Judgement apply_rules(OutputView output, const Claim& claim) const;
  template <class Stored>
  RowTally judge_row(std::int64_t m, const Stored* expected, OutputView words, const Claim& claim,
                     OutputMask& wrong) const;

  const Vector& vector_;
  std::vector<double> row_norms_, column_norms_;
};

/// Whether `got` is what some value within `slack` of `value` rounds to.
bool rounds_from(double got, double value, double slack, const NumberType& output);

}  // namespace gemmgate
