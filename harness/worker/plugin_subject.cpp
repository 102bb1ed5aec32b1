// In the parent.
#include "harness/worker/plugin_subject.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/interrupt.hpp"
#include "harness/python_vocabulary.hpp"
#include "harness/worker/dry_run_process.hpp"
#include "harness/worker/silent_worker.hpp"

namespace gemmgate {
namespace {

using worker::Received;
using worker::Stage;
using worker::WorkerProcess;

// For a GPU's runtime to start, whatever --timeout says.
constexpr double kStartSeconds = 120;
// Loading gets at least this long, as it reads a GPU's large libraries, and may start the GPU.
constexpr double kLeastLoadSeconds = 10, kLeastPythonLoadSeconds = 30;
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
constexpr std::int64_t kMostWorkers = 8;  // usual ones, and as many others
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

// Python says why it cannot load a file on many lines, such as a traceback.
void show_all(const worker::Printed& printed, const std::string& plugin) {
  worker::OutputLog().show(plugin, printed, /*crashed_or_hung=*/true);
}

}  // namespace

PluginSubject::PluginSubject(Path program, const Path& plugin, double timeout_seconds,
                             std::vector<std::string> environment)
    : program_(std::move(program)),
      timeout_seconds_(timeout_seconds),
      environment_(std::move(environment)) {
  const std::string hash = as_hex(hash_file(plugin));
  plugin_ = std::filesystem::absolute(plugin);
  info_.path = plugin.string();
  info_.hash = hash;
  worker::Greeting greeting;
  std::unique_ptr<WorkerProcess> first =
      start({std::string(worker::kBriefGreetingVariable)}, greeting);
  info_ = greeting.subject;
  names_hash_ = greeting.names_hash;
  if (is_python_plugin(plugin_)) info_.words = &kPythonPluginVocabulary;
  abilities_ = greeting.abilities;
  if (info_.configurations.empty()) fail("{} registers no kernel configuration", info_.path);
  std::set<std::string> names;
  bool sets_variables = false;
  for (Configuration& kernel : info_.configurations) {
    complete(kernel);
    if (!names.insert(kernel.name).second)
      fail("{} has two configurations named {}", info_.path, kernel.name);
    sets_variables = sets_variables || !kernel.environment.empty();
  }
  if (!sets_variables) workers_.push_back({.process = std::move(first)});
}

PluginSubject::~PluginSubject() {
  if (!is_silent_) return;
  for (const Worker& each : workers_) each.process->kill();
}

std::unique_ptr<Subject> PluginSubject::open_again() const {
  auto other = std::make_unique<PluginSubject>(program_, plugin_, timeout_seconds_,
                                               std::vector{kOneEmulatorThread});
  if (other->info_.hash != info_.hash) fail("{} changed during the run", info_.path);
  other->silence();
  return other;
}

ProbedCode PluginSubject::probed_code() {
  if (!info_.has_probes) return {};
  worker::Greeting greeting;
  const std::unique_ptr<WorkerProcess> process = start_for({}, {}, greeting);
  process->send({.action = worker::Action::kDescribeCode});
  Bytes message;
  if (process->receive(message, {.seconds = kStartSeconds}) != Received::kMessage)
    fail("cannot read the probes of {}", info_.path);
  process->kill();
  worker::Reply reply = worker::decode<worker::Reply>(message);
  if (!reply.error.empty()) fail("cannot read the probes of {}: {}", info_.path, reply.error);
  std::uint32_t index = 0;
  for (ProbedFunction& function : reply.code.functions) {
    for (CodeProbe& probe : function.probes) probe.reached |= reached_probes_.contains(index++);
  }
  return std::move(reply.code);
}

std::unique_ptr<WorkerProcess> PluginSubject::start(std::vector<std::string> environment,
                                                    worker::Greeting& greeting) {
  environment.insert(environment.end(), environment_.begin(), environment_.end());
  auto process =
      std::make_unique<WorkerProcess>(program_, plugin_, environment, shared_.descriptors());
  const bool is_python = is_python_plugin(plugin_);
  const double least = is_python ? kLeastPythonLoadSeconds : kLeastLoadSeconds;
  double seconds = timeout_seconds_ > 0 ? std::max(timeout_seconds_, least) : kStartSeconds;
  Bytes message;
  Received received = process->receive(message, {.seconds = seconds});
  if (received == Received::kTimedOut && process->state().stage == Stage::kFindingDevice) {
    seconds += kStartSeconds;
    received = process->receive(message, {.seconds = kStartSeconds});
  }
  if (received != Received::kMessage) fail_to_load(*process, received, seconds);
  greeting = worker::decode<worker::Greeting>(message);
  if (!greeting.error.empty()) {
    process->kill();
    if (is_python) show_all(process->take_output(), info_.path);
    fail("{} {}", info_.path, greeting.error);
  }
  greeting.subject.path = info_.path;
  greeting.subject.hash = info_.hash;
  return process;
}

void PluginSubject::fail_to_load(WorkerProcess& process, Received received, double seconds) const {
  const LaunchReport report =
      stop_silent_worker(process, received, seconds, "cannot load " + info_.path);
  const worker::Printed printed = process.take_output();
  const std::string last_line = printed.last_line();
  if (report.outcome == Outcome::kHung)
    fail("{} did not load within {} seconds; if it is only slow, raise --timeout{}", info_.path,
         seconds, last_line);
  if (is_python_plugin(plugin_) && process.state().stage == Stage::kLoading) {
    const std::string_view reason = trimmed(printed.end);
    fail("{} cannot run {}: {}; GEMMGATE_PYTHON names another interpreter",
         worker::python_interpreter(), info_.path, reason.empty() ? report.message : reason);
  }
  if (is_python_plugin(plugin_)) show_all(printed, info_.path);
  fail("{} {} while it loads ({}){}", info_.path,
       report.exited ? "ends the process" : "is damaged, or crashes", report.message, last_line);
}

std::unique_ptr<WorkerProcess> PluginSubject::start_for(
    const Configuration& kernel, const std::vector<std::string>& extra_settings,
    worker::Greeting& greeting) {
  if (as_hex(hash_file(plugin_)) != info_.hash) fail("{} changed during the run", info_.path);
  // A variable that any configuration sets is absent for the others, whatever the caller's shell
  // has.
  std::vector<std::string> settings{strfmt("{}=1", worker::kBriefGreetingVariable)};
  for (const Configuration& other : info_.configurations) {
    for (const std::string& setting : other.environment) settings.push_back(split(setting, '=')[0]);
  }
  settings.insert(settings.end(), extra_settings.begin(), extra_settings.end());
  settings.insert(settings.end(), kernel.environment.begin(), kernel.environment.end());
  std::unique_ptr<WorkerProcess> process = start(settings, greeting);
  if (greeting.names_hash != names_hash_) {
    fail("{} registers other configurations in the environment of {}", info_.path, kernel.name);
  }
  return process;
}

AskLauncher PluginSubject::dry_runs(const Configuration& kernel, bool only_affordable) {
  if (is_python_plugin(plugin_)) return {};
  if (!info_.device_error.empty()) throw CannotDryRun{"there is no GPU here to capture its work"};
  // On a GPU, the first calls start the device and load the kernels.
  const double usual = info_.is_emulator ? kDryRunSeconds : kStartSeconds;
  const bool is_chosen = info_.is_emulator && timeout_seconds_ > 0;
  worker::Greeting greeting;
  return worker::start_dry_runs(
      start_for(kernel, {kFewestHardwareQueues}, greeting),
      info_.find(kernel.name) - info_.configurations.data(), only_affordable,
      is_chosen ? std::clamp(timeout_seconds_, kLeastDryRunSeconds, usual) : usual);
}

PluginSubject::WorkerKey PluginSubject::key_of(const Configuration& kernel,
                                               const Conditions& conditions) {
  return {.needs = join(kernel.environment, "\n") + (kernel.has_scratch ? "\n" + kernel.name : ""),
          .is_spare = conditions.in_spare_process,
          .compute_units = conditions.compute_units};
}

// A GPU's context takes about a second to make, so spare workers are kept like the usual ones.
PluginSubject::Worker& PluginSubject::worker_for(const Configuration& kernel,
                                                 const WorkerKey& key) {
  const auto found = std::ranges::find(workers_, key, &Worker::key);
  if (found != workers_.end()) {
    workers_.splice(workers_.begin(), workers_, found);
    return *found;
  }
  const auto is_alike = [&](const Worker& each) { return each.key.is_usual() == key.is_usual(); };
  const bool holds_timings = timing_ && key.is_usual();
  if (std::ranges::count_if(workers_, is_alike) >= kMostWorkers && !holds_timings)
    workers_.erase(std::prev(std::find_if(workers_.rbegin(), workers_.rend(), is_alike).base()));
  worker::Greeting greeting;
  std::vector<std::string> settings;
  if (key.compute_units > 0)
    settings.push_back(strfmt("{}={}", kComputeUnitsVariable, key.compute_units));
  std::unique_ptr<WorkerProcess> process = start_for(kernel, settings, greeting);
  add_libraries(greeting.subject.libraries);
  workers_.push_front({.key = key, .process = std::move(process)});
  return workers_.front();
}

bool PluginSubject::stop_worker(const WorkerKey& key) {
  return std::erase_if(workers_, [&](const Worker& each) { return each.key == key; }) > 0;
}

void PluginSubject::add_libraries(const std::vector<Library>& loaded) {
  for (const Library& library : loaded) {
    if (std::ranges::count(info_.libraries, library) > 0) continue;
    // The run's verdict would be about two versions of a module that was edited meanwhile.
    if (is_python_plugin(library.path) &&
        std::ranges::count(info_.libraries, library.path, &Library::path) > 0)
      fail("{} changed during the run", library.path);
    info_.libraries.push_back(library);
  }
}

void PluginSubject::start_device(Worker& worker) {
  const std::string task = "cannot start the device for " + info_.path;
  const double seconds = std::max(timeout_seconds_, kStartSeconds);
  WorkerProcess& process = *worker.process;
  process.send({.action = worker::Action::kStartDevice});
  Bytes message;
  const Received received = process.receive(message, {.seconds = seconds});
  const std::string error = received == Received::kMessage
                                ? worker::decode<worker::Reply>(message).error
                                : stop_silent_worker(process, received, seconds, task).message;
  if (!error.empty()) fail("{}: {}{}", task, error, process.take_output().last_line());
  worker.device_started = true;
}

worker::Request PluginSubject::request_for(const Launch& launch) {
  if (!info_.device_error.empty()) fail("{} cannot run here: {}", info_.path, info_.device_error);
  return shared_.request_for(launch);
}

std::uint64_t PluginSubject::send(const Configuration& kernel, const worker::Request& request) {
  Worker& worker = worker_for(kernel, key_of(kernel, request.conditions));
  if (!worker.device_started) start_device(worker);
  worker::Request addressed = request;
  addressed.kernel = info_.find(kernel.name) - info_.configurations.data();
  worker.process->send(addressed);
  return ++sent_;
}

worker::Reply PluginSubject::receive(const Configuration& kernel, const worker::Request& request,
                                     std::uint64_t number) {
  if (number != ++settled_) fail("the result of an earlier launch of {} was lost", info_.path);
  WorkerProcess& process = *workers_.front().process;
  const bool chosen = timeout_seconds_ > 0;
  const bool maps_rows =
      info_.on_gpu() &&
      std::ranges::count(request.placements, Placement::Kind::kFarRows, &Placement::kind) > 0;
  const double seconds =
      (chosen ? timeout_seconds_ : default_timeout(info_, kernel, request)) *
      (maps_rows ? kTimeoutsForMapping : 1) *
      std::max(request.iterations, request.conditions.second_call == SecondCall::kNone ? 1 : 2);
  Bytes message;
  const Received received =
      process.receive(message, {.seconds = seconds,
                                .longest_seconds = chosen ? 0 : kMostTimeouts * seconds,
                                .awake_seconds = info_.on_gpu() ? worker::kAwakeSeconds : 0});
  const bool answered = received == Received::kMessage;
  const std::string task = strfmt("cannot run {} at {}", kernel.name, to_string(request.shape));
  worker::Reply reply =
      answered ? worker::decode<worker::Reply>(message)
               : worker::Reply{.report = stop_silent_worker(process, received, seconds, task)};
  if (!reply.error.empty()) {
    process.kill();
    fail("{}: {}", task, reply.error);
  }

  add_libraries(reply.libraries);
  const bool crashed_or_hung = reply.report.ended_its_process();
  // The last words of a launch that is queued behind this one belong in its own report.
  const worker::Printed printed =
      crashed_or_hung || number == sent_ ? process.take_output() : worker::Printed{};
  if (!is_silent_) log_.show(kernel.name, printed, crashed_or_hung);
  for (const auto& [index, distance] : reply.report.probes) {
    if (distance == 0) reached_probes_.insert(index);
  }
  if (!answered) reply.report.message += printed.last_line();
  if (crashed_or_hung) {
    process.finish();
    workers_.pop_front();
    settled_ = sent_;
  }
  return reply;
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
    const WorkerKey key = key_of(kernel, request.conditions);
    const auto worker = std::ranges::find(workers_, key, &Worker::key);
    // Hazards are then tried in the usual process.
    if (key.is_spare && (worker == workers_.end() || !worker->device_started))
      abilities_.spare_process = false;
    stop_worker(key);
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
    WorkerProcess& process = *workers_.front().process;
    if (process.receive(message, {.seconds = kDroppedSeconds}) == Received::kMessage) {
      const auto reply = worker::decode<worker::Reply>(message);
      add_libraries(reply.libraries);
      if (reply.error.empty() && !reply.report.ended_its_process()) continue;
    }
    process.kill();
    workers_.pop_front();
    settled_ = sent_;
    return;
  }
}

bool PluginSubject::restart(const Configuration& kernel) { return stop_worker(key_of(kernel)); }

void PluginSubject::restart_spare(const Configuration& kernel) {
  stop_worker(key_of(kernel, {.in_spare_process = true}));
}

double PluginSubject::checked_timing(const Configuration& kernel, const worker::Request& request) {
  const worker::Reply reply = exchange(kernel, request);
  if (reply.report.outcome != Outcome::kRan)
    fail("{} failed while it was timed: {}", kernel.name, reply.report.message);
  return reply.microseconds;
}

void PluginSubject::prepare_timing(const Launch& launch, int entry) {
  timing_ = true;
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
  for (const Worker& each : workers_) {
    each.process->send({.action = worker::Action::kDropTimings});
    Bytes ignored;
    const Received received = each.process->receive(ignored, {.seconds = kStartSeconds});
    if (received != Received::kMessage) {
      const std::string task = "cannot go on timing " + info_.path;
      fail("{}: {}", task,
           stop_silent_worker(*each.process, received, kStartSeconds, task).message);
    }
  }
  timing_ = false;
}

}  // namespace gemmgate
