// A report folder, which always speaks of the last run that was started in it.
#pragma once

#include <optional>

#include "base/file_lock.hpp"
#include "reports/reports.hpp"

namespace gemmgate {

/// What a run says about itself when it takes a report folder.
struct FolderClaim {
  Path folder;
  std::string command;
  std::vector<Path> inputs;  ///< the files that the run reads, none of which may be replaced
  /// The run only makes reports from results, so the folder's own may be its one input.
  bool remakes_reports = false;
  bool has_times = false;  ///< it will write bench.csv
};

/// One run's hold on a report folder. It replaces and removes only files that gemmgate wrote.
class ReportFolder {
 public:
  /// Replaces the folder's reports with ones that say that nothing was tested, so that a run which
  /// is refused or killed leaves no older verdict behind. The older results stay as previous.json
  /// until a run completes.
  ///
  /// Fails without touching the folder if an input is among its reports, or if another run holds
  /// it. Also fails if someone else's file has the name of a report.
  explicit ReportFolder(FolderClaim claim);

  /// Writes all the reports but the terminal's. If that fails, no file is left that says PASS.
  void write(const Report& report) const;
  /// Puts the cause of exit status 2 into the folder, if it can. Results that are there are kept.
  void record_refusal(const std::string& cause) const;
  /// Lets other runs have the folder, as the destructor does.
  void unlock() { lock_.reset(); }

 private:
  Path results_file() const { return claim_.folder / kResultsFile; }
  /// The files that speak of the last run: the pages, and results.json.
  std::vector<Path> report_files() const;
  void protect_inputs() const;
  /// Says which file of someone else's is in the way of a report. Empty if none is.
  std::string find_obstacle(bool has_times, bool has_coverage) const;
  void withdraw_verdict(const std::string& cause) const;
  void write_refusal(const std::string& cause) const;
  void write_pages(const Report& report) const;
  void remove_pages() const;

  FolderClaim claim_;
  bool results_are_input_;
  std::optional<FileLock> lock_;
};

}  // namespace gemmgate
