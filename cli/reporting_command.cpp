#include "cli/reporting_command.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/memory.hpp"
#include "cli/file_kinds.hpp"
#include "cli/output.hpp"
#include "harness/worker/worker_command.hpp"
#include "reports/history.hpp"
#include "reports/reports.hpp"

namespace gemmgate::cli {
namespace {

bool is_vector_file_or_plugin(const Path& path) {
  return may_be_vectors(path) || may_be_plugin(path) || is_python_plugin(path);
}

}  // namespace

void ReportingCommand::add_report_options() {
  const auto used_by_execute = [](const std::string&) {};
  options.value("--report", "PATH", used_by_execute,
                "The folder for results.json, junit.xml, index.html and summary.md");
  // The history is not among the inputs, because it may be the report folder. The results there
  // are kept until the run has read them and completed.
  const auto add_night = [this](const std::string& path) { history_.emplace_back(path); };
  options.value("--history", "PATH", add_night, "Earlier reports, or folders of them, for trends")
      .takes(Option::Count::kWordList)
      .ends_list = is_vector_file_or_plugin;
  add_threads_and_verbose();
}

int ReportingCommand::execute() {
  if (const Words& folders = options.at("--report").given; folders.size() == 1) {
    claim_.folder = folders[0];
    claim_.inputs = options.inputs();
    folder_.emplace(claim_);
  }
  int status = 0;
  try {
    status = Command::execute();
  } catch (const std::exception& error) {
    if (folder_) folder_->record_refusal(explain_exception(error));
    throw;
  }
  if (!problem_.empty()) throw Error(problem_);
  return status;
}

int ReportingCommand::run() {
  check_history();
  const History history = read_history(history_);
  Run run = work();
  std::ranges::copy(history.warnings, std::back_inserter(run.warnings));
  Report report{.run = run, .summary = summarize(run), .trends = find_trends(run, history.runs)};

  const bool color = isatty(STDOUT_FILENO) != 0 && std::getenv("NO_COLOR") == nullptr;
  if (!run.results.empty() || run.is_shard() || run.audit)
    print(terminal_report(report, {.color = color, .verbose = verbose_}));
  // Lost output turns a pass into status 2, and the folder must tell the same story.
  if (!output_failure().empty() && report.summary.verdict.exit_status == kExitPassed) {
    run.stopped = output_failure();
    report.summary = summarize(run);
  }
  if (folder_) folder_->write(report);
  problem_ = report.summary.verdict.problem;
  return report.summary.verdict.exit_status;
}

std::function<void(const Run&)> ReportingCommand::checkpoint() const {
  if (!folder_) return nullptr;
  return [this](const Run& unfinished) {
    folder_->write({.run = unfinished, .summary = summarize(unfinished)});
  };
}

// A stray file among the nights costs only a note, unless it may have been meant as an argument.
void ReportingCommand::check_history() const {
  const auto argument = std::ranges::find_if(options.table, &Option::is_positional);
  for (const Path& path : history_) {
    if (may_be_results(path)) continue;
    require_readable(path);
    if (argument->given.empty() || is_vector_file_or_plugin(path))
      fail("--history takes results, and {} holds none; put other files before --history",
           path.string());
  }
}

}  // namespace gemmgate::cli
