// Hypotheses about wrong outputs. Each family lives in a file of its own, and has a row in the
// table in cause.cpp.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "harness/diagnosis/diagnosis.hpp"
#include "harness/diagnosis/sample.hpp"

namespace gemmgate {

class Probes;
class Sampler;

/// What hypotheses are proposed for, and tried on: a sample of a launch's wrong outputs.
struct Evidence {
  const Vector& vector;
  const Configuration& kernel;
  const Claim& claim;
  const NumberType& output;
  const Vocabulary& vocabulary;
  std::int64_t rows = 0;  ///< of the launch
  std::vector<Sample> wrong;
  Probes& probes;

  const Operands& operands() const { return vector.operands; }
  bool spans_rows_and_columns() const {
    return std::ranges::any_of(wrong,
                               [&](const Sample& sample) { return sample.m != wrong[0].m; }) &&
           std::ranges::any_of(wrong, [&](const Sample& sample) { return sample.n != wrong[0].n; });
  }
  /// Whether the wrong outputs show nothing of their sums: all are zero, or all the bias alone.
  bool are_all_zero() const {
    return std::ranges::all_of(wrong, [](const Sample& sample) { return sample.got == 0; }) ||
           std::ranges::all_of(wrong, [&](const Sample& sample) {
             return sample.got == round_to(output, sample.bias);
           });
  }
  /// Whether each wrong output is a single product, of which any change looks like many faults.
  bool single_products() const {
    return std::ranges::all_of(wrong, [](const Sample& sample) {
      return std::ranges::count(sample.a->terms, 0.0) + 1 >= sample.depth();
    });
  }
  bool matches(const Sample& sample, double prediction) const {
    // A value that f32 cannot hold was rounded on its way. One that it can may sit on a tie.
    const bool rounded = static_cast<float>(prediction) != prediction;
    const double sum = prediction - sample.bias;
    const double slack =
        sample.slack + (rounded ? std::max(std::abs(prediction), std::abs(sum)) * 0x1p-22 : 0);
    return rounds_from(sample.got, prediction, slack, output) ||
           (claim.rounds_before_bias &&
            rounds_from(sample.got, round_to(output, sum) + sample.bias, slack, output));
  }
};

/// What the kernel would have had just before its final rounding.
using Prediction = std::function<double(const Sample&)>;

/// How a kernel says that it rounds in some way on purpose.
struct Declaration {
  std::string text;  ///< in the user's words; empty if there is no such thing
  /// What it would then claim. Absent for another format, which this vector cannot judge.
  std::optional<Claim> claim;
};

Declaration declare_partials(const Evidence& evidence, const NumberType& type);
/// The end of a cause's sentence. Empty if the output would fail all the same.
std::string advise(const Declaration& declaration, const WrongOutput& output);

struct Hypothesis {
  /// One without an id is never named, and only keeps others from being named.
  Cause cause;
  Prediction predict;
  /// The base-2 logarithm of how many alternatives were searched to find it.
  double searched = 0;
  /// Gives way to any other hypothesis that explains as much.
  bool last_resort = false;
  /// Says too little unless it also predicts which outputs are right.
  bool needs_right_outputs = false;
  Declaration declaration;
};

using Hypotheses = std::vector<Hypothesis>;

void propose_k_ranges(const Evidence& evidence, Hypotheses& hypotheses);
void propose_pairings(const Evidence& evidence, Hypotheses& hypotheses);
void propose_encodings(const Evidence& evidence, Hypotheses& hypotheses);
void propose_zero_points(const Evidence& evidence, Hypotheses& hypotheses);
void propose_blocks(const Evidence& evidence, Hypotheses& hypotheses);
void propose_biases(const Evidence& evidence, Hypotheses& hypotheses);
void propose_declarations(const Evidence& evidence, Hypotheses& hypotheses);
void propose_scales(const Evidence& evidence, Hypotheses& hypotheses);
void propose_roundings(const Evidence& evidence, Hypotheses& hypotheses);
void propose_accumulators(const Evidence& evidence, Hypotheses& hypotheses);
void propose_misplacements(const Evidence& evidence, Hypotheses& hypotheses);

// Causes that show in where the wrong outputs lie, and need no hypothesis about their values.

/// Says if the wrong outputs are those that still hold the poison word.
Cause find_unwritten_outputs(const WrongOutput& output);
/// Says if the wrong outputs are what the last tile holds for its columns past N, one row down.
Cause find_spilled_columns(const Evidence& evidence, const Judgement& judgement);
/// Says if the wrong outputs are zero, whatever the activations are. `nearby` are right ones in
/// their rows and columns.
Cause find_zero_outputs(const Evidence& evidence, std::span<const Sample> nearby);
/// For outputs that should be NaN and are numbers: says which operand held the NaN.
Cause describe_lost_nans(std::span<const Sample> lost);

// For errors that no hypothesis gives bit for bit. Each says if its kind of rounding comes close.

Cause resembles_narrow_accumulator(const Evidence& evidence);
Cause resembles_narrow_partials(const Evidence& evidence, const WrongOutput& output,
                                const Sampler& sampler);
Cause resembles_code_offset(const Evidence& evidence, const WrongOutput& output);

}  // namespace gemmgate
