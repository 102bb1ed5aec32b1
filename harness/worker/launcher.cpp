// In the worker.
#include "harness/worker/launcher.hpp"

#include <utility>

namespace gemmgate::worker {
namespace {

// Several times what it takes to queue a few kernels.
constexpr std::uint64_t kProducerDelayMicroseconds = 150;
constexpr std::uint16_t kNanWord = 0xFFFF;  // a NaN in f32, f16, bf16 and e4m3 alike

}  // namespace

Launcher::Launcher(const Plugin& plugin, HostOperands& host)
    : plugin_(plugin), device_(plugin.device()), host_(host) {
  for (const Operand operand : kOperands)
    buffers_.emplace_back(plugin, std::string(name_of(operand)));
  for (const char* name : {"c", "workspace", "counters"}) buffers_.emplace_back(plugin, name);
}

LaunchReport Launcher::launch(const Request& request) {
  LaunchReport report;
  try {
    run(request, report);
  } catch (const KernelStopped& stop) {
    report.outcome = stop.outcome;
    report.message = stop.message;
    loaded_weights_.reset();  // its writes went unchecked
  }
  take_records(report);
  return report;
}

void Launcher::run(const Request& request, LaunchReport& report) {
  const Conditions& conditions = request.conditions;
  gemmgate_call call = host_.sized_call(request);
  std::uint8_t* host_output = host_.output(request);
  load_inputs(request);
  buffers_[kOutput].place(2 * request.shape.m * request.ldc, 2 * request.ldc, request.poison);
  const bool has_scratch = plugin_.kernel(request.kernel).has_scratch != 0;
  buffers_[kWorkspace].place(call.workspace_bytes, has_scratch ? 0 : 4 * request.shape.n, kNanWord);
  place_counters(request, call.counters_bytes);
  for (int operand = 0; operand < GEMMGATE_OPERAND_COUNT; ++operand)
    call.operands[operand] = buffers_[operand].data();
  call.c = buffers_[kOutput].data();
  call.workspace = buffers_[kWorkspace].data();
  call.counters = buffers_[kCounters].data();
  poison_outputs(request, plugin_.stream());
  if (has_scratch && !std::exchange(scratch_registered_, true)) {
    plugin_.check(device_.synchronize());
    plugin_.register_scratch(request.kernel, call);
    save_counters(request);
  }

  void* graph = conditions.through_graph ? capture(request, call) : nullptr;
  plugin_.check(device_.seed_schedule(conditions.schedule));
  plugin_.check(device_.synchronize());
  // The stream is still busy, as it would be with the layer before. Work that does not wait for it
  // reads poison in place of A, and what it writes, such as a cleared workspace, is overwritten.
  if (conditions.late_inputs) plugin_.check(device_.delay(kProducerDelayMicroseconds, call.stream));
  buffers_[GEMMGATE_OPERAND_A].deliver(call.stream);
  buffers_[GEMMGATE_OPERAND_A_SCALE].deliver(call.stream);
  restore_counters(request, call.stream);
  poison_outputs(request, call.stream);
  if (!conditions.late_inputs) plugin_.check(device_.synchronize());

  plugin_.check_user(graph != nullptr ? device_.launch_graph(graph, call.stream)
                                      : plugin_.launch(request.kernel, call));

  // The output is taken on the same stream, as its consumer would take it.
  if (!conditions.late_inputs) plugin_.finish_user_work();
  const int copied = device_.copy(host_output, call.c, buffers_[kOutput].size(), call.stream);
  const std::string copy_error = copied == GEMMGATE_OK ? "" : plugin_.last_message();
  plugin_.finish_user_work();  // If the kernel has faulted, this says better why.
  if (copied != GEMMGATE_OK)
    throw KernelStopped{.outcome = Outcome::kCrashed, .message = copy_error};
  if (graph != nullptr) plugin_.check(device_.destroy_graph(graph));
  check_buffers(request, report);
}

void Launcher::load_inputs(const Request& request) {
  const OperandSet zeroed = request.conditions.zeroed_guards;
  const auto key = std::tuple_cat(host_.weights_key(request), std::tuple(zeroed));
  const bool weights_loaded = std::exchange(loaded_weights_, std::nullopt) == key;
  for (int operand = 0; operand < GEMMGATE_OPERAND_COUNT; ++operand) {
    if (weights_loaded && !is_activation(operand)) continue;
    const OperandPlace& place = request.operands[operand];
    GuardedBuffer& buffer = buffers_[operand];
    buffer.load(host_.operand(request, operand), place.pitch, zeroed[operand] ? 0 : place.guard);
    if (is_activation(operand)) {
      buffer.fill(place.guard, plugin_.stream());
    } else {
      buffer.deliver(plugin_.stream());
    }
  }
  loaded_weights_ = key;
}

// Each kernel's counters are zeroed once and then kept, as in production, whatever shapes follow.
void Launcher::place_counters(const Request& request, std::uint64_t bytes) {
  if (request.conditions.fresh_counters) counters_.erase(request.kernel);
  buffers_[kCounters].place(bytes, 0, kNanWord);
  if (bytes == 0) return;
  DeviceMemory& kept = counters_[request.kernel];
  if (kept.size() < bytes) {
    const DeviceMemory larger(plugin_, bytes);
    plugin_.check(device_.fill(larger.data(), 0, bytes, plugin_.stream()));
    if (kept.size() > 0)
      plugin_.check(device_.copy(larger.data(), kept.data(), kept.size(), plugin_.stream()));
    plugin_.check(device_.synchronize());
    kept = larger;
  }
  restore_counters(request, plugin_.stream());
}

void Launcher::restore_counters(const Request& request, void* stream) {
  GuardedBuffer& counters = buffers_[kCounters];
  if (counters.size() == 0) return;
  plugin_.check(
      device_.copy(counters.data(), counters_[request.kernel].data(), counters.size(), stream));
  counters.mark(GEMMGATE_MEMORY_DEFINED, stream);
}

void Launcher::save_counters(const Request& request) {
  const GuardedBuffer& counters = buffers_[kCounters];
  if (counters.size() == 0) return;
  plugin_.check(device_.copy(counters_[request.kernel].data(), counters.data(), counters.size(),
                             plugin_.stream()));
}

void Launcher::poison_outputs(const Request& request, void* stream) {
  buffers_[kOutput].fill(request.conditions.poisoned_output ? request.poison : 0, stream);
  buffers_[kWorkspace].fill(request.conditions.poisoned_workspace ? kNanWord : 0, stream);
  buffers_[kOutput].mark(GEMMGATE_MEMORY_UNDEFINED, stream);
  buffers_[kWorkspace].mark(GEMMGATE_MEMORY_UNDEFINED, stream);
}

void* Launcher::capture(const Request& request, const gemmgate_call& call) {
  plugin_.check(device_.synchronize());
  if (device_.begin_capture(call.stream) != GEMMGATE_OK)
    throw KernelStopped{.outcome = Outcome::kNoGraph, .message = plugin_.last_message()};
  const bool launched = plugin_.launch(request.kernel, call) == GEMMGATE_OK;
  std::string objection = launched ? "" : plugin_.last_message();
  void* graph = nullptr;
  const bool captured = device_.end_capture(call.stream, &graph) == GEMMGATE_OK;
  if (launched && !captured) objection = plugin_.last_message();
  plugin_.finish_user_work();
  if (!launched || !captured || !request.conditions.replays_graph) {
    if (captured) device_.destroy_graph(graph);
    throw KernelStopped{.outcome = Outcome::kNoGraph, .message = objection};
  }
  return graph;
}

void Launcher::check_buffers(const Request& request, LaunchReport& report) {
  std::vector<std::uint64_t> results(buffers_.size() * GuardedBuffer::kChecks + 1);
  const std::uint64_t bytes = results.size() * sizeof(std::uint64_t);
  if (check_results_.size() == 0) check_results_ = DeviceMemory(plugin_, bytes);
  auto* on_device = reinterpret_cast<std::uint64_t*>(check_results_.data());
  void* stream = plugin_.stream();
  plugin_.check(device_.fill(on_device, 0xFFFF, bytes, stream));
  for (std::size_t i = 0; i < buffers_.size(); ++i)
    buffers_[i].queue_checks(on_device + i * GuardedBuffer::kChecks);
  if (const GuardedBuffer& counters = buffers_[kCounters]; counters.size() > 0) {
    plugin_.check(device_.find_unfilled(counters.data(), 0, counters.size(),
                                        on_device + results.size() - 1, stream));
  }
  save_counters(request);
  plugin_.check(device_.copy(results.data(), on_device, bytes, stream));
  plugin_.check(device_.synchronize());

  for (std::size_t i = 0; i < buffers_.size(); ++i)
    buffers_[i].collect_damage(&results[i * GuardedBuffer::kChecks], report.damage);
  report.counters_left_set = results.back() != UINT64_MAX;
  if (!report.damage.empty()) loaded_weights_.reset();
}

void Launcher::take_records(LaunchReport& report) const {
  device_.take_findings(
      [](void* findings, const gemmgate_finding* finding) {
        const auto text = [](const char* characters) {
          return characters != nullptr ? characters : "";
        };
        static_cast<std::vector<Finding>*>(findings)->push_back({.kind = text(finding->kind),
                                                                 .message = text(finding->message),
                                                                 .kernel = text(finding->kernel),
                                                                 .file = text(finding->file),
                                                                 .line = finding->line});
      },
      &report.findings);
  device_.take_launches(
      [](void* names, const char* name) {
        static_cast<std::vector<std::string>*>(names)->emplace_back(name);
      },
      &report.launched);
}

}  // namespace gemmgate::worker
