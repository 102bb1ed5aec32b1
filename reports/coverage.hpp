// Which lines and branches of the user's code the cases have reached.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "harness/results/code.hpp"

namespace gemmgate {

/// A line, or one outcome of a condition, in all the functions that were compiled from it.
struct Reach {
  std::vector<const ProbedFunction*> reached_in, missed_in;

  bool is_reached() const { return !reached_in.empty(); }
};

/// A condition's column, and its outcome.
using OutcomeKey = std::pair<std::int64_t, std::string>;

struct LineCoverage : Reach {
  std::map<OutcomeKey, Reach> outcomes;
};

/// By file and line. It points into the code.
using SourceCoverage = std::map<std::string, std::map<std::int64_t, LineCoverage>>;
SourceCoverage cover_sources(const ProbedCode& code);

/// What was not reached on a line, in sentences.
std::vector<std::string> describe_gaps(const LineCoverage& line);
/// The path without the folder that all the sources share.
std::string short_path(const ProbedCode& code, const std::string& file);

/// "coverage: 41 of 42 lines, 17 of 20 branches", and the first few places that are missing.
std::string coverage_line(const ProbedCode& code);
/// One line for each gap.
std::vector<std::string> coverage_details(const ProbedCode& code);

/// In the format that lcov's genhtml reads.
std::string lcov_report(const ProbedCode& code);

}  // namespace gemmgate
