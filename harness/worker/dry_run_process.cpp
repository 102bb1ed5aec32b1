// In the parent.
#include "harness/worker/dry_run_process.hpp"

#include "base/interrupt.hpp"
#include "harness/worker/dry_run_messages.hpp"
#include "harness/worker/silent_worker.hpp"

namespace gemmgate::worker {
namespace {

// Running out of memory ends a run elsewhere. Here it comes of a launcher that keeps a buffer for
// each shape, which is no fault at the few shapes of real launches.
CannotDryRun obstacle_of_silent(WorkerProcess& worker, Received received, double seconds) {
  try {
    const LaunchReport report = stop_silent_worker(worker, received, seconds, "");
    return {(report.outcome == Outcome::kHung ? "it hung: " : "it crashed: ") + report.message,
            worker.state().dry_run_shape};
  } catch (const Interrupted&) {
    throw;
  } catch (const Error&) {
    return {.reason = "its process ran out of memory, or was killed", .out_of_memory = true};
  }
}

}  // namespace

AskLauncher start_dry_runs(std::unique_ptr<WorkerProcess> process, std::uint64_t kernel,
                           bool only_affordable, double seconds) {
  process->send({.action = Action::kServeDryRuns, .kernel = kernel});
  // It is killed, because the plug-in's destructors may expect work that never ran.
  const std::shared_ptr<WorkerProcess> worker(process.release(), [](WorkerProcess* ended) {
    ended->kill();
    delete ended;
  });
  return [=](const PathQuestion& question) {
    worker->send(encode(DryRunRequest{only_affordable, question}));
    Bytes message;
    const Received received =
        worker->receive(message, {.seconds = seconds, .longest_seconds = INFINITY});
    if (received != Received::kMessage) {
      throw obstacle_of_silent(*worker, received, seconds);
    }
    DryRunReply reply = decode_dry_run_reply(message);
    if (!reply.obstacle.reason.empty()) throw std::move(reply.obstacle);
    return std::move(reply.answer);
  };
}

}  // namespace gemmgate::worker
