// `gemmgate list`.
#pragma once

#include "harness/configuration.hpp"

namespace gemmgate {

std::string list_configurations(const SubjectInfo& subject,
                                const std::vector<Configuration>& kernels);

}  // namespace gemmgate
