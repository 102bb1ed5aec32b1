// In the parent: its end of one worker process.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "base/process.hpp"
#include "harness/worker/output_log.hpp"
#include "harness/worker/protocol.hpp"
#include "harness/worker/shared_memory.hpp"

namespace gemmgate::worker {

class WorkerProcess {
 public:
  /// Starts the plug-in's `worker_command`. `environment` is as in ProcessOptions.
  WorkerProcess(const Path& program, const Path& plugin,
                const std::vector<std::string>& environment, std::span<const int> areas);
  /// Lets an idle worker unload its plug-in, and warns if that goes wrong.
  ~WorkerProcess();
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;

  /// A worker that has gone shows in the next `receive`.
  void send(const Request& request) { send(encode(request)); }
  void send(const Bytes& message);
  /// Gives kClosed as soon as the worker has ended, even if a child of it still holds the socket.
  Received receive(Bytes& message, Timeout timeout);

  /// What the plug-in has printed since the last call.
  Printed take_output() { return std::exchange(printed_, {}); }
  const WorkerState& state() const { return *state_; }

  /// Gives the worker a moment to end, and then kills it. Says how it ended, if it did by itself.
  std::optional<Ending> finish();
  /// Kills the worker and its children at once.
  void kill();

 private:
  bool wait_briefly(int socket);

  Path plugin_;
  SharedMemory state_memory_;
  const WorkerState* state_;
  Descriptor socket_;
  std::optional<Process> process_;
  Printed printed_;
  int unanswered_ = 0;
  bool idle_ = false;  ///< it is alive, and owes no answer
};

}  // namespace gemmgate::worker
