// Probes are launches at the failing shape, with activations of our own choice. They keep the
// scales of the weights' blocks, and shuffle the weights if that is cheap.
//
// A sparse probe has one activation in each row, and a bias of zero. Each of its outputs should be
// a single product, so it tells what the kernel made of one weight, one activation and their
// scales.
//
// A dense probe has random activations, with random scales and a random bias. It refutes a
// hypothesis that fits only by an accident of the vector's data, such as two equal scales.
#pragma once

#include <deque>
#include <optional>

#include "harness/diagnosis/hypothesis.hpp"
#include "harness/diagnosis/probe_operands.hpp"
#include "harness/diagnosis/sampler.hpp"

namespace gemmgate {

/// One output of a sparse probe.
struct Reading {
  std::size_t launch = 0;
  std::int64_t m = 0, n = 0, k = 0;
  Quantized a, w;
  double got = 0;
  double doubt = 0;  ///< how far rounding may have moved it

  Quantized& of(Side side) { return side == Side::kA ? a : w; }
  const Quantized& of(Side side) const { return side == Side::kA ? a : w; }
  std::int64_t row(Side side) const { return side == Side::kA ? m : n; }
  double expected() const { return a.value() * w.value(); }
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
  Quantized a;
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

  /// The vector's activations, and the weights that probes are launched with.
  DecodedOperands& decoded() { return decoded_; }

  /// With activations of 1 and -1, at k from all over the sum.
  Readout of_ones();
  /// The same, with other token scales in each launch.
  Readout of_token_scales();
  /// With the values that the failing launch had among its activations.
  Readout of_activations();

  /// Whether a wrong output becomes NaN when the codes of one side are filled with `byte`.
  bool byte_gives_nan(Side side, std::uint8_t byte);
  /// Whether one becomes NaN when all token scales are.
  bool token_scale_reaches_output();

 private:
  struct DenseOutput {
    Sample sample;
    double reach = 0;  // how far the rounding of any honest kernel could move it
  };

  Operands make_probe(ProbeScales scales, const FillRow& fill);
  OutputView launch(Operands& probe);
  void launch_dense();
  bool gives_nan(const Operands& activations) const;
  std::vector<std::int64_t> choose_k(std::size_t count);
  Readout read(std::span<const float> values, ProbeScales scales);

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

/// What each code really decodes to, and which scale and zero point each block really got.
Cause infer_values(const Readout& ones, const WrongOutput& output, Probes& probes);
Cause infer_activation_values(const Readout& activations, const WrongOutput& output);
/// Which weights each activation really met, and how often.
Cause infer_pairing(const Readout& ones, const WrongOutput& output, DecodedOperands& decoded);
/// Whose token scale each row really got.
Cause infer_scale_rows(const Readout& token_scales);

}  // namespace gemmgate
