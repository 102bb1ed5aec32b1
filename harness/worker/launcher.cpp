// In the worker.
#include "harness/worker/launcher.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"

namespace gemmgate::worker {
namespace {

// Several times what it takes to queue a few kernels, and what it takes one of them to start.
constexpr std::uint64_t kProducerDelayMicroseconds = 150, kHeadStartMicroseconds = 25;

// Far rows and copies of outputs are kept only to save time, so each gets little of the device.
constexpr std::uint64_t kShareOfMemoryKept = 64;

// The emulator's own kind for an atomic or a volatile flag. Reports call it `uninitialized` too.
constexpr std::string_view kUnwrittenFlag = "uninitialized-flag";

}  // namespace

Abilities abilities_of(const gemmgate_device& device, const SubjectInfo& subject) {
  // The emulator got its graphs together with its overlapping streams.
  const bool has_streams_of_gpu = !subject.is_emulator || device.interleave_streams != nullptr;
  return {.weights_in_place = true,
          .padded_weights = true,
          .least_aligned = true,
          .before_unmapped = device.reserve != nullptr,
          .far_rows = device.reserve != nullptr,
          .graphs = has_streams_of_gpu,
          .leftovers = true,
          .call_afterwards = true,
          .overlapping = has_streams_of_gpu,
          .other_stream = true,
          .empty_batch = true,
          .spare_process = true,
          .compute_units = device.compute_units_were_read != nullptr,
          .unwritten_byte = device.set_unwritten_byte != nullptr,
          .queues_launches = !subject.sanitized};
}

Launcher::Launcher(const Plugin& plugin, HostOperands& host, const SubjectInfo& subject)
    : plugin_(plugin),
      device_(plugin.device()),
      on_gpu_(subject.on_gpu()),
      kept_bytes_(subject.memory_bytes / kShareOfMemoryKept),
      pool_(plugin, host),
      outputs_(plugin),
      checks_(plugin) {}

LaunchReport Launcher::launch(const Request& request) {
  LaunchReport report;
  set_emulator(request.conditions);
  try {
    run(request, report);
  } catch (const KernelStopped& stop) {
    report.outcome = stop.outcome;
    report.message = stop.message;
    pool_.forget_weights();  // its writes went unchecked
  }
  if (!report.ended_its_process())
    pool_.trim(on_gpu_ && !request.conditions.in_spare_process ? kept_bytes_ : 0);
  set_emulator({});
  take_records(report);
  return report;
}

void Launcher::set_emulator(const Conditions& conditions) const {
  if (device_.interleave_streams != nullptr)
    device_.interleave_streams(conditions.second_call == SecondCall::kOverlapping ? 1 : 0);
  if (device_.set_unwritten_byte != nullptr)
    device_.set_unwritten_byte(conditions.unwritten_byte.value_or(0xFF));
}

void Launcher::run(const Request& request, LaunchReport& report) {
  const Conditions& conditions = request.conditions;
  Calls calls{pool_.place(request)};
  const SecondCall second = conditions.second_call;
  if (second == SecondCall::kAfterwards || second == SecondCall::kOverlapping)
    calls.push_back(pool_.place_second(request.second_call(), calls.front()));
  outputs_.prepare(request, kept_bytes_);
  const PlacedCall& first = calls.front();
  report.has_workspace = first.arguments.workspace_bytes > 0;
  if (conditions.fresh_counters) counters_.erase(request.kernel);
  grow_counters(request, first.arguments.counters_bytes);
  restore_counters(request, first, plugin_.stream());
  for (const PlacedCall& call : calls) poison_outputs(request, call, plugin_.stream());
  if (plugin_.kernel(request.kernel).has_scratch != 0 &&
      !std::exchange(scratch_registered_, true)) {
    plugin_.check(device_.synchronize());
    plugin_.register_scratch(request.kernel, first.arguments);
    save_counters(request, first);
  }

  void* graph = conditions.through_graph ? capture(request, first.arguments) : nullptr;
  run_calls(request, calls, graph, report);
  if (second == SecondCall::kReplay || second == SecondCall::kOnLeftovers) {
    Calls again{pool_.place(request.second_call())};
    again.front().keeps_leftovers = second == SecondCall::kOnLeftovers;
    run_calls(request, again, graph, report);
  }
  if (graph != nullptr) plugin_.check(device_.destroy_graph(graph));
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

// Whether a call must wait until its buffers are in place. On a GPU that takes a tenth of a small
// launch, and the stream's own order does as well. But a launcher may read the weights on any
// stream.
bool Launcher::waits_for_buffers(const Request& request, const Calls& calls) const {
  const PlacedCall& call = calls.front();
  return !request.conditions.brief || !request.conditions.late_inputs || !on_gpu_ ||
         calls.size() > 1 || call.arguments.stream != plugin_.stream() || call.weights_are_new;
}

void Launcher::run_calls(const Request& request, const Calls& calls, void* graph,
                         LaunchReport& report) {
  const Conditions& conditions = request.conditions;
  const bool overlap = conditions.second_call == SecondCall::kOverlapping;
  const auto hold_back = [&](const PlacedCall& call) {
    plugin_.check(device_.delay(kProducerDelayMicroseconds, call.arguments.stream));
  };
  plugin_.check(device_.seed_schedule(conditions.schedule));
  if (waits_for_buffers(request, calls)) plugin_.check(device_.synchronize());
  // The stream is still busy, as it would be with the layer before. Work that does not wait for it
  // reads poison in place of A, and what it writes, such as a cleared workspace, is overwritten.
  const bool late_inputs = conditions.late_inputs && !overlap;
  if (late_inputs) hold_back(calls.front());
  for (std::size_t which = 0; which < calls.size(); ++which) deliver_inputs(request, calls, which);
  if (!late_inputs) plugin_.check(device_.synchronize());
  // A GPU would finish a small call before the next is queued. The emulator runs both at the wait.
  if (overlap && device_.interleave_streams == nullptr) std::ranges::for_each(calls, hold_back);

  for (const PlacedCall& call : calls) {
    plugin_.check_user(graph != nullptr ? device_.launch_graph(graph, call.arguments.stream)
                                        : plugin_.launch(request.kernel, call.arguments));
  }
  if (!late_inputs) plugin_.finish_user_work();
  take_outputs(request, calls);

  save_counters(request, calls.front());
  checks_.queue(request, calls, outputs_);
  plugin_.check(device_.synchronize());
  if (report.damage.empty()) checks_.collect(report);
  if (!report.damage.empty()) pool_.forget_weights();
  report.repeated_first = outputs_.finish(request, calls.front(), checks_.output_differs());
}

void Launcher::deliver_inputs(const Request& request, const Calls& calls, std::size_t which) {
  const PlacedCall& call = calls[which];
  void* stream = call.arguments.stream;
  for (int operand = 0; operand < GEMMGATE_OPERAND_END; ++operand) {
    if (comes_with_call(operand)) call.buffers[operand]->deliver(stream);
  }
  if (const FarRows* rows = call.far_rows[GEMMGATE_OPERAND_A]) rows->spread(stream);
  GuardedBuffer& counters = *call.buffers[kCountersBuffer];
  if (which == 0) {
    restore_counters(request, call, stream);
  } else if (&counters != calls.front().buffers[kCountersBuffer]) {
    counters.fill(0, stream);
    counters.mark(GEMMGATE_MEMORY_DEFINED, stream);
  }
  poison_outputs(request, call, stream);
}

// Queues our own work behind the user's, whose fault it may meet, and waits for all streams.
void Launcher::take_outputs(const Request& request, const Calls& calls) {
  try {
    if (request.conditions.brief && device_.cut_delay != nullptr)
      plugin_.check(device_.cut_delay(kHeadStartMicroseconds));
    for (const PlacedCall& call : calls) outputs_.take(request, call);
  } catch (const Error& error) {
    plugin_.finish_user_work();  // If the kernel has faulted, this says better why.
    throw KernelStopped{.outcome = Outcome::kCrashed, .message = error.what()};
  }
  plugin_.finish_user_work();
}

void Launcher::poison_outputs(const Request& request, const PlacedCall& call, void* stream) {
  GuardedBuffer& output = *call.buffers[kOutputBuffer];
  GuardedBuffer& workspace = *call.buffers[kWorkspaceBuffer];
  if (!call.keeps_leftovers) {
    output.fill(request.conditions.output_filler(request.poison), stream);
    workspace.fill(request.conditions.workspace_filler(kNanWord), stream);
  }
  output.mark(GEMMGATE_MEMORY_UNDEFINED, stream);
  workspace.mark(GEMMGATE_MEMORY_UNDEFINED, stream);
  if (const FarRows* rows = call.far_rows[kOutputBuffer]) rows->spread(stream);
}

// Each kernel's counters are zeroed once and then kept, as in production, whatever shapes follow.
void Launcher::grow_counters(const Request& request, std::uint64_t bytes) {
  DeviceMemory& kept = counters_[request.kernel];
  if (kept.size() >= bytes) return;
  const DeviceMemory larger(plugin_, bytes);
  plugin_.check(device_.fill(larger.data(), 0, bytes, plugin_.stream()));
  if (kept.size() > 0)
    plugin_.check(device_.copy(larger.data(), kept.data(), kept.size(), plugin_.stream()));
  plugin_.check(device_.synchronize());
  kept = larger;
}

void Launcher::restore_counters(const Request& request, const PlacedCall& call, void* stream) {
  GuardedBuffer& counters = *call.buffers[kCountersBuffer];
  if (counters.size() == 0) return;
  plugin_.check(
      device_.copy(counters.data(), counters_[request.kernel].data(), counters.size(), stream));
  counters.mark(GEMMGATE_MEMORY_DEFINED, stream);
}

void Launcher::save_counters(const Request& request, const PlacedCall& call) {
  const GuardedBuffer& counters = *call.buffers[kCountersBuffer];
  if (counters.size() == 0) return;
  plugin_.check(device_.copy(counters_[request.kernel].data(), counters.data(), counters.size(),
                             plugin_.stream()));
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
  for (Finding& finding : report.findings) {
    if (finding.kind != kUnwrittenFlag) continue;
    finding.kind = name_of(CauseId::kUninitialized);
    report.read_unwritten_flag = true;
  }
  device_.take_launches(
      [](void* names, const char* name) {
        static_cast<std::vector<std::string>*>(names)->emplace_back(name);
      },
      &report.launched);
  report.read_compute_units =
      device_.compute_units_were_read != nullptr && device_.compute_units_were_read() != 0;
}

}  // namespace gemmgate::worker
