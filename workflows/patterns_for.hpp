// Which patterns a configuration's formats and declarations call for.
#pragma once

#include "generators/pattern.hpp"
#include "harness/configuration.hpp"

namespace gemmgate {

/// Each path of the configuration gets all of these.
std::vector<const Pattern*> patterns_for(const Configuration& kernel);

}  // namespace gemmgate
