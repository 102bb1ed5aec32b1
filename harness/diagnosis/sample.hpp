// The operands of a launch as numbers, and single outputs that can be computed again from them.
#pragma once

#include <array>
#include <map>
#include <span>
#include <vector>

#include "vectors/operands.hpp"

namespace gemmgate {

inline constexpr std::array kSides{Side::kA, Side::kW};

/// One activation or one weight, taken apart.
struct Quantized {
  double code = 0, zero = 0, scale = 1, offset = 0, global = 1;

  /// Without the format's `round`.
  double value() const { return ((code - zero) * scale + offset) * global; }
  /// The same with another code.
  double value_of(double other) const { return ((other - zero) * scale + offset) * global; }
};

/// One row of either side. A hypothesis changes a copy of it, and evaluates that again.
struct DecodedLine {
  DecodedLine(const Operands& operands, Side owner, std::int64_t index);

  Side side;
  const Format* format;
  std::vector<float> codes;  ///< the element's values, before any zero point is taken off
  std::vector<Scaling> groups;
  std::int64_t group_size;
  const NumberType* round;
  double global;

  /// The value at k is factor * terms[k]. The factor has all that can be applied after the sum.
  std::vector<double> terms;
  double factor = 1;
  /// Works those two out from the rest.
  void evaluate();

  const Scaling& group_at(std::int64_t k) const { return groups[k / group_size]; }
  Quantized at(std::int64_t k) const {
    const Scaling& group = group_at(k);
    return {codes[k], group.zero, group.scale, group.offset, global};
  }
};

/// The sum over k of the products of their values.
double dot(const DecodedLine& a, const DecodedLine& w);

class DecodedOperands;

/// One output, with all that is needed to compute it again.
struct Sample {
  DecodedOperands* launch = nullptr;  ///< for the other rows and columns
  std::int64_t m = 0, n = 0;
  double got = 0, expected = 0;
  double slack = 0;  ///< what accumulation may plausibly have added before the final rounding
  const DecodedLine *a = nullptr, *w = nullptr;
  double bias = 0;
  std::vector<double> prefix_sums;

  const DecodedLine& line(Side side) const { return side == Side::kA ? *a : *w; }
  std::int64_t row(Side side) const { return side == Side::kA ? m : n; }
  std::int64_t depth() const { return std::ssize(a->codes); }
  /// What a kernel may apply to the sum once it is complete.
  double factor() const { return a->factor * w->factor; }
  /// The true sum of the products from `first` up to `end`, with all the scales.
  double part(std::int64_t first, std::int64_t end) const {
    return prefix_sums[end] - prefix_sums[first];
  }
  /// The true result without its bias.
  double sum() const { return expected - bias; }
};

/// Decodes each row of either side when it is first asked for.
class DecodedOperands {
 public:
  /// Both must outlive it. They are the same operands, unless the launch is a probe. The bias comes
  /// with the call.
  DecodedOperands(const Operands& call, const Operands& weights) : call_(call), weights_(weights) {}

  // A row of the activations may lie past the stored ones, which then repeat.
  const DecodedLine& line(Side side, std::int64_t row);
  Scaling scaling(Side side, std::int64_t row, std::int64_t group) const {
    return holder(side).scaling(side, row % holder(side).rows(side), group);
  }

  double bias(std::int64_t n) const { return call_.bias_at(n); }
  const Bytes& bias_bytes() const { return call_[Operand::kBias]; }
  /// It has no slack.
  Sample sample(std::int64_t m, std::int64_t n, double got);

 private:
  const Operands& holder(Side side) const { return side == Side::kA ? call_ : weights_; }

  const Operands& call_;
  const Operands& weights_;
  std::map<std::pair<Side, std::int64_t>, DecodedLine> lines_;
};

}  // namespace gemmgate
