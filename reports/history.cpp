#include "reports/history.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "reports/ownership.hpp"
#include "reports/reports.hpp"

namespace gemmgate {
namespace {

namespace fs = std::filesystem;

bool is_report(const Path& path) { return fs::exists(path / kResultsFile); }

// A damaged night must not stop tonight's run.
void add_night(const Path& path, History& history) {
  try {
    Run run = read_results(path);
    if (run.never_started()) {
      const Path previous = previous_results_in(fs::is_directory(path) ? path : path.parent_path());
      if (fs::exists(previous)) run = read_results(previous);
    }
    if (!run.never_started()) history.runs.add(run);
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
    const std::set<Path> folders(fs::directory_iterator(path), {});
    if (std::ranges::none_of(folders, is_report))
      history.warnings.push_back(
          strfmt("left out of the history: {} holds no results", path.string()));
    for (const Path& folder : folders) {
      if (is_report(folder)) add_night(folder, history);
    }
  }
  return history;
}

}  // namespace gemmgate
