// The operands of a launch as numbers, and single outputs that can be computed again from them.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "vectors/operands.hpp"

namespace gemmgate {

class DecodedOperands;

/// One output, with all that is needed to compute it again.
struct Sample {
  DecodedOperands* launch = nullptr;  ///< for the other rows and columns
  std::int64_t m = 0, n = 0;
  double got = 0, expected = 0;
  double slack = 0;  ///< what accumulation may plausibly have added before the final rounding
  double token_scale = 1;
  std::span<const float> a, w;     ///< unscaled values
  std::span<const double> scales;  ///< the weights', one for each group
  std::int64_t group_size = 1;
  double column_scale = 1;  ///< scales[0] where it belongs to the whole column, and else 1

  /// The sum over k of product(k), with all the scales.
  template <class Product>
  double sum(Product product) const {
    double total = 0;
    for (std::size_t group = 0; group < scales.size(); ++group)
      total += group_sum(group, product) * scales[group];
    return total * token_scale;
  }
  /// The true sum, with scale(group) in place of each weight scale, and no token scale.
  template <class Scale>
  double rescaled(Scale scale) const {
    double total = 0;
    for (std::size_t group = 0; group < scales.size(); ++group)
      total += group_sums[group] * scale(group);
    return total;
  }
  template <class Product>
  double group_sum(std::int64_t group, Product product) const {
    double total = 0;
    for (std::int64_t k = group * group_size; k < (group + 1) * group_size; ++k)
      total += product(k);
    return total;
  }
  double product(std::int64_t k) const { return static_cast<double>(a[k]) * w[k]; }
  /// The true sum of the products from `first` up to `end`, with all the scales.
  double part(std::int64_t first, std::int64_t end) const {
    return prefix_sums[end] - prefix_sums[first];
  }

  std::vector<double> group_sums, prefix_sums;
};

/// Decodes each row and column when it is first asked for.
class DecodedOperands {
 public:
  struct Column {
    std::vector<float> values;
    std::vector<double> scales;
  };

  /// Both must outlive it. They are the same operands, unless the launch is a probe.
  DecodedOperands(const Operands& activations, const Operands& weights)
      : activations_(activations), weights_(weights) {}

  /// m may lie past the stored rows, which then repeat.
  const std::vector<float>& row(std::int64_t m);
  double token_scale(std::int64_t m) const {
    return activations_.factor(Side::kA, m % activations_.shape.m);
  }
  const Column& column(std::int64_t n);
  /// It has no slack.
  Sample sample(std::int64_t m, std::int64_t n, double got);

 private:
  const Operands& activations_;
  const Operands& weights_;
  std::map<std::int64_t, std::vector<float>> rows_;
  std::map<std::int64_t, Column> columns_;
};

}  // namespace gemmgate
