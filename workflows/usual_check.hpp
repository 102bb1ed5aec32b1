// The check that gemmgate replaces, to compare catch rates with.
#pragma once

#include "harness/subject.hpp"

namespace gemmgate {

/// What most test programs do: Gaussian inputs at a few shapes, clean buffers, one launch, and a
/// limit of 5e-3 on the relative error of the whole output.
bool usual_check_fails(Subject& subject, const Configuration& kernel);

}  // namespace gemmgate
