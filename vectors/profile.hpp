// The magnitudes of rows and columns. Error bounds and proofs of exactness are built from these.
#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "vectors/operands.hpp"

namespace gemmgate {

/// Describes a list of numbers. NaNs are left out.
struct Profile {
  double unit = INFINITY;  ///< the largest power of two of which every number is a multiple
  double largest = 0;
  double sum = 0;  ///< of magnitudes
  double squares = 0;
  double widest = 0;  ///< the largest ratio of one number to its own lowest bit
  std::int64_t nonzeros = 0;

  double norm() const { return std::sqrt(squares); }
  /// Takes in the numbers of `other`, each multiplied by `scale`.
  void add(const Profile& other, double scale);
};

/// A scale or an offset that is neither zero nor NaN, and so has bits to count.
inline bool is_number(double scale) { return scale != 0 && !std::isnan(scale); }

Profile profile_of(std::span<const float> values);

/// One row of either side.
struct LineProfile {
  Profile terms;  ///< what is summed over k: Operands::terms
  /// The largest ratio, within a group, of a code less its zero point to the unit of all those.
  /// 0 if the format rounds its terms.
  double code_span = 0;
  /// What a kernel may really sum. It may multiply the codes as they are stored, and take the zero
  /// points and the offsets off afterwards, so here their magnitudes add up.
  Profile gross;
  /// The same with only each scale's power of two: what an accumulator holds.
  Profile accumulated;
  /// The values at their greatest, whichever scales they have so far: one below 1 counts as 1.
  Profile greatest;
  double most_scale = 1;  ///< the most that the scales and the global can multiply a value by
  double factor = 1;      ///< Operands::factor, which may be applied after the sum
  /// The least and the most that codes and scales, in any combination, can multiply a value by.
  double least_factor = 1, most_factor = 1;
  /// A matrix instruction aligns a subnormal operand as if it were the smallest normal number. This
  /// is the largest term that one counts as, or 0 if the line has none.
  double raised = 0;
  /// The terms whose operands a kernel may hold as subnormals of each type. Codes that are not bf16
  /// may be widened to f16, and a scale may be folded into an operand in bf16.
  Profile f16_subnormals, bf16_subnormals;
  bool has_negatives = false;  ///< among its codes less their zero points, or among its scales
};

/// Whether LineProfile::gross can be more than the terms.
bool has_gross_terms(const Format& format, Side side, std::int64_t code_offset);

/// `code_offset` is what a kernel adds to each code, and to its zero point.
LineProfile profile_line(const Operands& operands, Side side, std::int64_t row,
                         std::int64_t code_offset = 0);
std::vector<LineProfile> profile_lines(const Operands& operands, Side side,
                                       std::int64_t code_offset = 0);

}  // namespace gemmgate
