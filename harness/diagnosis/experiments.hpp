// Causes that lie in a launch's surroundings, not in its arithmetic. Each is found by launching
// the case again with one thing changed, and each function gives no cause if that changes nothing.
#pragma once

#include "harness/diagnosis/lab.hpp"

namespace gemmgate {

/// What came of launching a failure again, first as it was and then in other orders of blocks.
struct Repeats {
  int launches = 0, failures = 0;
  bool vary = false;  ///< by more than an honest sum in another order would

  bool always_fail() const { return failures == launches; }
};

Repeats repeat_launch(Lab& lab, Variation failing);
/// Tries many more orders, for a failure that did not come back in the first few.
bool fails_in_some_order(Lab& lab, Variation failing);

// The hostile conditions.

Cause find_counters_left_set(Lab& lab, Variation failing);
Cause find_wrong_stream(Lab& lab, const Variation& failing);
/// Which poison reaches the output: that of the workspace, of a guard, or of the output itself.
Cause find_poison_source(Lab& lab, const Variation& failing, const Judgement& judgement);

// What earlier launches leave behind, in history.cpp.

/// For an output that changes for a few launches after each change of inputs, and then settles.
Cause find_stale_data(Lab& lab, const Variation& failing);
/// For a launch that fails every time: whether new addresses, another launch before it or a new
/// process make a difference, and if so, what was kept.
Cause find_kept_state(Lab& lab, const Variation& failing);
/// For one that fails now and then: whether it always is the same launch of a process that does.
Cause find_failing_turn(Lab& lab, const Variation& failing);
/// Whether the output depends on a launch at another M before it, or on what that was given.
Cause find_leftovers(Lab& lab, const Variation& failing);

/// For outputs that pass, but differ between two launches with the same inputs.
Cause explain_changing_bits(Lab& lab, const Trial& repeated);

}  // namespace gemmgate
