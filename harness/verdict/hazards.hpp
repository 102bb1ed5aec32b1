// Which failures are only hazards, because the kernel has not made the promise that they break.
#pragma once

#include "harness/results/case_result.hpp"

namespace gemmgate {

/// The hazard that wrong values on such a vector are. kNone if they are a failure.
HazardId hazard_of_vector(const VectorTraits& traits, const Configuration& kernel);

/// Adds to `what_went_wrong` how the user can make a failure of it.
Hazard make_hazard(HazardId id, std::string_view what_went_wrong, const Vocabulary& words);

}  // namespace gemmgate
