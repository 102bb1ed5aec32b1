// Says where wrong values lie and what caused them, from one output alone.
#pragma once

#include "harness/verdict/judge.hpp"

namespace gemmgate {

/// An output that did not pass, with all that is known of it.
struct WrongOutput {
  const Judge& judge;
  const Configuration& kernel;
  const Claim& claim;
  std::span<const std::uint16_t> words;
  const Judgement& judgement;
};

enum class Effort { kLocate, kFindCause };

/// Sets a failure's first wrong output, where the others lie, and perhaps the cause.
void describe_wrong_values(const WrongOutput& output, Effort effort, Failure& failure);

/// Where the set bits lie: rows, columns, tiles, the ragged edge.
std::string describe_region(const OutputMask& mask, const Configuration& kernel);

/// Recomputes outputs under each hypothesis, and names the one that explains the wrong ones.
Cause find_cause(const WrongOutput& output);

}  // namespace gemmgate
