// The launches that follow a case's first. Each changes one thing that a caller may change.
// docs/conditions.md describes them.
#pragma once

#include "harness/plan/plan.hpp"
#include "harness/replay/trial.hpp"

namespace gemmgate {

struct LaterLaunch {
  std::string condition;             ///< what it changes, such as "padded rows"
  std::string prefix;                ///< of a failure's reason; by default "with {condition}: "
  Depth depth = Depth::kExhaustive;  ///< the least at which a case gets it
  bool applies = true;               ///< to this kernel, on this subject
  Variation variation;
  Check check = Check::kNone;
  LaunchKind::Covers covers = LaunchKind::Covers::kMissingOutput;
  HazardId hazard = HazardId::kNone;  ///< what its failure is instead, for want of a promise
  bool repeats_first = false;         ///< a repeatable kernel must give the first launch's bits
  bool may_be_declined = false;
  Cause cause;  ///< what its failure points to, since the plain launch has passed

  LaunchKind kind() const;
};

/// Those that a case of this depth gets, in order. `first` is its first launch.
std::vector<LaterLaunch> later_launches(const CaseContext& context, Depth depth,
                                        const Trial& first);

/// The cause of a later launch's failure. Where something else could explain it as well, one more
/// launch decides, and `failed` keeps its output.
Cause confirmed_cause(const CaseContext& context, const LaterLaunch& later, Trial& failed);

}  // namespace gemmgate
