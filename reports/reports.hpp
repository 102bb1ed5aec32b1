// One function for each kind of report, each in a file of its own.
#pragma once

#include "base/files.hpp"
#include "reports/trends.hpp"

namespace gemmgate {

struct Report {
  const Run& run;
  Summary summary;
  Trends trends;
};

struct TerminalStyle {
  bool color = false;
  bool verbose = false;  ///< every configuration and every failure, however long that gets
};

std::string terminal_report(const Report& report, TerminalStyle style);
/// Only the failures of the terminal report.
std::string terminal_failures(const Report& report, TerminalStyle style);
std::string json_report(const Report& report);
std::string junit_report(const Report& report);
std::string html_report(const Report& report);
std::string markdown_report(const Report& report);

inline constexpr const char* kResultsFile = "results.json";

/// Whether a path was meant for read_results: a folder or a JSON file, even a missing one.
bool may_be_results(const Path& path);
/// Reads a results.json, or the one in a report folder.
Run read_results(const Path& path);
Run parse_results(std::string_view text, const std::string& file_name);

/// Joins the shards of one run, and fails unless they are all there, once each.
Run merge_shards(std::vector<Run> shards, const std::vector<Path>& names);

}  // namespace gemmgate
