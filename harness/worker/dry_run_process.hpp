// In the parent: its end of a worker that does nothing but dry-run one configuration. A launcher
// may keep state from call to call, so that worker never launches for real.
#pragma once

#include <memory>

#include "harness/paths/questions.hpp"
#include "harness/worker/worker_process.hpp"

namespace gemmgate::worker {

/// Takes over a worker that has just greeted. `seconds` is the limit for one call of the launcher.
AskLauncher start_dry_runs(std::unique_ptr<WorkerProcess> process, std::uint64_t kernel,
                           bool only_affordable, double seconds);

}  // namespace gemmgate::worker
