// An audit compares two plug-ins, but their kernels may lie in shared libraries. If one was
// rebuilt, or the loader finds the other side's, both sides run the same code and would be found
// identical.
#pragma once

#include "workflows/audit_side.hpp"

namespace gemmgate {

/// Fails if a side runs a library that is not its own. Each check needs that side's file, so it is
/// left out for a recorded one. Returns a warning for each library that both sides rightly load.
std::vector<std::string> check_libraries(const AuditSide& before, const AuditSide& after);

}  // namespace gemmgate
