// In the parent.
#include "harness/worker/silent_worker.hpp"

#include <csignal>

#include "base/error.hpp"

namespace gemmgate::worker {
namespace {

// Names the user's function that a worker was in, unless that is the launch itself.
std::string_view place_of(Stage stage) {
  switch (stage) {
    case Stage::kSizeFunction:
      return " in a size function";
    case Stage::kRepacker:
      return " in a repacker";
    case Stage::kScratchFunction:
      return " in the scratch function";
    default:
      return "";
  }
}

}  // namespace

LaunchReport stop_silent_worker(WorkerProcess& process, Received received, double seconds,
                                const std::string& task) {
  const std::string_view place = place_of(process.state().stage);
  if (received == Received::kTimedOut) {
    process.kill();
    return {.outcome = Outcome::kHung,
            .message = strfmt("no result after {:.3g} seconds{}", seconds, place)};
  }
  const std::optional<Ending> ending = process.finish();
  if (process.state().out_of_memory) fail("{}: the worker process ran out of memory", task);
  if (!ending) return {.outcome = Outcome::kCrashed, .message = "its process stopped answering"};
  if (ending->signal == SIGPROF)
    return {.outcome = Outcome::kHung, .message = strfmt("no result within its CPU time{}", place)};
  if (ending->killed_from_outside()) {
    fail("{}: the worker process was ended from outside ({}){}", task, ending->describe(),
         ending->signal == SIGKILL ? ", as happens when a machine or a job is out of memory" : "");
  }
  return {.outcome = Outcome::kCrashed,
          .message = strfmt("{}{}", ending->describe(), place),
          .exited = ending->signal == 0,
          .signal = ending->signal};
}

}  // namespace gemmgate::worker
