// Says where wrong values lie and what caused them.
#pragma once

#include <functional>

#include "harness/verdict/judge.hpp"
#include "harness/vocabulary.hpp"

namespace gemmgate {

/// Launches the failing shape with other operands, in dense rows. If they have no weights, the
/// vector's stay. The output is valid until the next launch, and empty if there was none.
using LaunchProbe = std::function<OutputView(const Operands& operands)>;

/// An output that did not pass, with all that is known of it.
struct WrongOutput {
  const Judge& judge;
  const Configuration& kernel;
  const Claim& claim;
  OutputView words;
  const Judgement& judgement;
  const Vocabulary& vocabulary = kPluginVocabulary;
  /// Null for an output that was made elsewhere, or that is another on each launch.
  LaunchProbe launch_probe = nullptr;

  const Operands& operands() const { return judge.vector().operands; }
  std::int64_t rows() const { return words.size() / operands().shape.n; }
  double got(std::int64_t m, std::int64_t n) const {
    return words.value(m * operands().shape.n + n);
  }
};

enum class Effort {
  kLocate,
  kMapFinely,
  kFindCause,
};

/// Sets a failure's first wrong output, where the others lie, and perhaps the cause.
void describe_wrong_values(const WrongOutput& output, Effort effort, Failure& failure);

/// Where the set bits lie: rows, columns, tiles, the ragged edge.
std::string describe_region(const OutputMask& mask, const Configuration& kernel);

/// What the kernel computed instead, if the values tell that beyond doubt.
Cause find_cause(const WrongOutput& output);

}  // namespace gemmgate
