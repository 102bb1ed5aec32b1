// An audit compares two plug-ins, but their kernels may lie in a shared library that both load. If
// that was rebuilt, the old side runs the new code, and would be found identical to itself.
#pragma once

#include "harness/configuration.hpp"

namespace gemmgate {

/// Fails if the old plug-in loads a library of the new side that has changed since it was built.
/// Returns a warning for each other library that they share.
std::vector<std::string> check_shared_libraries(const SubjectInfo& before, const SubjectInfo& after);

}  // namespace gemmgate
