#pragma once

#include "harness/results/run.hpp"

namespace gemmgate {

/// The user's sources, with the lines that no case reached and the mutants that survived. The run
/// must have coverage.
std::string annotated_sources(const Run& run);

}  // namespace gemmgate
