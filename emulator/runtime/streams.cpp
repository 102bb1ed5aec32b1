// Streams, events and launches.
//
// Work is only queued, and runs when the host waits for it. Of the work that may run, the newest
// goes first, so work that does not wait for another stream overtakes it.
#include <hipemu/control.h>
#include <hipemu/launch.h>

#include <algorithm>
#include <chrono>
#include <deque>
#include <map>
#include <memory>
#include <vector>

#include "emulator/runtime/dry_run.hpp"
#include "emulator/runtime/grid.hpp"
#include "emulator/runtime/host.hpp"
#include "emulator/runtime/reports.hpp"

namespace hipemu {
namespace {

constexpr std::size_t kMostQueued = 4096;

struct Stream;

/// The point at which a stream has finished `count` operations.
struct Milestone {
  std::shared_ptr<Stream> stream;
  std::uint64_t count = 0;
};

struct Operation {
  Work work;
  std::vector<Milestone> after;
  std::uint64_t serial;
};

struct Stream {
  bool blocking = true;  // Synchronizes with the null stream.
  bool destroyed = false;
  std::deque<Operation> queue;
  std::uint64_t finished = 0;
};

struct Event {
  Milestone recorded;
  std::chrono::steady_clock::time_point time;
};

struct Queues {
  std::map<hipStream_t, std::shared_ptr<Stream>> streams{
      {nullptr, std::make_shared<Stream>()}, {hipStreamPerThread, std::make_shared<Stream>()}};
  std::map<hipEvent_t, std::shared_ptr<Event>> events;
  std::uint64_t serial = 0;
  std::size_t queued = 0;
};

Queues& queues() {
  static auto* const instance = new Queues;
  return *instance;
}

std::shared_ptr<Stream> find(hipStream_t handle) {
  const auto found = queues().streams.find(handle == hipStreamLegacy ? nullptr : handle);
  return found == queues().streams.end() || found->second->destroyed ? nullptr : found->second;
}

std::shared_ptr<Event> find(hipEvent_t handle) {
  const auto found = queues().events.find(handle);
  return found == queues().events.end() ? nullptr : found->second;
}

Milestone tail(const std::shared_ptr<Stream>& stream) {
  return {stream, stream->finished + stream->queue.size()};
}

bool reached(const Milestone& milestone) {
  return !milestone.stream || milestone.stream->finished >= milestone.count;
}

// Some operation can always run, because each depends only on older ones.
void run_one() {
  std::shared_ptr<Stream> chosen;
  const auto priority = [](const Stream& stream) {
    return std::pair(stream.queue.front().work.kind != Work::Kind::kDelay,
                     stream.queue.front().serial);
  };
  for (const auto& [handle, stream] : queues().streams) {
    if (stream->queue.empty() || !std::ranges::all_of(stream->queue.front().after, reached))
      continue;
    if (!chosen || priority(*stream) > priority(*chosen)) chosen = stream;
  }
  const Work work = std::move(chosen->queue.front().work);
  if (work.launch) run_grid(work.launch->shape, work.launch->closure);
  if (work.action) work.action();
  chosen->queue.pop_front();
  ++chosen->finished;
  --queues().queued;
}

hipError_t outcome() { return has_fault() ? remember(hipErrorLaunchFailure) : hipSuccess; }

hipError_t wait_for(const Milestone& milestone) {
  while (!reached(milestone)) run_one();
  return outcome();
}

hipError_t push(hipStream_t handle, Work work, std::vector<Milestone> after = {}) {
  const auto lock = lock_api();
  const auto stream = find(handle);
  if (!stream) return remember(hipErrorInvalidHandle);
  if (in_dry_run()) {
    report_to_dry_run(work);
    return hipSuccess;
  }
  while (queues().queued >= kMostQueued) run_one();
  const auto& null_stream = queues().streams.at(nullptr);
  for (const auto& [other_handle, other] : queues().streams) {
    const bool implied =
        stream->blocking && other->blocking && (stream == null_stream) != (other == null_stream);
    if (implied && !other->queue.empty()) after.push_back(tail(other));
  }
  stream->queue.push_back({std::move(work), std::move(after), ++queues().serial});
  ++queues().queued;
  return hipSuccess;
}

bool is_launchable(const LaunchShape& shape) {
  const auto fits = [](std::uint64_t blocks, std::uint64_t threads) {
    return blocks > 0 && threads > 0 && threads <= kMaxBlockThreads && blocks * threads <= ~0U;
  };
  return fits(shape.grid.x, shape.block.x) && fits(shape.grid.y, shape.block.y) &&
         fits(shape.grid.z, shape.block.z) &&
         shape.block.x * shape.block.y * shape.block.z <= kMaxBlockThreads;
}

}  // namespace

bool streams_idle() { return queues().queued == 0; }

hipError_t enqueue(hipStream_t stream, std::function<void()> work) {
  return push(stream, {.action = std::move(work)});
}

hipError_t submit(hipStream_t stream, Work work) { return push(stream, std::move(work)); }

void finish_queued_work() {
  while (!streams_idle()) run_one();
}

hipError_t hold_back(hipStream_t stream) { return push(stream, {.kind = Work::Kind::kDelay}); }

hipError_t launch(const LaunchShape& shape, Closure closure) {
  if (on_fiber()) abandon(this_lane(), "the emulator cannot launch a kernel from device code");
  auto kernel = std::make_shared<const KernelLaunch>(shape, closure);
  if (!is_launchable(shape)) return remember(hipErrorInvalidConfiguration);
  if (shape.dynamic_lds > kLdsBytes) return remember(hipErrorInvalidValue);
  return push(shape.stream, {.kind = Work::Kind::kKernel, .launch = std::move(kernel)});
}

}  // namespace hipemu

using hipemu::find;
using hipemu::lock_api;
using hipemu::queues;
using hipemu::remember;

hipError_t hipDeviceSynchronize() {
  const auto lock = lock_api();
  hipemu::finish_queued_work();
  std::erase_if(queues().streams, [](const auto& entry) { return entry.second->destroyed; });
  return hipemu::outcome();
}

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned flags) {
  if (stream == nullptr || flags > hipStreamNonBlocking) return remember(hipErrorInvalidValue);
  const auto lock = lock_api();
  const auto created = std::make_shared<hipemu::Stream>();
  created->blocking = flags == hipStreamDefault;
  *stream = reinterpret_cast<hipStream_t>(created.get());
  queues().streams.emplace(*stream, created);
  return hipSuccess;
}

hipError_t hipStreamCreate(hipStream_t* stream) {
  return hipStreamCreateWithFlags(stream, hipStreamDefault);
}

hipError_t hipStreamCreateWithPriority(hipStream_t* stream, unsigned flags, int /*priority*/) {
  return hipStreamCreateWithFlags(stream, flags);
}

hipError_t hipStreamDestroy(hipStream_t stream) {
  const auto lock = lock_api();
  const auto found = find(stream);
  if (!found || stream <= hipStreamPerThread) return remember(hipErrorInvalidHandle);
  found->destroyed = true;
  if (found->queue.empty()) queues().streams.erase(stream);
  return hipSuccess;
}

hipError_t hipStreamSynchronize(hipStream_t stream) {
  const auto lock = lock_api();
  // The empty operation picks up the null stream's implied dependencies.
  const hipError_t error = hipemu::push(stream, {});
  return error != hipSuccess ? error : hipemu::wait_for(hipemu::tail(find(stream)));
}

hipError_t hipStreamQuery(hipStream_t stream) { return hipStreamSynchronize(stream); }

hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned /*flags*/) {
  const auto lock = lock_api();
  const auto found = find(event);
  return found ? hipemu::push(stream, {}, {found->recorded}) : remember(hipErrorInvalidHandle);
}

hipError_t hipLaunchHostFunc(hipStream_t stream, hipHostFn_t function, void* data) {
  return hipemu::push(stream, {.kind = hipemu::Work::Kind::kHostFunction,
                               .action = [=] { function(data); },
                               .reaches_host = true});
}

hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned /*flags*/) {
  if (event == nullptr) return remember(hipErrorInvalidValue);
  const auto lock = lock_api();
  const auto created = std::make_shared<hipemu::Event>();
  *event = reinterpret_cast<hipEvent_t>(created.get());
  queues().events.emplace(*event, created);
  return hipSuccess;
}

hipError_t hipEventCreate(hipEvent_t* event) { return hipEventCreateWithFlags(event, 0); }

hipError_t hipEventDestroy(hipEvent_t event) {
  const auto lock = lock_api();
  return queues().events.erase(event) == 1 ? hipSuccess : remember(hipErrorInvalidHandle);
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
  const auto lock = lock_api();
  const auto found = find(event);
  if (!found) return remember(hipErrorInvalidHandle);
  const hipError_t error =
      hipemu::enqueue(stream, [found] { found->time = std::chrono::steady_clock::now(); });
  if (error == hipSuccess) found->recorded = hipemu::tail(find(stream));
  return error;
}

hipError_t hipEventSynchronize(hipEvent_t event) {
  const auto lock = lock_api();
  const auto found = find(event);
  return found ? hipemu::wait_for(found->recorded) : remember(hipErrorInvalidHandle);
}

hipError_t hipEventQuery(hipEvent_t event) { return hipEventSynchronize(event); }

hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t stop) {
  const auto lock = lock_api();
  const auto first = find(start);
  const auto last = find(stop);
  if (!first || !last || !first->recorded.stream || !last->recorded.stream) {
    return remember(hipErrorInvalidHandle);
  }
  if (!hipemu::reached(first->recorded) || !hipemu::reached(last->recorded))
    return hipErrorNotReady;
  *milliseconds = std::chrono::duration<float, std::milli>(last->time - first->time).count();
  return hipSuccess;
}
