// The files of a report folder, and how to tell gemmgate's own from others of the same name.
#pragma once

#include "base/files.hpp"

namespace gemmgate {

inline constexpr const char* kPageFile = "index.html";
inline constexpr const char* kSummaryFile = "summary.md";
inline constexpr const char* kJunitFile = "junit.xml";
inline constexpr const char* kBenchFile = "bench.csv";
inline constexpr const char* kCoverageFile = "coverage.lcov";

enum class Owner {
  kNobody,    ///< there is no such file
  kGemmgate,  ///< of any release, even if it is damaged
  kSomeoneElse,
};

/// Goes by the file's content. Its name tells which kind of report it would have to be.
Owner owner_of(const Path& file);

/// Where a folder keeps its older results while a run is under way: previous.json, unless someone
/// else's file has that name.
Path previous_results_in(const Path& folder);

}  // namespace gemmgate
