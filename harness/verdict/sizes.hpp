// How large the numbers behind each output of a vector are. Every error bound is a share of these.
#pragma once

#include <algorithm>
#include <vector>

#include "vectors/routing.hpp"
#include "vectors/vector.hpp"

namespace gemmgate {

/// Of the magnitudes in one row of either side.
struct Norms {
  double norm = 0, sum = 0, largest = 0;

  /// An upper bound on the sum of |x[k] * y[k]|.
  double dot_bound(const Norms& other) const {
    return std::min({norm * other.norm, sum * other.largest, largest * other.sum});
  }
};

/// One row of either side. The first three are those of LineProfile, with all scales.
struct LineSize {
  Norms terms, gross, greatest;
  std::int64_t nonzeros = 0;
  double most_scale = 1;  ///< LineProfile::most_scale
  /// The largest sum of its first values. A zero point of the other side multiplies such sums.
  double drift = 0;
  // Those of LineProfile, with all scales.
  double raised = 0;
  Norms f16_subnormals, bf16_subnormals;
  bool has_negatives = false;
  double aligned_span = 0;  ///< as in exactness.hpp

  /// About the norm of what a kernel may add into its sum and take off again.
  double surplus() const { return std::max(gross.norm - terms.norm, 0.0); }
  /// Becomes the line that has `other`, times `weight`, after its own numbers.
  void append(const LineSize& other, double weight = 1);
};

/// The bias of one output. It is the sum of several where slots are summed.
struct Bias {
  double value = 0;
  double size = 0;  ///< the sum of their magnitudes
};

/// An output that is a sum over slots counts as one long sum, with their rows and their columns
/// end to end. So all bounds hold for it as they are.
struct Sizes {
  /// `code_offset` is what the kernel adds to the codes of the weights.
  Sizes(const Vector& vector, std::int64_t code_offset);

  // `m` is a stored row of the output.
  LineSize column(std::int64_t m, std::int64_t n) const {
    return slots.empty() ? columns[n] : column_of_experts(m, n);
  }
  double column_norm(std::int64_t m, std::int64_t n) const;
  Bias bias(std::int64_t m, std::int64_t n) const;
  std::span<const Slot> slots_of_row(std::int64_t m) const {
    return std::span(slots).subspan(m * slots_per_row, slots_per_row);
  }

  std::vector<LineSize> rows;     ///< for each row of the output, with its routing weights
  std::vector<LineSize> columns;  ///< those of one expert after another
  std::vector<Slot> slots;        ///< empty without experts
  std::int64_t slots_per_row = 0, columns_per_expert = 0;
  /// Each column's terms.norm and its bias, side by side for the loops over a row of outputs.
  std::vector<double> column_norms, biases;
  /// Zero points, offsets or a code offset may go through the sum.
  bool has_surplus = false;
  /// The root mean square of the sums, each over its spread. It is 1 if the products have random
  /// signs and sizes, and more where large activations meet large weights.
  double gain = 1;

 private:
  LineSize column_of_experts(std::int64_t m, std::int64_t n) const;
};

}  // namespace gemmgate
