#include "harness/worker/serve.hpp"

#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdio>
#include <mutex>
#include <thread>
#include <utility>

#include "harness/worker/launcher.hpp"
#include "harness/worker/timer.hpp"

namespace gemmgate::worker {
namespace {

// A kernel that spins for ever must not outlive a parent that was killed.
void exit_with_parent() {
  std::thread([] {
    pollfd hung_up{kSocketDescriptor, 0, 0};
    while (poll(&hung_up, 1, -1) <= 0) {
    }
    _exit(0);
  }).detach();
}

bool send_to_parent(const Bytes& message) {
  static std::mutex one_at_a_time;
  const std::lock_guard lock(one_at_a_time);
  return send(kSocketDescriptor, message);
}

void send_signs_of_life(std::uint64_t (*progress)()) {
  std::thread([progress] {
    for (std::uint64_t before = 0;; sleep(1)) {
      if (const std::uint64_t now = progress(); std::exchange(before, now) != now)
        send_to_parent({});
    }
  }).detach();
}

Reply answer(const Request& request, Launcher& launcher, Timer& timer) {
  Reply reply;
  try {
    switch (request.action) {
      case Action::kLaunch:
        reply.report = launcher.launch(request);
        break;
      case Action::kPrepareTiming:
        timer.prepare(request);
        break;
      case Action::kTime:
        reply.microseconds = timer.microseconds(request);
        break;
      case Action::kDropTimings:
        timer.drop();
        break;
    }
  } catch (const KernelStopped& stop) {
    reply.report = {stop.outcome, stop.message};
  } catch (const std::exception& error) {
    reply.error = error.what();
  }
  return reply;
}

}  // namespace

void serve(const Path& path) {
  const rlimit no_core_files{0, 0};
  setrlimit(RLIMIT_CORE, &no_core_files);
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  exit_with_parent();

  std::optional<Plugin> plugin;
  Greeting greeting;
  try {
    greeting.subject = plugin.emplace(path).describe();
  } catch (const std::exception& error) {
    greeting.error = error.what();
  }
  if (send_to_parent(encode(greeting)) && plugin) {
    if (plugin->device().progress != nullptr) send_signs_of_life(plugin->device().progress);
    HostOperands host(*plugin);
    Launcher launcher(*plugin, host);
    Timer timer(*plugin, host, greeting.subject.is_emulator ? 0 : greeting.subject.cache_bytes);
    for (Bytes message; receive(kSocketDescriptor, message, -1) == Received::kMessage;) {
      send_to_parent(encode(answer(decode<Request>(message), launcher, timer)));
    }
  }
  std::exit(0);
}

}  // namespace gemmgate::worker
