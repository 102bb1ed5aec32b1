// The file of known failures. docs/nightly.md describes it.
#pragma once

#include "harness/results/run.hpp"

namespace gemmgate {

std::vector<KnownFailure> parse_known_failures(std::string_view text, const std::string& file_name);

}  // namespace gemmgate
