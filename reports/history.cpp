// Finds the earlier runs that trends are drawn from.
#include <set>

#include "base/error.hpp"
#include "reports/reports.hpp"

namespace gemmgate {
namespace {

namespace fs = std::filesystem;

bool is_report(const Path& path) { return fs::exists(path / kResultsFile); }

// A damaged night must not stop tonight's run.
void add_night(const Path& path, History& history) {
  try {
    Run run = read_results(path);
    const Path previous = (fs::is_directory(path) ? path : path.parent_path()) / kPreviousFile;
    if (run.never_started() && fs::exists(previous)) run = read_results(previous);
    if (!run.never_started()) history.runs.push_back(std::move(run));
  } catch (const Error& error) {
    history.warnings.push_back(strfmt("left out of the history: {}", error.what()));
  }
}

}  // namespace

History read_history(const std::vector<Path>& paths) {
  History history;
  for (const Path& path : paths) {
    if (!fs::is_directory(path)) require_readable(path);
    if (!fs::is_directory(path) || is_report(path)) {
      add_night(path, history);
      continue;
    }
    for (const Path& folder : std::set<Path>(fs::directory_iterator(path), {})) {
      if (is_report(folder)) add_night(folder, history);
    }
  }
  return history;
}

}  // namespace gemmgate
