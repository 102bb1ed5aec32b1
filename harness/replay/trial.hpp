// A trial is one launch of a case. However its inputs were rearranged, its output is brought back
// to what a plain launch gives, so that the same judge serves them all.
#pragma once

#include "harness/verdict/checks.hpp"

namespace gemmgate {

/// How a trial differs from the plain launch of its case.
struct Variation {
  Conditions conditions;
  /// The rows in reverse order and negated: other inputs, whose answer is known all the same.
  bool mirrored = false;
  bool padded = false;  ///< row strides beyond K and N

  LaunchKind kind() const {
    if (mirrored) return LaunchKind::kMirrored;
    if (padded) return LaunchKind::kPadded;
    return conditions.through_graph ? LaunchKind::kGraph : LaunchKind::kPlain;
  }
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

/// The subject has two places for outputs. A case's first output stays in one, to be compared with
/// those of its later launches, which overwrite each other in the second.
inline constexpr int kFirstOutput = 0, kLaterOutput = 1;

/// All that it takes to launch one case. The subject already has the vector's weights.
struct CaseContext {
  Subject& subject;
  const Judge& judge;
  const Configuration& kernel;
  Claim claim;
  std::int64_t m;

  /// The output stays valid until `slot` is used again.
  Trial run(const Variation& variation, int slot = kLaterOutput) const;
  /// The plain launch of the stored rows.
  Launch plain_launch() const;
  Judgement judged(const Trial& trial) const { return judge(trial.output, claim); }
  const Vocabulary& words() const { return *subject.info().words; }
  bool passes(const Variation& variation) const;
  MirroredLaunch as_launched(const Trial& mirrored) const;
};

}  // namespace gemmgate
