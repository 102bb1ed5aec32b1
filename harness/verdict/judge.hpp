// The verdict on one output. It sees only the vector, the output words and the declared types.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "harness/results.hpp"
#include "harness/verdict/bounds.hpp"
#include "vectors/vector.hpp"

namespace gemmgate {

/// What outputs hold before a launch: a signalling NaN, which no arithmetic produces.
inline std::uint16_t poison_word(const FloatType& output) {
  return &output == &kF16 ? 0x7DA5 : 0x7FA5;
}

/// What a kernel says of its arithmetic, and so what is demanded of it.
struct Claim {
  const Accumulator* accumulator = &kF32Accumulator;
  const FloatType* output = &kBf16;
  double tolerance = 0;
  int exact_bits = 24;  ///< vectors that need more are judged by the bound
};

Claim claim_of(const Configuration& configuration, int exact_bits);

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

struct Judgement {
  std::string rule;
  Metrics metrics;
  OutputMask wrong;
  std::int64_t unwritten = 0;
  std::int64_t not_numbers = 0;  ///< wrong outputs that are NaN, the unwritten ones among them
  /// The root mean square error above its floor, and its limit, which is 0 where none applies.
  double excess = 0, excess_limit = 0;
  std::vector<std::uint64_t> row_hashes;

  bool too_noisy() const { return excess_limit > 0 && excess > excess_limit; }
  bool passed() const { return metrics.wrong == 0 && !too_noisy(); }
  std::string hash() const;
  /// Why it did not pass, such as "exact vector, 1204 of 1280 outputs wrong".
  std::string summary() const;
};

class Judge {
 public:
  /// `vector` must outlive the judge.
  explicit Judge(const Vector& vector);

  /// `output` is the first rows of the result, [m][N].
  Judgement operator()(std::span<const std::uint16_t> output, const Claim& claim) const;

  const Vector& vector() const { return vector_; }
  bool demands_exact(const Claim& claim) const;
  /// An upper bound on the sum of the magnitudes of an output's scaled products.
  double magnitude(std::int64_t m, std::int64_t n) const {
    return row_norms_[m % row_norms_.size()] * column_norms_[n];
  }
  /// The size that an output like this one usually has.
  double typical(std::int64_t m, std::int64_t n) const;

 private:
  struct RowTally;
  template <class Stored>
  RowTally judge_row(std::int64_t m, const Stored* expected, const std::uint16_t* words,
                     const Claim& claim, OutputMask& wrong) const;

  const Vector& vector_;
  std::vector<double> row_norms_, column_norms_;
};

/// Whether `got` is what some value within `slack` of `value` rounds to.
bool rounds_from(double got, double value, double slack, const FloatType& output);

}  // namespace gemmgate
