// In the parent.
#include "harness/worker/plugin_subject.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/parallel.hpp"
#include "harness/verdict/judge.hpp"
#include "harness/worker/dry_run_process.hpp"
#include "harness/worker/silent_worker.hpp"
#include "vectors/layouts.hpp"

namespace gemmgate {
namespace {

using worker::Received;
using worker::Stage;
using worker::WorkerProcess;

// For a GPU's runtime to start, whatever --timeout says.
constexpr double kStartSeconds = 120;
// Loading gets at least this long, as it reads a GPU's large libraries, and may start the GPU.
constexpr double kLeastLoadSeconds = 10;
// Default timeouts that a launch may take while it gets on. It could be an endless loop of
// launches.
constexpr double kMostTimeouts = 60;
// For one call of a launcher in a dry run, and for the search's own work between two calls.
constexpr double kDryRunSeconds = 30, kLeastDryRunSeconds = 3;
constexpr std::size_t kMostWorkers = 8;

std::string key_of(const Configuration& kernel) {
  return join(kernel.environment, "\n") + (kernel.has_scratch ? "\n" + kernel.name : "");
}

// Far more than any working kernel needs, even on a busy machine.
double default_timeout(const SubjectInfo& subject, const Configuration& kernel, Shape shape) {
  const Shape padded{
      .m = std::max(shape.m, kernel.m.tile), .n = std::max(shape.n, kernel.n.tile), .k = shape.k};
  const double slowest_rate = subject.is_emulator ? (subject.sanitized ? 1e6 : 1e7) : 1e10;
  return 30 + padded.products() / slowest_rate;
}

// Lays operands out one after the other in an area, and records where they are.
void publish(worker::SharedMemory& area, worker::Request& request,
             const std::vector<std::pair<Operand, std::span<const std::uint8_t>>>& operands) {
  std::uint64_t end = 0;
  for (const auto& [operand, bytes] : operands) {
    worker::OperandPlace& place = request.operands[static_cast<int>(operand)];
    place.offset = end;
    place.bytes = bytes.size();
    end = round_up(end + bytes.size(), 256);
  }
  std::uint8_t* memory = area.reserve(end);
  for (const auto& entry : operands) {
    std::uint8_t* target = memory + request.operands[static_cast<int>(entry.first)].offset;
    parallel_ranges(entry.second.size() / 64 + 1, 16, [&](std::int64_t first, std::int64_t last) {
      const auto piece = entry.second.first(std::min<std::size_t>(last * 64, entry.second.size()))
                             .subspan(first * 64);
      std::ranges::copy(piece, target + first * 64);
    });
  }
}

}  // namespace

PluginSubject::PluginSubject(Path program, const Path& plugin, double timeout_seconds)
    : program_(std::move(program)), timeout_seconds_(timeout_seconds) {
  const std::string hash = as_hex(hash_file(plugin));
  plugin_ = std::filesystem::absolute(plugin);
  info_.path = plugin.string();
  info_.hash = hash;
  SubjectInfo greeted;
  std::unique_ptr<WorkerProcess> first = start({}, greeted);
  info_ = greeted;
  if (info_.configurations.empty()) fail("{} registers no kernel configuration", info_.path);
  std::set<std::string> names;
  bool sets_variables = false;
  for (Configuration& kernel : info_.configurations) {
    complete(kernel);
    if (!names.insert(kernel.name).second)
      fail("{} has two configurations named {}", info_.path, kernel.name);
    sets_variables = sets_variables || !kernel.environment.empty();
  }
  if (!sets_variables) workers_.push_back({.key = "", .process = std::move(first)});
}

std::unique_ptr<WorkerProcess> PluginSubject::start(const std::vector<std::string>& environment,
                                                    SubjectInfo& greeted) {
  std::array<int, worker::kAreaCount> descriptors{};
  std::ranges::transform(areas_, descriptors.begin(), &worker::SharedMemory::descriptor);
  auto process = std::make_unique<WorkerProcess>(program_, plugin_, environment, descriptors);
  double seconds =
      timeout_seconds_ > 0 ? std::max(timeout_seconds_, kLeastLoadSeconds) : kStartSeconds;
  Bytes message;
  Received received = process->receive(message, {.seconds = seconds});
  if (received == Received::kTimedOut && process->state().stage == Stage::kFindingDevice) {
    seconds += kStartSeconds;
    received = process->receive(message, {.seconds = kStartSeconds});
  }
  if (received != Received::kMessage) {
    const LaunchReport report =
        stop_silent_worker(*process, received, seconds, "cannot load " + info_.path);
    const std::string last_line = process->take_output().last_line();
    if (report.outcome == Outcome::kHung)
      fail("{} did not load within {} seconds; if it is only slow, raise --timeout{}", info_.path,
           seconds, last_line);
    fail("{} {} while it loads ({}){}", info_.path,
         report.exited ? "ends the process" : "is damaged, or crashes", report.message, last_line);
  }
  const auto greeting = worker::decode<worker::Greeting>(message);
  if (!greeting.error.empty()) {
    process->kill();
    fail("{} {}", info_.path, greeting.error);
  }
  greeted = greeting.subject;
  greeted.path = info_.path;
  greeted.hash = info_.hash;
  return process;
}

std::unique_ptr<WorkerProcess> PluginSubject::start_for(const Configuration& kernel,
                                                        SubjectInfo& greeted) {
  if (as_hex(hash_file(plugin_)) != info_.hash) fail("{} changed during the run", info_.path);
  // A variable that any configuration sets is absent for the others, whatever the caller's shell
  // has.
  std::vector<std::string> settings;
  for (const Configuration& other : info_.configurations) {
    for (const std::string& setting : other.environment) settings.push_back(split(setting, '=')[0]);
  }
  settings.insert(settings.end(), kernel.environment.begin(), kernel.environment.end());
  std::unique_ptr<WorkerProcess> process = start(settings, greeted);
  if (!std::ranges::equal(greeted.configurations, info_.configurations, {}, &Configuration::name,
                          &Configuration::name)) {
    fail("{} registers other configurations in the environment of {}", info_.path, kernel.name);
  }
  return process;
}

AskLauncher PluginSubject::dry_runs(const Configuration& kernel, bool only_affordable) {
  if (!info_.device_error.empty()) throw CannotDryRun{"there is no GPU here to capture its work"};
  // On a GPU, the first calls start the device and load the kernels.
  const double usual = info_.is_emulator ? kDryRunSeconds : kStartSeconds;
  const bool is_chosen = info_.is_emulator && timeout_seconds_ > 0;
  SubjectInfo greeted;
  return worker::start_dry_runs(
      start_for(kernel, greeted), info_.find(kernel.name) - info_.configurations.data(),
      only_affordable, is_chosen ? std::max(timeout_seconds_, kLeastDryRunSeconds) : usual);
}

PluginSubject::Worker& PluginSubject::worker_for(const Configuration& kernel) {
  const auto found = std::ranges::find(workers_, key_of(kernel), &Worker::key);
  if (found != workers_.end()) {
    workers_.splice(workers_.begin(), workers_, found);
    return *found;
  }
  if (workers_.size() >= kMostWorkers && !timing_) workers_.pop_back();
  SubjectInfo greeted;
  workers_.push_front({.key = key_of(kernel), .process = start_for(kernel, greeted)});
  add_libraries(greeted.libraries);
  return workers_.front();
}

void PluginSubject::add_libraries(const std::vector<Library>& loaded) {
  for (const Library& library : loaded) {
    if (std::ranges::count(info_.libraries, library) == 0) info_.libraries.push_back(library);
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

void PluginSubject::use_weights(const Operands& operands) {
  operands_ = &operands;
  published_layout_.clear();
}

void PluginSubject::publish_weights(const Configuration& kernel) {
  if (published_layout_ == kernel.layout) return;
  const Operands& operands = *operands_;
  const Layout& layout = find_layout(kernel.layout);
  const Bytes arranged = &layout == &kRowLayout ? Bytes{} : layout.arrange(operands);
  const Bytes references = fold_references(operands);
  publish(areas_[worker::kWeightArea], published_,
          {{Operand::kW, arranged.empty() ? operands[Operand::kW] : arranged},
           {Operand::kWScale, operands[Operand::kWScale]},
           {Operand::kWRef, references}});
  for (const Operand operand : kOperands) {
    const ArraySpec spec = operands.spec(operand);
    worker::OperandPlace& place = published_.operands[static_cast<int>(operand)];
    place.pitch = spec.present() ? spec.bytes() / spec.dims[0] : 1;
    place.guard = guard_word(operand == Operand::kA
                                 ? operands.activations
                                 : (operand == Operand::kW ? operands.weights->codes : nullptr));
  }
  ++published_.weights_version;
  published_layout_ = kernel.layout;
}

worker::Request PluginSubject::request_for(const Launch& launch) {
  if (!info_.device_error.empty()) fail("{} cannot run here: {}", info_.path, info_.device_error);
  publish_weights(*launch.kernel);
  worker::Request request = published_;
  request.shape = {.m = launch.m, .n = operands_->shape.n, .k = operands_->shape.k};
  request.lda = launch.lda;
  request.ldc = launch.ldc;
  request.poison = poison_word(find_output_type(launch.kernel->output));
  request.conditions = launch.conditions;
  request.slot = launch.slot;
  publish(areas_[worker::kActivationArea], request,
          {{Operand::kA, launch.a}, {Operand::kAScale, launch.a_scale}});
  return request;
}

worker::Reply PluginSubject::exchange(const Configuration& kernel, const worker::Request& request) {
  Worker& worker = worker_for(kernel);
  if (!worker.device_started) start_device(worker);
  WorkerProcess& process = *worker.process;
  worker::Request addressed = request;
  addressed.kernel = info_.find(kernel.name) - info_.configurations.data();
  process.send(addressed);

  const bool chosen = timeout_seconds_ > 0;
  const double seconds =
      (chosen ? timeout_seconds_ : default_timeout(info_, kernel, request.shape)) *
      std::max(request.iterations, 1);
  Bytes message;
  const Received received = process.receive(
      message, {.seconds = seconds, .longest_seconds = chosen ? 0 : kMostTimeouts * seconds});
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
  const Outcome outcome = reply.report.outcome;
  const bool crashed_or_hung =
      outcome == Outcome::kCrashed || outcome == Outcome::kDeadlocked || outcome == Outcome::kHung;
  const worker::Printed printed = process.take_output();
  log_.show(kernel.name, printed, crashed_or_hung);
  if (!answered) reply.report.message += printed.last_line();
  // After a fault, a GPU context is unusable.
  if (crashed_or_hung) {
    process.finish();
    workers_.pop_front();
  }
  return reply;
}

Observation PluginSubject::launch(const Launch& launch) {
  const worker::Request request = request_for(launch);
  const std::size_t words = launch.m * launch.ldc;
  auto* output = reinterpret_cast<std::uint16_t*>(
      areas_[worker::kFirstOutputArea + launch.slot].reserve(2 * words));
  return {exchange(*launch.kernel, request).report, {output, words}};
}

bool PluginSubject::restart(const Configuration& kernel) {
  return std::erase_if(workers_, [&](const Worker& each) { return each.key == key_of(kernel); }) >
         0;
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
