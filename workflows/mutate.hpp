// Scores the gate's cases by how many small changes to the user's own code they notice.
#pragma once

#include "workflows/gate.hpp"
#include "workflows/installation.hpp"

namespace gemmgate {

struct MutateOptions {
  GateOptions gate;
  /// Two builds of the same sources, with mutants. The second has the sanitizer, or no path.
  PluginChoice plain, sanitized;
  std::string title;                ///< names them in reports
  std::vector<std::int64_t> lines;  ///< only the mutants on these; empty: all
  std::int64_t sample = 0;          ///< only so many, at random; 0: all
  bool full = false;                ///< no case is spared for its cost
  bool compare = false;             ///< also tries the usual check on each
};

/// The run's cases are those of the unmutated code. Fails unless they pass.
Run run_mutate(const Installation& installation, const MutateOptions& options);

}  // namespace gemmgate
