// Proves that every order of summation gives the same result. docs/verdict.md has the rule.
#pragma once

#include <span>

#include "vectors/profile.hpp"

namespace gemmgate {

/// The width of the narrowest accumulators in use, and of f32.
inline constexpr int kNarrowBits = 14;
inline constexpr int kF32Bits = 24;

/// The largest that a kernel can declare. A vector that is exact with it is so with any less.
inline constexpr std::int64_t kLargestCodeOffset = 1024;

/// The worst case over a set of lists, each counted in a unit of its own.
struct Envelope {
  double largest = 0, sum = 0, norm = 0, widest = 0;

  /// `unit` is what one counts in; `factor` multiplies the widest single number.
  void cover(const Profile& profile, double unit, double factor = 1);
  /// An upper bound on the sum of |x[k] * y[k]|, for x in this set and y in the other.
  double dot_bound(const Envelope& other) const;
};

/// The roundings that a sum must come through unchanged.
struct Arithmetic {
  int bits = kF32Bits;  ///< of the accumulator, before the scales are applied
  /// The type in which partial results are added up, with or without their scales and the bias.
  const NumberType* partials = &kF32;
  std::int64_t code_offset = 0;  ///< added to each code of the weights, and taken off afterwards
  double least_weight = 1;       ///< the least routing weight, a power of two that is not above 1
};

/// What the weights and the bias allow a row of activations.
class ColumnLimits {
 public:
  /// `columns` were profiled with the code offset of any Arithmetic that is asked about.
  ColumnLimits(const Operands& operands, std::span<const LineProfile> columns);

  /// Whether all outputs of this row are exact.
  bool proves_exact(const LineProfile& row, const Arithmetic& arithmetic) const;
  /// An upper bound on the magnitude of any partial result of this row, with all its scales.
  double largest_output(const LineProfile& row) const;
  /// The same, as a multiple of each column's unit_of.
  double largest_in_column_units(const LineProfile& row, const Arithmetic& arithmetic) const;

 private:
  /// How many of their common unit the partial results and the bias can reach together.
  double span_with_bias(const LineProfile& row, const Profile& values,
                        const Envelope& columns) const;

  Envelope accumulated_, gross_, terms_, absolute_, greatest_;
  double least_factor_ = 1, most_factor_ = 1;
  /// The largest bias and the least lowest bit of one, each in the unit of its column.
  double largest_bias_ = 0, finest_bias_ = INFINITY;
  Profile bias_;
};

/// A power of two that divides all that a line adds to a sum, its factor included. 0 if it adds
/// nothing.
double unit_of(const LineProfile& line);

/// The largest power of two by which a matrix instruction aligns a number of the line, in the
/// line's unit. An accumulator of b bits keeps all products of two lines if theirs multiply to less
/// than 2^b. Only a subnormal operand makes this more than the proof of the sums allows.
double aligned_span(const LineProfile& line);

/// Whether no addition rounds. It leaves aligned_span() to the judge, because the data of generated
/// vectors and the exact_bits in files depend on this answer.
bool is_exact_in(const Operands& operands, const Arithmetic& arithmetic);
/// kNarrowBits, kF32Bits, or 0 when exactness cannot be proved. It covers aligned_span().
int prove_exact_bits(const Operands& operands);

}  // namespace gemmgate
