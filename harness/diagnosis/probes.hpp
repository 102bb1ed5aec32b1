// Probes are launches at the failing shape, with activations of our own choice. They keep the
// weight scales, and shuffle the weights if that is cheap.
//
// A sparse probe has one activation in each row. Each of its outputs should be a single product, so
// it tells what the kernel made of one weight, one activation and their scales.
//
// A dense probe has random activations and token scales. It refutes a hypothesis that fits only by
// an accident of the vector's data, such as two equal scales or a run of zeros.
#pragma once

#include <deque>
#include <optional>

#include "harness/diagnosis/hypothesis.hpp"
#include "harness/diagnosis/sampler.hpp"

namespace gemmgate {

/// One output of a sparse probe.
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

/// What one row of a sparse probe was given.
struct RowInput {
  std::int64_t k = 0;
  float a = 0;
  double token_scale = 0;
};

struct Readout {
  std::vector<ProbeRow> rows;
  /// By launch and row, the rows that are not watched included.
  std::vector<std::vector<RowInput>> inputs;
};

/// Where probes cannot be launched, readouts are empty, and the answer to every question is no.
class Probes {
 public:
  Probes(const WrongOutput& output, Sampler& sampler);

  bool are_possible() const { return possible_; }

  /// Whether dense probes give, in place of a wrong output, a number far from the predicted one.
  bool refute(const Prediction& predict);

  /// The weights that probes are launched with.
  DecodedOperands& weights() { return decoded_; }

  /// With activations of 1 and -1, at k from all over the sum.
  Readout of_ones();
  /// The same, with other token scales in each launch.
  Readout of_token_scales();
  /// With the values that the failing launch had among its activations.
  Readout of_activations();

  /// Whether a wrong output becomes NaN when `operand`, which is a or w, is filled with `byte`.
  bool byte_gives_nan(Operand operand, std::uint8_t byte);
  /// Whether one becomes NaN when all token scales are.
  bool token_scale_reaches_output();

 private:
  enum class TokenScales { kOfVector, kRandom };

  struct DenseOutput {
    Sample sample;
    double reach = 0;  // how far the rounding of any honest kernel could move it
  };

  Operands zero_activations(TokenScales scales);
  OutputView launch(Operands& probe);
  void launch_dense();
  bool gives_nan(const Operands& activations) const;
  std::vector<std::int64_t> choose_k(std::size_t count);
  Readout read(std::span<const float> values, TokenScales scales);

  const WrongOutput& output_;
  Sampler& sampler_;
  bool possible_;
  Random random_{1};
  std::optional<Operands> shuffled_;
  const Operands& weights_;
  DecodedOperands decoded_;
  std::vector<std::int64_t> rows_, columns_;  // those that are watched
  // Samples point into these, so they must not move.
  std::deque<Operands> dense_operands_;
  std::deque<DecodedOperands> dense_decoded_;
  std::vector<DenseOutput> dense_outputs_;
};

// What can be inferred from sparse probes. Each gives no cause unless it accounts for the wrong
// readings.

/// The one of them that is named. If several are, the readings do not tell them apart.
inline Cause only_named(std::vector<Cause> causes) {
  std::erase_if(causes, [](const Cause& cause) { return !cause.is_named(); });
  return causes.size() == 1 ? causes[0] : Cause{};
}

/// What each code really decodes to, and which scale each row, column and group really got.
Cause infer_values(const Readout& ones, const WrongOutput& output, Probes& probes);
Cause infer_activation_values(const Readout& activations, const WrongOutput& output);
/// Which weights each activation really met, and how often.
Cause infer_pairing(const Readout& ones, const WrongOutput& output, DecodedOperands& decoded);
/// Whose token scale each row really got.
Cause infer_scale_rows(const Readout& token_scales);

}  // namespace gemmgate
