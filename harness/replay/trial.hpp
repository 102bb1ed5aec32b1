// One launch in one of its variations, with the output brought back to what a plain launch gives.
#pragma once

#include "harness/subject.hpp"
#include "harness/verdict/judge.hpp"

namespace gemmgate {

struct Variation {
  Conditions conditions;
  /// The rows in reverse order and negated: other inputs, whose answer is known all the same.
  bool mirrored = false;
  bool padded = false;  ///< row strides beyond K and N
};

struct Trial {
  Variation variation;
  LaunchReport report;
  std::span<const std::uint16_t> output;  ///< [m][N]; empty unless the launch ran

  bool ran() const { return report.outcome == Outcome::kRan; }
};

/// The launch of a mirrored trial as the kernel saw it, which is what a diagnosis must describe.
struct MirroredLaunch {
  Vector vector;
  std::vector<std::uint16_t> output;
};

/// A configuration, a vector and an M. The subject already has the vector's weights.
struct Rig {
  Subject& subject;
  const Judge& judge;
  const Configuration& kernel;
  Claim claim;
  std::int64_t m;

  /// The output stays valid until `slot` is used again.
  Trial run(const Variation& variation, int slot) const;
  /// The plain launch of the stored rows.
  Launch plain_launch() const;
  Judgement judged(const Trial& trial) const { return judge(trial.output, claim); }
  bool passes(const Variation& variation) const;
  MirroredLaunch as_launched(const Trial& mirrored) const;
};

}  // namespace gemmgate
