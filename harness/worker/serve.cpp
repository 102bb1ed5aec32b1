// In the worker.
#include "harness/worker/serve.hpp"

#include <unistd.h>

#include <cstdio>
#include <mutex>
#include <thread>
#include <utility>

#include "base/memory.hpp"
#include "harness/worker/allocation_log.hpp"
#include "harness/worker/code_probes.hpp"
#include "harness/worker/dry_runner.hpp"
#include "harness/worker/launcher.hpp"
#include "harness/worker/lifetime.hpp"
#include "harness/worker/loaded_libraries.hpp"
#include "harness/worker/timer.hpp"

namespace gemmgate::worker {
namespace {

void send_to_parent(const Bytes& message) {
  static std::mutex one_at_a_time;
  const std::lock_guard lock(one_at_a_time);
  send(kSocketDescriptor, message);
}

void send_signs_of_life(std::uint64_t (*progress)()) {
  std::thread([progress] {
    for (std::uint64_t before = 0;; sleep(1)) {
      if (const std::uint64_t now = progress(); std::exchange(before, now) != now)
        send_to_parent({});
    }
  }).detach();
}

Reply answer(const Request& request, const Plugin& plugin, Launcher& launcher, Timer& timer,
             CodeProbes& probes, LoadedLibraries& libraries) {
  if (request.action != Action::kServeDryRuns) close_allocation_log();
  Reply reply;
  try {
    switch (request.action) {
      case Action::kStartDevice:
        plugin.start_device();
        break;
      case Action::kLaunch:
        probes.prepare(request.conditions);
        if (const double seconds = request.conditions.most_cpu_seconds; seconds > 0)
          limit_cpu_time(seconds);
        reply.report = launcher.launch(request);
        reply.report.probes = probes.take_readings();
        reply.libraries = libraries.take_new();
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
      case Action::kDescribeCode:
        reply.code = describe_code(plugin.device());
        break;
      case Action::kServeDryRuns:
        serve_dry_runs(plugin, plugin.describe(), request.kernel, send_to_parent);
    }
  } catch (const KernelStopped& stop) {
    reply.report = {.outcome = stop.outcome, .message = stop.message};
  } catch (const std::exception& error) {
    reply.error = explain_exception(error);
  }
  std::fflush(stdout);
  return reply;
}

[[noreturn]] void answer_requests(const Plugin& plugin, const SubjectInfo& subject,
                                  LoadedLibraries& libraries) {
  HostOperands host(plugin);
  Launcher launcher(plugin, host, subject);
  Timer timer(plugin, host, subject.is_emulator ? 0 : subject.cache_bytes);
  CodeProbes probes(plugin.device());
  const Timeout patience{.awake_seconds = subject.on_gpu() ? kAwakeSeconds : 0};
  for (Bytes message; receive(kSocketDescriptor, message, patience) == Received::kMessage;) {
    const Reply reply =
        answer(decode<Request>(message), plugin, launcher, timer, probes, libraries);
    send_to_parent(encode(reply));
    if (reply.report.ended_its_process()) break;  // another request may be waiting
  }
  end_worker();
}

}  // namespace

void serve(const Path& path) {
  LoadedLibraries libraries(path);
  std::optional<Plugin> plugin;
  Greeting greeting;
  try {
    begin_worker();
    open_allocation_log();  // A tuning table may be filled while the plug-in loads.
    greeting.subject = plugin.emplace(path).describe();
    greeting.abilities = abilities_of(plugin->device(), greeting.subject);
    greeting.subject.has_probes = !CodeProbes(plugin->device()).empty();
    greeting.subject.libraries = libraries.take_new();
    if (plugin->device().progress != nullptr) send_signs_of_life(plugin->device().progress);
  } catch (const std::exception& error) {
    end_if_out_of_memory();
    greeting.error = explain_exception(error);
  }
  send_to_parent(encode(greeting));
  if (!greeting.error.empty()) std::exit(2);
  answer_requests(*plugin, greeting.subject, libraries);
}

}  // namespace gemmgate::worker
