// In the parent.
#include "harness/worker/worker_pool.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "harness/python_vocabulary.hpp"
#include "harness/worker/silent_worker.hpp"
#include "harness/worker/worker_command.hpp"

namespace gemmgate::worker {
namespace {

// Loading gets at least this long, as it reads a GPU's large libraries, and may start the GPU.
constexpr double kLeastLoadSeconds = 10, kLeastPythonLoadSeconds = 30;
constexpr std::int64_t kMostWorkers = 8;  // usual ones, and as many others

// Python says why it cannot load a file on many lines, such as a traceback.
void show_all(const Printed& printed, const std::string& plugin) {
  OutputLog().show(plugin, printed, /*crashed_or_hung=*/true);
}

}  // namespace

WorkerPool::WorkerPool(Path program, const Path& plugin, double timeout_seconds,
                       std::vector<std::string> environment, std::array<int, kAreaCount> areas)
    : program_(std::move(program)),
      plugin_(std::filesystem::absolute(plugin)),
      timeout_seconds_(timeout_seconds),
      environment_(std::move(environment)),
      areas_(areas) {
  info_.hash = as_hex(hash_file(plugin));
  info_.path = plugin.string();
  auto [first, greeting] = start({std::string(kBriefGreetingVariable)});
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

std::unique_ptr<WorkerProcess> WorkerPool::start_apart(
    const Configuration& kernel, const std::vector<std::string>& settings) const {
  return start_for(kernel, settings).process;
}

WorkerPool::Started WorkerPool::start(std::vector<std::string> environment) const {
  environment.insert(environment.end(), environment_.begin(), environment_.end());
  auto process = std::make_unique<WorkerProcess>(program_, plugin_, environment, areas_);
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
  Greeting greeting = decode<Greeting>(message);
  if (!greeting.error.empty()) {
    process->kill();
    if (is_python) show_all(process->take_output(), info_.path);
    fail("{} {}", info_.path, greeting.error);
  }
  greeting.subject.path = info_.path;
  greeting.subject.hash = info_.hash;
  return {std::move(process), std::move(greeting)};
}

void WorkerPool::fail_to_load(WorkerProcess& process, Received received, double seconds) const {
  const LaunchReport report =
      stop_silent_worker(process, received, seconds, "cannot load " + info_.path);
  const Printed printed = process.take_output();
  const std::string last_line = printed.last_line();
  if (report.outcome == Outcome::kHung)
    fail("{} did not load within {} seconds; if it is only slow, raise --timeout{}", info_.path,
         seconds, last_line);
  if (is_python_plugin(plugin_) && process.state().stage == Stage::kLoading) {
    const std::string_view reason = trimmed(printed.end);
    fail("{} cannot run {}: {}; GEMMGATE_PYTHON names another interpreter", python_interpreter(),
         info_.path, reason.empty() ? report.message : reason);
  }
  if (is_python_plugin(plugin_)) show_all(printed, info_.path);
  fail("{} {} while it loads ({}){}", info_.path,
       report.exited ? "ends the process" : "is damaged, or crashes", report.message, last_line);
}

WorkerPool::Started WorkerPool::start_for(const Configuration& kernel,
                                          const std::vector<std::string>& extra_settings) const {
  if (as_hex(hash_file(plugin_)) != info_.hash) fail("{} changed during the run", info_.path);
  // A variable that any configuration sets is absent for the others, whatever the caller's shell
  // has.
  std::vector<std::string> settings{strfmt("{}=1", kBriefGreetingVariable)};
  for (const Configuration& other : info_.configurations) {
    for (const std::string& setting : other.environment) settings.push_back(split(setting, '=')[0]);
  }
  settings.insert(settings.end(), extra_settings.begin(), extra_settings.end());
  settings.insert(settings.end(), kernel.environment.begin(), kernel.environment.end());
  Started started = start(settings);
  if (started.greeting.names_hash != names_hash_) {
    fail("{} registers other configurations in the environment of {}", info_.path, kernel.name);
  }
  return started;
}

WorkerKey key_of(const Configuration& kernel, const Conditions& conditions) {
  return {.needs = join(kernel.environment, "\n") + (kernel.has_scratch ? "\n" + kernel.name : ""),
          .is_spare = conditions.in_spare_process,
          .compute_units = conditions.compute_units};
}

// A GPU's context takes about a second to make, so spare workers are kept like the usual ones.
WorkerPool::Worker& WorkerPool::worker_for(const Configuration& kernel, const WorkerKey& key) {
  const auto found = std::ranges::find(workers_, key, &Worker::key);
  if (found != workers_.end()) {
    workers_.splice(workers_.begin(), workers_, found);
    return *found;
  }
  const auto is_alike = [&](const Worker& each) { return each.key.is_usual() == key.is_usual(); };
  const bool is_kept = keeps_all_ && key.is_usual();
  if (std::ranges::count_if(workers_, is_alike) >= kMostWorkers && !is_kept)
    workers_.erase(std::prev(std::find_if(workers_.rbegin(), workers_.rend(), is_alike).base()));
  std::vector<std::string> settings;
  if (key.compute_units > 0)
    settings.push_back(strfmt("{}={}", kComputeUnitsVariable, key.compute_units));
  auto [process, greeting] = start_for(kernel, settings);
  add_libraries(greeting.subject.libraries);
  workers_.push_front({.key = key, .process = std::move(process)});
  return workers_.front();
}

WorkerProcess& WorkerPool::use(const Configuration& kernel, const WorkerKey& key) {
  Worker& worker = worker_for(kernel, key);
  if (!worker.device_started) start_device(worker);
  return *worker.process;
}

bool WorkerPool::has_started(const WorkerKey& key) const {
  const auto found = std::ranges::find(workers_, key, &Worker::key);
  return found != workers_.end() && found->device_started;
}

void WorkerPool::for_each(const std::function<void(WorkerProcess&)>& visit) {
  for (const Worker& each : workers_) visit(*each.process);
}

bool WorkerPool::stop(const WorkerKey& key) {
  return std::erase_if(workers_, [&](const Worker& each) { return each.key == key; }) > 0;
}

void WorkerPool::add_libraries(const std::vector<Library>& loaded) {
  for (const Library& library : loaded) {
    if (std::ranges::count(info_.libraries, library) > 0) continue;
    // The run's verdict would be about two versions of a module that was edited meanwhile.
    if (is_python_plugin(library.path) &&
        std::ranges::count(info_.libraries, library.path, &Library::path) > 0)
      fail("{} changed during the run", library.path);
    info_.libraries.push_back(library);
  }
}

void WorkerPool::start_device(Worker& worker) {
  const std::string task = "cannot start the device for " + info_.path;
  const double seconds = std::max(timeout_seconds_, kStartSeconds);
  WorkerProcess& process = *worker.process;
  process.send({.action = Action::kStartDevice});
  Bytes message;
  const Received received = process.receive(message, {.seconds = seconds});
  const std::string error = received == Received::kMessage
                                ? decode<Reply>(message).error
                                : stop_silent_worker(process, received, seconds, task).message;
  if (!error.empty()) fail("{}: {}{}", task, error, process.take_output().last_line());
  worker.device_started = true;
}

}  // namespace gemmgate::worker
