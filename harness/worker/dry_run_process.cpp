// In the parent.
#include "harness/worker/dry_run_process.hpp"

#include "harness/worker/dry_run_messages.hpp"
#include "harness/worker/silent_worker.hpp"

namespace gemmgate::worker {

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
      const LaunchReport report =
          stop_silent_worker(*worker, received, seconds, "cannot dry-run a launcher");
      throw CannotDryRun{
          (report.outcome == Outcome::kHung ? "it hung: " : "it crashed: ") + report.message,
          worker->state().dry_run_shape};
    }
    DryRunReply reply = decode_dry_run_reply(message);
    if (!reply.obstacle.reason.empty()) throw std::move(reply.obstacle);
    return std::move(reply.answer);
  };
}

}  // namespace gemmgate::worker
