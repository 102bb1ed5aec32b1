#include "reports/folder.hpp"

#include <algorithm>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "reports/coverage.hpp"
#include "reports/ownership.hpp"
#include "reports/tables.hpp"

namespace gemmgate {
namespace {

namespace fs = std::filesystem;

constexpr std::uintmax_t kLargestRefusal = 1 << 16;
constexpr const char* kLockFile = ".gemmgate.lock";
constexpr std::array kPages{kJunitFile, kPageFile, kSummaryFile, kBenchFile, kCoverageFile};

bool is_ours(const Path& file) { return owner_of(file) == Owner::kGemmgate; }

void write_unless_foreign(const Path& file, std::string_view content) {
  if (owner_of(file) != Owner::kSomeoneElse) write_file(file, content);
}

// Removing a file takes no space, so it works on a full disk.
void remove_if_ours(const Path& file) {
  std::error_code ignored;
  if (is_ours(file)) fs::remove(file, ignored);
}

bool holds_refusal(const Path& file) {
  std::error_code unreadable;
  if (fs::file_size(file, unreadable) > kLargestRefusal || unreadable) return false;
  try {
    return read_results(file).never_started();
  } catch (const Error&) {
    return false;
  }
}

// An input that does not exist is not counted: it ends the run before any results are written.
bool is_only_input(const Path& file, const std::vector<Path>& inputs) {
  std::error_code absent;
  const auto is_file = [&](const Path& input) { return fs::equivalent(input, file, absent); };
  const auto exists = [&](const Path& input) { return fs::exists(input, absent); };
  return std::ranges::any_of(inputs, is_file) && std::ranges::count_if(inputs, exists) == 1;
}

}  // namespace

ReportFolder::ReportFolder(FolderClaim claim)
    : claim_(std::move(claim)),
      results_are_input_(claim_.remakes_reports && is_only_input(results_file(), claim_.inputs)) {
  protect_inputs();
  make_folder(claim_.folder);
  if (lock_.emplace(claim_.folder / kLockFile).held_elsewhere())
    fail("another run is writing its reports to {}; give each run a folder of its own",
         claim_.folder.string());

  const std::string obstacle = find_obstacle(claim_.has_times, /*has_coverage=*/false);
  if (obstacle.empty()) {
    withdraw_verdict("the run has not finished a case");
    return;
  }
  // A folder that holds no verdict of ours is left as it is.
  if (std::ranges::any_of(report_files(), is_ours)) withdraw_verdict(obstacle);
  throw Error(obstacle);
}

void ReportFolder::write(const Report& report) const {
  make_folder(claim_.folder);
  const std::string obstacle =
      find_obstacle(report.run.bench.has_value(), report.run.subject.has_probes);
  if (!obstacle.empty()) throw Error(obstacle);

  // Results that are the run's input are never replaced by those of a run that stopped.
  const bool complete = report.run.stopped.empty();
  if (complete || !results_are_input_) write_file(results_file(), json_report(report));
  try {
    write_pages(report);
  } catch (const std::exception&) {
    remove_pages();
    if (report.summary.verdict.exit_status == kExitPassed && !results_are_input_)
      remove_if_ours(results_file());
    throw;
  }
  if (complete) remove_if_ours(previous_results_in(claim_.folder));
}

void ReportFolder::record_refusal(const std::string& cause) const {
  try {
    write_refusal(cause);
  } catch (const std::exception&) {
    remove_pages();  // The caller reports the first error, which matters more than this one.
  }
}

std::vector<Path> ReportFolder::report_files() const {
  std::vector<Path> files{results_file()};
  for (const char* name : kPages) files.push_back(claim_.folder / name);
  return files;
}

void ReportFolder::protect_inputs() const {
  std::vector<Path> outputs = report_files();
  outputs.push_back(previous_results_in(claim_.folder));
  for (const Path& output : outputs) {
    if (owner_of(output) == Owner::kSomeoneElse) continue;  // It is never written.
    if (results_are_input_ && output == results_file()) continue;
    for (const Path& input : claim_.inputs) {
      require_distinct(input, output);
      // The claim would make a missing previous.json, which the run would then read and remove.
      if (!fs::exists(input) && fs::weakly_canonical(input) == fs::weakly_canonical(output))
        require_readable(input);
    }
  }
}

std::string ReportFolder::find_obstacle(bool has_times, bool has_coverage) const {
  for (const Path& file : report_files()) {
    const bool is_written = (has_times || file.filename() != kBenchFile) &&
                            (has_coverage || file.filename() != kCoverageFile);
    if (is_written && owner_of(file) == Owner::kSomeoneElse)
      return strfmt("{} is not a file that gemmgate wrote; move it, or report to another folder",
                    file.string());
  }
  return "";
}

void ReportFolder::withdraw_verdict(const std::string& cause) const {
  const bool has_old_results = !results_are_input_ && is_ours(results_file());
  const Path previous = previous_results_in(claim_.folder);
  remove_if_ours(claim_.folder / kJunitFile);
  remove_if_ours(claim_.folder / kBenchFile);
  remove_if_ours(claim_.folder / kCoverageFile);
  try {
    // While there are previous results, no run has completed since, so they are the ones to keep.
    if (has_old_results && !holds_refusal(results_file()) && !fs::exists(previous))
      fs::rename(results_file(), previous);
    if (has_old_results) remove_if_ours(results_file());
    write_refusal(cause);
  } catch (const std::exception&) {
    remove_pages();
    if (has_old_results) remove_if_ours(results_file());
    throw;
  }
}

void ReportFolder::write_refusal(const std::string& cause) const {
  const Run run{.command = claim_.command, .started = utc_now(), .stopped = cause};
  const Report report{.run = run, .summary = summarize(run)};
  if (!results_are_input_ && (!fs::exists(results_file()) || holds_refusal(results_file())))
    write_file(results_file(), json_report(report));
  write_pages(report);
}

// junit.xml is the last, so that a run which is killed in between is not green on a CI server.
void ReportFolder::write_pages(const Report& report) const {
  const Run& run = report.run;
  write_unless_foreign(claim_.folder / kPageFile, html_report(report));
  write_unless_foreign(claim_.folder / kSummaryFile, markdown_report(report));
  if (run.bench) {
    write_unless_foreign(claim_.folder / kBenchFile,
                         bench_data(*run.bench, run.subject.is_emulator).csv());
  }
  if (run.coverage) write_unless_foreign(claim_.folder / kCoverageFile, lcov_report(*run.coverage));
  write_unless_foreign(claim_.folder / kJunitFile, junit_report(report));
}

void ReportFolder::remove_pages() const {
  for (const char* name : kPages) remove_if_ours(claim_.folder / name);
}

}  // namespace gemmgate
