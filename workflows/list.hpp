// `gemmgate list`.
#pragma once

#include "workflows/planning.hpp"

namespace gemmgate {

/// The configurations that the filters select, each with the paths of its launcher.
std::string list_configurations(Subject& loaded, const std::vector<std::string>& filters);

}  // namespace gemmgate
