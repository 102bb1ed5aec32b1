#pragma once

#include "reports/summary.hpp"

namespace gemmgate {

/// What a reader must know beside the verdict: lowered demands, patterns among the failures, checks
/// that could not be made, and known failures that are out of date.
std::vector<std::string> write_notes(const Run& run, const Summary& summary);

}  // namespace gemmgate
