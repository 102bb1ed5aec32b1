// Causes that lie in a launch's surroundings, not in its arithmetic. They are found by launching
// the case again, which overwrites the output of any launch but its first.
#pragma once

#include "harness/replay/trial.hpp"

namespace gemmgate {

/// Lifts one hostile condition at a time. Returns `from_values` unless that shows a better cause.
Cause refine_by_experiment(const CaseContext& context, const Trial& failed,
                           const Judgement& judgement, const Cause& from_values);

/// Whether a launch that fails every time here passes in a new process.
bool needs_earlier_launches(const CaseContext& context, const Trial& failed);

/// For outputs that pass, but differ between two launches with the same inputs.
Cause explain_variation(const CaseContext& context, const Trial& repeated);

/// For any failure with padded rows, since the case has passed with dense ones.
Cause stride_ignored();

}  // namespace gemmgate
