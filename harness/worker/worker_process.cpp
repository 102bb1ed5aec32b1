// In the parent.
#include "harness/worker/worker_process.hpp"

#include <sys/socket.h>

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <system_error>

#include "base/error.hpp"
#include "harness/worker/worker_command.hpp"

namespace gemmgate::worker {
namespace {

// Long enough for a tool such as compute-sanitizer to finish its report.
constexpr auto kTimeToEnd = std::chrono::seconds(5);

}  // namespace

WorkerProcess::WorkerProcess(const Path& program, const Path& plugin,
                             const std::vector<std::string>& environment,
                             std::span<const int> areas)
    : plugin_(plugin), state_(new(state_memory_.reserve(sizeof(WorkerState))) WorkerState) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    fail("cannot start a worker process: {}", std::strerror(errno));
  socket_ = Descriptor(ends[0]);
  const Descriptor workers_end(ends[1]);
  std::vector<int> inherited{workers_end.number(), state_memory_.descriptor()};
  for (const int area : areas) inherited.push_back(area);
  try {
    process_.emplace(ProcessOptions{.command = worker_command(program, plugin),
                                    .environment = environment,
                                    .output = Sink::kCapture,
                                    .errors = Sink::kCapture,
                                    .inherited = inherited});
  } catch (const std::system_error& error) {
    if (!is_python_plugin(plugin)) throw;
    fail("{}; {} needs Python, so name the interpreter in GEMMGATE_PYTHON", error.what(),
         plugin.filename().string());
  }
}

// Every launch has been judged by now, and GPU runtimes are often shut down in an order that upsets
// a static destructor. So this is a warning, and no case fails for it.
WorkerProcess::~WorkerProcess() {
  try {
    if (!idle_) {
      kill();
      return;
    }
    const std::optional<Ending> ending = finish();
    if (ending && (ending->succeeded() || ending->killed_from_outside())) return;
    const std::string what = ending ? strfmt("crashed ({})", ending->describe()) : "hung";
    std::fprintf(stderr, "gemmgate: warning: %s %s after its last launch%s\n",
                 printable(plugin_.string()).c_str(), what.c_str(), printed_.last_line().c_str());
  } catch (const std::bad_alloc&) {
    kill();
  }
}

void WorkerProcess::send(const Bytes& message) {
  idle_ = false;
  ++unanswered_;
  worker::send(socket_.number(), message);
}

Received WorkerProcess::receive(Bytes& message, Timeout timeout) {
  const Received received = worker::receive(socket_.number(), message, timeout,
                                            [&] { return wait_briefly(socket_.number()); });
  printed_.append(process_->read_output());
  unanswered_ = std::max(unanswered_ - 1, 0);  // its greeting is no answer
  idle_ = received == Received::kMessage && unanswered_ == 0;
  return received;
}

// Collects output meanwhile. False if the worker has ended, and left nothing to read in `socket`.
bool WorkerProcess::wait_briefly(int socket) {
  const bool had_ended = process_->has_ended();
  const bool readable = process_->wait_briefly(socket);
  printed_.append(process_->read_output());
  return readable || !had_ended;
}

std::optional<Ending> WorkerProcess::finish() {
  shutdown(socket_.number(), SHUT_WR);
  const auto deadline = std::chrono::steady_clock::now() + kTimeToEnd;
  while (!process_->has_ended() && std::chrono::steady_clock::now() < deadline) wait_briefly(-1);
  const bool by_itself = process_->has_ended();
  kill();
  printed_.append(process_->read_output());
  return by_itself ? std::optional(process_->stop()) : std::nullopt;
}

void WorkerProcess::kill() {
  idle_ = false;
  process_->stop();
}

}  // namespace gemmgate::worker
