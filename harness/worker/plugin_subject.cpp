// In the parent.
#include "harness/worker/plugin_subject.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "harness/worker/dry_run_process.hpp"
#include "harness/worker/silent_worker.hpp"

namespace gemmgate {
namespace {

using worker::key_of;
using worker::kStartSeconds;
using worker::Received;
using worker::WorkerProcess;

// Default timeouts that a launch may take while it gets on. It could be an endless loop of
// launches.
constexpr double kMostTimeouts = 60;
// Each far row is mapped by a call of the GPU's driver, whose time is not the kernel's fault.
constexpr double kTimeoutsForMapping = 8;
// For one call of a launcher in a dry run, and for the search's own work between two calls.
constexpr double kDryRunSeconds = 10, kLeastDryRunSeconds = 3;
constexpr double kCompileSeconds = 120;
// A launch whose result nobody wants is worth no longer a wait than this, and then a new process.
constexpr double kDroppedSeconds = 2;
// Dry runs give the GPU no work, and CUDA makes such a context in a third of the time.
constexpr const char* kFewestHardwareQueues = "CUDA_DEVICE_MAX_CONNECTIONS=1";

// Far more than any working kernel needs, even on a busy machine.
double default_timeout(const SubjectInfo& subject, const Configuration& kernel,
                       const worker::Request& request) {
  const auto [m, n, k] = request.shape;
  const Shape padded{.m = std::max({m, m * request.top_k, request.padded_rows, kernel.m.tile}),
                     .n = std::max(n, kernel.n.tile),
                     .k = k};
  const double slowest_rate = subject.on_gpu() ? 1e10 : (subject.sanitized ? 1e6 : 1e7);
  // Python's GPU kernels are compiled, and perhaps tuned, within the first launch that needs them.
  const bool may_compile = subject.on_gpu() && is_python_plugin(subject.path);
  return (may_compile ? kCompileSeconds : 30) + padded.products() / slowest_rate;
}

}  // namespace

PluginSubject::PluginSubject(Path program, const Path& plugin, double timeout_seconds,
                             std::vector<std::string> environment)
    : timeout_seconds_(timeout_seconds),
      workers_(std::move(program), plugin, timeout_seconds, std::move(environment),
               shared_.descriptors()),
      abilities_(workers_.abilities()) {}

PluginSubject::~PluginSubject() {
  if (is_silent_) workers_.for_each(&WorkerProcess::kill);
}

std::unique_ptr<Subject> PluginSubject::open_again() const {
  auto other = std::make_unique<PluginSubject>(workers_.program(), workers_.plugin(),
                                               timeout_seconds_, std::vector{kOneEmulatorThread});
  if (other->info().hash != info().hash) fail("{} changed during the run", info().path);
  other->silence();
  return other;
}

ProbedCode PluginSubject::probed_code() {
  if (!info().has_probes) return {};
  const std::unique_ptr<WorkerProcess> process = workers_.start_apart({});
  process->send({.action = worker::Action::kDescribeCode});
  Bytes message;
  if (process->receive(message, {.seconds = kStartSeconds}) != Received::kMessage)
    fail("cannot read the probes of {}", info().path);
  process->kill();
  worker::Reply reply = worker::decode<worker::Reply>(message);
  if (!reply.error.empty()) fail("cannot read the probes of {}: {}", info().path, reply.error);
  std::uint32_t index = 0;
  for (ProbedFunction& function : reply.code.functions) {
    for (CodeProbe& probe : function.probes) probe.reached |= reached_probes_.contains(index++);
  }
  return std::move(reply.code);
}

AskLauncher PluginSubject::dry_runs(const Configuration& kernel, bool only_affordable) {
  if (is_python_plugin(workers_.plugin())) return {};
  if (!info().device_error.empty()) throw CannotDryRun{"there is no GPU here to capture its work"};
  // On a GPU, the first calls start the device and load the kernels.
  const double usual = info().is_emulator ? kDryRunSeconds : kStartSeconds;
  const bool is_chosen = info().is_emulator && timeout_seconds_ > 0;
  return worker::start_dry_runs(
      workers_.start_apart(kernel, {kFewestHardwareQueues}),
      info().find(kernel.name) - info().configurations.data(), only_affordable,
      is_chosen ? std::clamp(timeout_seconds_, kLeastDryRunSeconds, usual) : usual);
}

worker::Request PluginSubject::request_for(const Launch& launch) {
  if (!info().device_error.empty())
    fail("{} cannot run here: {}", info().path, info().device_error);
  return shared_.request_for(launch);
}

std::uint64_t PluginSubject::send(const Configuration& kernel, const worker::Request& request) {
  worker::Request addressed = request;
  addressed.kernel = info().find(kernel.name) - info().configurations.data();
  workers_.use(kernel, key_of(kernel, request.conditions)).send(addressed);
  return ++sent_;
}

worker::Reply PluginSubject::receive(const Configuration& kernel, const worker::Request& request,
                                     std::uint64_t number) {
  if (number != ++settled_) fail("the result of an earlier launch of {} was lost", info().path);
  WorkerProcess& process = workers_.current();
  const bool chosen = timeout_seconds_ > 0;
  const bool maps_rows =
      info().on_gpu() &&
      std::ranges::count(request.placements, Placement::Kind::kFarRows, &Placement::kind) > 0;
  const double seconds =
      (chosen ? timeout_seconds_ : default_timeout(info(), kernel, request)) *
      (maps_rows ? kTimeoutsForMapping : 1) *
      std::max(request.iterations, request.conditions.second_call == SecondCall::kNone ? 1 : 2);
  Bytes message;
  const Received received =
      process.receive(message, {.seconds = seconds,
                                .longest_seconds = chosen ? 0 : kMostTimeouts * seconds,
                                .awake_seconds = info().on_gpu() ? worker::kAwakeSeconds : 0});
  const bool answered = received == Received::kMessage;
  const std::string task = strfmt("cannot run {} at {}", kernel.name, to_string(request.shape));
  worker::Reply reply =
      answered ? worker::decode<worker::Reply>(message)
               : worker::Reply{.report = stop_silent_worker(process, received, seconds, task)};
  if (!reply.error.empty()) {
    process.kill();
    fail("{}: {}", task, reply.error);
  }

  note_what_was_reached(reply);
  const bool crashed_or_hung = reply.report.ended_its_process();
  // The last words of a launch that is queued behind this one belong in its own report.
  const worker::Printed printed =
      crashed_or_hung || number == sent_ ? process.take_output() : worker::Printed{};
  if (!is_silent_) log_.show(kernel.name, printed, crashed_or_hung);
  if (!answered) reply.report.message += printed.last_line();
  if (crashed_or_hung) {
    process.finish();
    forget_worker();
  }
  return reply;
}

// A worker tells of each library and each probe only once.
void PluginSubject::note_what_was_reached(const worker::Reply& reply) {
  workers_.add_libraries(reply.libraries);
  for (const auto& [index, distance] : reply.report.probes) {
    if (distance == 0) reached_probes_.insert(index);
  }
}

// The current one has ended, and will answer none of the requests that wait.
void PluginSubject::forget_worker() {
  workers_.stop_current();
  settled_ = sent_;
}

worker::Reply PluginSubject::exchange(const Configuration& kernel, const worker::Request& request) {
  return receive(kernel, request, send(kernel, request));
}

// The run can go on without another process, as on a GPU that is full or admits only one.
LaunchReport PluginSubject::launch_apart(const Configuration& kernel,
                                         const worker::Request& request) {
  try {
    return exchange(kernel, request).report;
  } catch (const Error& error) {
    throw_if_interrupted();
    const worker::WorkerKey key = key_of(kernel, request.conditions);
    // Hazards are then tried in the usual process.
    if (key.is_spare && !workers_.has_started(key)) abilities_.spare_process = false;
    workers_.stop(key);
    return {.outcome = Outcome::kNotPossible, .message = error.what()};
  }
}

std::future<Observation> PluginSubject::queue(const Launch& launch) {
  const Configuration& kernel = *launch.kernel;
  const worker::Request request = request_for(launch);
  const bool is_usual = key_of(kernel, launch.conditions).is_usual();
  const std::uint64_t number = is_usual ? send(kernel, request) : 0;
  return std::async(std::launch::deferred, [this, &kernel, request, is_usual, number] {
    const NumberType& type = find_output_type(kernel.output);
    Observation seen{
        is_usual ? receive(kernel, request, number).report : launch_apart(kernel, request),
        shared_.output_of(request, type)};
    if (request.conditions.second_call != SecondCall::kNone)
      seen.second_output = shared_.output_of(request.second_call(), type);
    return seen;
  });
}

void PluginSubject::drop_queued() {
  for (Bytes message; settled_ < sent_; ++settled_) {
    WorkerProcess& process = workers_.current();
    if (process.receive(message, {.seconds = kDroppedSeconds}) == Received::kMessage) {
      const auto reply = worker::decode<worker::Reply>(message);
      note_what_was_reached(reply);
      if (reply.error.empty() && !reply.report.ended_its_process()) continue;
    }
    process.kill();
    return forget_worker();
  }
}

bool PluginSubject::restart(const Configuration& kernel) { return workers_.stop(key_of(kernel)); }

void PluginSubject::restart_spare(const Configuration& kernel) {
  workers_.stop(key_of(kernel, {.in_spare_process = true}));
}

double PluginSubject::checked_timing(const Configuration& kernel, const worker::Request& request) {
  const worker::Reply reply = exchange(kernel, request);
  if (reply.report.outcome != Outcome::kRan)
    fail("{} failed while it was timed: {}", kernel.name, reply.report.message);
  return reply.microseconds;
}

void PluginSubject::prepare_timing(const Launch& launch, int entry) {
  workers_.keep_all(true);
  if (launch.kernel->has_scratch) this->launch(launch);  // a first launch registers the scratch
  worker::Request request = request_for(launch);
  request.action = worker::Action::kPrepareTiming;
  request.entry = entry;
  checked_timing(*launch.kernel, request);
}

double PluginSubject::time(const Configuration& kernel, Shape shape, int entry, int iterations) {
  return checked_timing(
      kernel,
      {.action = worker::Action::kTime, .shape = shape, .entry = entry, .iterations = iterations});
}

void PluginSubject::drop_timings() {
  workers_.for_each([&](WorkerProcess& process) {
    process.send({.action = worker::Action::kDropTimings});
    Bytes ignored;
    const Received received = process.receive(ignored, {.seconds = kStartSeconds});
    if (received != Received::kMessage) {
      const std::string task = "cannot go on timing " + info().path;
      fail("{}: {}", task, stop_silent_worker(process, received, kStartSeconds, task).message);
    }
  });
  workers_.keep_all(false);
}

}  // namespace gemmgate
