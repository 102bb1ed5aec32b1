// In the parent: tells who is to blame when a worker gives no answer.
#pragma once

#include "harness/worker/worker_process.hpp"

namespace gemmgate::worker {

/// Stops a worker that gave no answer within `seconds`, and says what became of it. If the plug-in
/// is not to blame, the run cannot go on, and this fails with a message that starts with `task`.
LaunchReport stop_silent_worker(WorkerProcess& process, Received received, double seconds,
                                const std::string& task);

}  // namespace gemmgate::worker
