// Finds the earlier runs that trends are drawn from.
#pragma once

#include "base/files.hpp"
#include "reports/trends.hpp"

namespace gemmgate {

struct History {
  RunRecords runs;
  std::vector<std::string> warnings;  ///< one for each path that gave no run
};

/// Each path is a results.json, a report folder, or a folder of report folders.
History read_history(const std::vector<Path>& paths);

}  // namespace gemmgate
