// What one output of one vector may be, under one claim. docs/verdict.md derives it.
#pragma once

#include <cmath>
#include <vector>

#include "harness/verdict/matrix_errors.hpp"

namespace gemmgate {

/// `m` may lie past the stored rows, which then repeat.
class Allowance {
 public:
  /// `is_exact`: no step of such a kernel rounds on this vector. The first two must outlive this.
  Allowance(const Vector& vector, const Sizes& sizes, const Claim& claim, bool is_exact);

  /// The most that the accumulator, the matrix instructions and the declared roundings can move an
  /// output, before it is rounded to its type.
  double worst_error(std::int64_t m, std::int64_t n) const;
  /// The matrix instructions' part of that.
  double matrix_error(std::int64_t m, std::int64_t n) const;
  /// Rule 1.
  bool accepts(std::int64_t m, std::int64_t n, double got) const;

  /// Whether the errors are random enough, and their usual size is known, so that rule 2 applies.
  bool limits_excess() const { return limits_excess_; }
  /// The t of rule 2: what the root mean square error may be, as a share of error_scale().
  double usual_share() const { return usual_share_; }
  /// The R of rule 2: an output's typical size, or more where a kernel rounds larger numbers.
  double error_scale(std::int64_t m, std::int64_t n) const;
  /// Whether error_scale() is only the larger of an output's spread and its own size.
  bool has_plain_scale() const;

  /// The least error in the sum that would explain `got`, given the roundings that follow the sum.
  double error_in_sum(std::int64_t m, std::int64_t n, double got) const;

 private:
  /// What depends on a row's number of products that are not zero.
  struct RowSteps {
    double sum_error = 0;                   ///< the loss of the additions in f32
    double gross = 0, gross_error = 0;      ///< additions that see the gross terms, and their loss
    double partial = 0, partial_error = 0;  ///< roundings to 16 bits, and their loss
  };

  struct Output : OutputSize {
    RowSteps steps;
  };

  Output output_at(std::int64_t m, std::int64_t n) const;
  Leeway leeway(const Output& output) const;
  double underflow_step(const Output& output) const;
  bool may_overflow(const Output& output) const;
  double usual_surplus_error(const Output& output) const;
  double usual_partial_error(const Output& output) const;

  const Vector& vector_;
  const Sizes& sizes_;
  Claim claim_;
  bool is_exact_;
  MatrixErrors matrix_errors_;
  bool limits_excess_ = false;
  double worst_share_ = 0, usual_share_ = 0;
  double spread_share_;
  std::vector<RowSteps> steps_;  ///< empty if no row has any
};

/// Whether `got` is what some number that near to `value` rounds to.
bool rounds_from(double got, double value, Leeway leeway, const NumberType& output);
inline bool rounds_from(double got, double value, double slack, const NumberType& output) {
  return rounds_from(got, value, Leeway{slack, slack}, output);
}

}  // namespace gemmgate
