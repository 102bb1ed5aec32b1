// Probes are launches at the failing shape and weights, with one activation in each row. Each of
// their outputs should be a single product, so it tells what the kernel made of one weight, one
// activation and their scales.
#pragma once

#include <optional>

#include "harness/diagnosis/sampler.hpp"

namespace gemmgate {

/// One output of a probe.
struct Reading {
  std::size_t launch = 0;
  std::int64_t m = 0, n = 0, k = 0;
  double a = 0, w = 0, weight_scale = 0, token_scale = 0;
  double got = 0;
  double doubt = 0;  ///< how far rounding may have moved it

  double expected() const { return a * w * weight_scale * token_scale; }
  /// A NaN or an infinity could have come from anywhere.
  bool tells() const { return std::isfinite(got) && std::isfinite(expected()); }
  bool fits(double value) const { return !tells() || std::abs(got - value) <= doubt; }
  /// Whether it differs from `value` by more than a few roundings to 8 bits could do.
  bool is_far_from(double value) const {
    return std::abs(got - value) > 2 * doubt + 0x1p-6 * std::abs(value);
  }
  bool is_wrong() const { return tells() && is_far_from(expected()); }
};

/// One row of one probe, with a reading for each of the columns that are watched.
struct ProbeRow {
  std::int64_t m = 0, k = 0;
  std::vector<Reading> readings;

  bool is_wrong() const { return std::ranges::any_of(readings, &Reading::is_wrong); }
};

struct Readout {
  std::vector<ProbeRow> rows;
  /// Where each row had its activation in each launch, the rows that are not watched included.
  std::vector<std::vector<std::int64_t>> places;
};

class Probes {
 public:
  Probes(const WrongOutput& output, Sampler& sampler);

  bool are_possible() const { return possible_; }
  /// With activations of 1, at k from all over the sum. They are launched when first asked for.
  const Readout& of_ones();
  /// With the values that the failing launch had among its activations.
  Readout of_activations();
  /// Whether a wrong output becomes NaN when `operand`, which is a or w, is filled with `byte`.
  bool byte_gives_nan(Operand operand, std::uint8_t byte);
  /// Whether one becomes NaN when all token scales are.
  bool token_scale_reaches_output();

 private:
  Operands zero_activations() const;
  bool gives_nan(const Operands& activations) const;
  std::vector<std::int64_t> choose_k(std::size_t count);
  Readout read(std::span<const float> values);

  const WrongOutput& output_;
  Sampler& sampler_;
  bool possible_;
  Random random_{1};
  std::vector<std::int64_t> rows_, columns_;  // those that are watched
  std::optional<Readout> ones_;
};

// What can be inferred from probes. Each gives no cause unless it accounts for the wrong readings.

/// What each code really decodes to, and which scale each row, column and group really got.
Cause infer_values(const Readout& readout, const WrongOutput& output);
Cause infer_activation_values(const Readout& readout, const WrongOutput& output);
/// Which weights each activation really met, and how often.
Cause infer_pairing(const Readout& readout, const WrongOutput& output, Sampler& sampler);

}  // namespace gemmgate
