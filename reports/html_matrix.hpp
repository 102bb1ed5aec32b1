// The two overviews of the HTML report: which cases ran, and how the error grows with K.
#pragma once

#include "reports/reports.hpp"

namespace gemmgate {

/// Configurations by sizes of M, of N and of K. Passing families share a row if there are many.
std::string matrix_of_sizes(const Report& report);
/// A chart of each family's relative error against K. Empty if the run has too few K for one.
std::string error_against_k(const Report& report);

/// Where a failing configuration's cards are on the page.
std::string anchor_of(const std::string& kernel);

}  // namespace gemmgate
