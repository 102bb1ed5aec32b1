// The launches of one case, up to the first that fails a check.
#pragma once

#include <set>

#include "harness/plan/plan.hpp"
#include "harness/replay/capture_refusals.hpp"
#include "harness/replay/launch_queue.hpp"

namespace gemmgate {

struct FailedLaunch {
  FailedCheck failed;
  Trial trial;                            ///< its output is valid until the subject's next launch
  std::optional<Judgement> wrong_values;  ///< absent if the values are right, or there are none
  Cause cause;  ///< what the condition of this launch points to, if the plain launch passed
};

struct CaseLaunches {
  Trial first;
  std::optional<Judgement> judgement;  ///< of the first launch, if it gave an output
  std::optional<FailedLaunch> failure;
  std::vector<Hazard> hazards;
  std::set<std::string> launched;  ///< the kernel instantiations of all its launches
  std::string note;                ///< see notes.hpp
};

/// What a configuration's earlier cases mean for its next one.
struct LaunchHistory {
  /// Counters are zeroed only at the start and after a failure, so that each failure stands alone.
  bool needs_fresh_counters = true;
  /// No launch is queued before the last is checked. One that follows a failure is dropped: it
  /// might hang for nothing, or use up a fault that shows only once.
  bool expects_failures = false;
  CaptureRefusals capture_refusals;
  /// The hazards that a later launch has shown. They are not tried again, as each may cost a crash.
  std::set<HazardId> hazards;
  /// Between cases, it is empty or has the first launches of the next one.
  LaunchQueue queue;
};

/// If the launcher declines the first launch, there are no others, and no failure. `next` may
/// be begun meanwhile. It must then be launched next, or else the history's queue must be dropped.
CaseLaunches launch_case(const CaseContext& context, const Case& each, const Case* next,
                         LaunchHistory& history);

/// The first launch alone, in the spare process if the subject has one.
CaseLaunches launch_case_apart(const CaseContext& context);

}  // namespace gemmgate
