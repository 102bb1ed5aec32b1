// A case's note says which checks could not be made.
#pragma once

#include "harness/replay/trial.hpp"

namespace gemmgate {

/// A note has a line for each such check.
void add_note(std::string& note, std::string line);

/// Adds a line for each promise that the kernel's other declarations give no way to try.
void note_untried_promises(const CaseContext& context, std::string& note);

}  // namespace gemmgate
