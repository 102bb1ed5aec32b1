// A report folder, which always speaks of the last run that was started in it.
#include "base/clock.hpp"
#include "base/error.hpp"
#include "reports/reports.hpp"
#include "reports/tables.hpp"

namespace gemmgate {
namespace {

namespace fs = std::filesystem;

constexpr std::uintmax_t kLargestRefusal = 1 << 16;

// junit.xml is the last, so that it cannot be green when another file could not be written.
void write_pages(const Report& report, const Path& folder) {
  write_file(folder / "index.html", html_report(report));
  write_file(folder / "summary.md", markdown_report(report));
  if (report.run.bench) {
    write_file(folder / "bench.csv",
               bench_data(*report.run.bench, report.run.subject.is_emulator).csv());
  }
  write_file(folder / "junit.xml", junit_report(report));
}

void write_refusal(const Path& folder, const std::string& command, const std::string& cause,
                   bool with_results) {
  const Run run{.command = command, .started = utc_now(), .stopped = cause};
  const Report report{run, summarize(run)};
  if (with_results) write_file(folder / kResultsFile, json_report(report));
  write_pages(report, folder);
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

}  // namespace

void write_report_folder(const Report& report, const Path& folder) {
  make_folder(folder);
  write_file(folder / kResultsFile, json_report(report));
  write_pages(report, folder);
  if (report.run.stopped.empty()) fs::remove(folder / kPreviousFile);
}

void claim_report_folder(const Path& folder, const std::string& command,
                         const std::vector<Path>& inputs) {
  make_folder(folder);
  const Path results = folder / kResultsFile;
  const bool is_input = std::ranges::any_of(inputs, [&](const Path& input) {
    std::error_code missing;
    return fs::equivalent(fs::is_directory(input) ? input / kResultsFile : input, results, missing);
  });
  // While there is a previous.json, no run has completed since, so it is the one to keep.
  if (!is_input && fs::is_regular_file(results) && !holds_refusal(results) &&
      !fs::exists(folder / kPreviousFile))
    fs::rename(results, folder / kPreviousFile);
  for (const char* name : {"junit.xml", "bench.csv"}) fs::remove(folder / name);
  write_refusal(folder, command, "the run has not finished a case", !is_input);
}

void record_refusal(const Path& folder, const std::string& command, const std::string& cause) {
  write_refusal(folder, command, cause, holds_refusal(folder / kResultsFile));
}

}  // namespace gemmgate
