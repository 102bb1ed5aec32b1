// What matrix instructions can lose beyond the additions of their accumulator: through subnormal
// operands on any GPU, and in the ways of one MatrixUnit. docs/verdict.md derives these.
#pragma once

#include "harness/verdict/claim.hpp"
#include "harness/verdict/sizes.hpp"

namespace gemmgate {

/// How far a result can lie on each side of the expected one.
struct Leeway {
  double below = 0, above = 0;

  double widest() const { return std::max(below, above); }
};

/// The numbers behind one output.
struct OutputSize {
  const LineSize& row;
  LineSize column;
  double expected;
  Bias bias;

  double sum() const { return expected - bias.value; }
  double magnitude() const { return row.terms.norm * column.terms.norm; }
  /// An upper bound on any partial sum, which is closer than magnitude() for a sparse row.
  double reach() const {
    return row.nonzeros == 1 ? std::abs(sum()) : row.terms.dot_bound(column.terms);
  }
};

class MatrixErrors {
 public:
  /// `is_exact`: no addition of the accumulator rounds on this vector. `problem` must outlive this.
  MatrixErrors(const Problem& problem, const Sizes& sizes, const Claim& claim, bool is_exact);

  Leeway worst(const OutputSize& output) const;
  /// Whether usual() is above 0 for any output.
  bool has_usual() const { return has_usual_; }
  /// The part that can show in the root mean square error of a vector that is not exact.
  double usual(const OutputSize& output) const;

 private:
  bool is_single_product(const OutputSize& output) const;
  double misalignment(const OutputSize& output) const;
  double drift(const OutputSize& output) const;
  bool can_only_fall(const OutputSize& output) const;
  Leeway flushed_operands(const OutputSize& output) const;
  double flushed_sums(const OutputSize& output) const;

  const Problem& problem_;
  Claim claim_;
  bool is_exact_, has_surplus_;
  bool has_usual_ = false;
};

}  // namespace gemmgate
