// Which patterns a configuration's formats and declarations call for.
#pragma once

#include "generators/pattern.hpp"
#include "harness/configuration.hpp"

namespace gemmgate {

/// What stands in for `dense` where the kernel's roundings keep that from being exact. It goes
/// wherever `dense` goes. Empty for a kernel that needs none.
std::vector<const Pattern*> exact_sums_for(const Configuration& kernel);

/// Each path of the configuration gets all of these.
std::vector<const Pattern*> patterns_for(const Configuration& kernel);

/// For a shape that the user chose, which may be large: the default patterns, the exact sums, and
/// those that test a promise. With `strict`, every promise counts as made.
std::vector<const Pattern*> patterns_at_chosen_shape(const Configuration& kernel, bool strict);

}  // namespace gemmgate
