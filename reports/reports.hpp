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
inline constexpr const char* kPreviousFile = "previous.json";

/// Writes all the reports but the terminal's into a folder.
void write_report_folder(const Report& report, const Path& folder);
/// Replaces a folder's reports with ones that say that nothing was tested, so that a run which is
/// refused or killed leaves no older verdict behind. The older results stay as previous.json until
/// a run completes; if they are among the command's `inputs`, they stay where they are.
void claim_report_folder(const Path& folder, const std::string& command,
                         const std::vector<Path>& inputs);
/// Puts the cause of exit status 2 into a claimed folder. Results that are there are kept.
void record_refusal(const Path& folder, const std::string& command, const std::string& cause);

/// Reads a results.json, or the one in a report folder.
Run read_results(const Path& path);
Run parse_results(std::string_view text, const std::string& file_name);

struct History {
  std::vector<Run> runs;
  std::vector<std::string> warnings;  ///< one for each run that could not be read
};
/// Each path is a results.json, a report folder, or a folder of report folders.
History read_history(const std::vector<Path>& paths);

/// Joins the shards of one run, and fails unless they are all there, once each.
Run merge_shards(std::vector<Run> shards, const std::vector<Path>& names);

}  // namespace gemmgate
