// HIP's streams and events. Their work goes to a capture, a dry run or a queue.
#include <hipemu/control.h>

#include <chrono>
#include <map>
#include <memory>

#include "emulator/runtime/dry_run.hpp"
#include "emulator/runtime/graphs.hpp"
#include "emulator/runtime/queues.hpp"
#include "emulator/runtime/reports.hpp"

namespace hipemu {
namespace {

struct Event {
  Milestone recorded;
  std::chrono::steady_clock::time_point time;
  // Where it was last recorded, if that was in a capture which is still going on.
  std::weak_ptr<Capture> capture;
  std::size_t node = 0;
};

struct Handles {
  std::map<hipStream_t, StreamPointer> streams{{nullptr, null_stream()},
                                               {hipStreamLegacy, null_stream()},
                                               {hipStreamPerThread, std::make_shared<Stream>()}};
  std::map<hipEvent_t, std::shared_ptr<Event>> events;
};

Handles& handles() {
  static auto* const instance = new Handles;
  return *instance;
}

std::shared_ptr<Event> find_event(hipEvent_t handle) {
  const auto found = handles().events.find(handle);
  return found == handles().events.end() ? nullptr : found->second;
}

hipError_t outcome() { return has_fault() ? remember(hipErrorLaunchFailure) : hipSuccess; }

hipError_t check_usable(const StreamPointer& stream) {
  if (!stream) return remember(hipErrorInvalidHandle);
  return stream == null_stream() ? check_no_capture(hipErrorStreamCaptureImplicit) : hipSuccess;
}

// Waiting for a captured event is how a stream joins a capture.
hipError_t wait_for_event(const StreamPointer& stream, const Event& event) {
  const auto own = capture_of(stream);
  if (const auto capture = event.capture.lock()) {
    if (!own || own == capture) return capture->add(stream, {}, {event.node});
    capture->invalidate(hipErrorStreamCaptureMerge);
    return own->invalidate(hipErrorStreamCaptureMerge);
  }
  if (reached(event.recorded)) return hipSuccess;
  if (own) return own->invalidate(hipErrorStreamCaptureIsolation);
  push(stream, {}, {event.recorded});
  return hipSuccess;
}

}  // namespace

StreamPointer find_stream(hipStream_t handle) {
  const auto found = handles().streams.find(handle);
  return found == handles().streams.end() ? nullptr : found->second;
}

bool is_capturing(hipStream_t stream) { return capture_of(find_stream(stream)) != nullptr; }

hipError_t submit(hipStream_t handle, Work work) {
  const auto lock = lock_api();
  const auto stream = find_stream(handle);
  if (const hipError_t error = check_usable(stream); error != hipSuccess) return error;
  if (const auto capture = capture_of(stream)) return capture->add(stream, std::move(work));
  if (in_dry_run()) {
    report_to_dry_run(work);
  } else {
    push(stream, std::move(work));
  }
  return hipSuccess;
}

hipError_t enqueue(hipStream_t stream, std::function<void()> work) {
  return submit(stream, {.action = std::move(work)});
}

hipError_t hold_back(hipStream_t stream) { return submit(stream, {.kind = Work::Kind::kDelay}); }

hipError_t finish_stream(hipStream_t stream) {
  // The empty operation picks up the null stream's implied dependencies.
  if (const hipError_t error = submit(stream, {}); error != hipSuccess) return error;
  run_until(tail(find_stream(stream)));
  return outcome();
}

}  // namespace hipemu

using hipemu::capture_of;
using hipemu::find_event;
using hipemu::find_stream;
using hipemu::handles;
using hipemu::lock_api;
using hipemu::remember;

hipError_t hipDeviceSynchronize() {
  const auto lock = lock_api();
  const hipError_t error = hipemu::check_no_capture(hipErrorStreamCaptureUnsupported);
  if (error != hipSuccess) return error;
  hipemu::finish_queued_work();
  return hipemu::outcome();
}

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned flags) {
  if (stream == nullptr || flags > hipStreamNonBlocking) return remember(hipErrorInvalidValue);
  const auto lock = lock_api();
  const auto created = std::make_shared<hipemu::Stream>();
  created->blocking = flags == hipStreamDefault;
  *stream = reinterpret_cast<hipStream_t>(created.get());
  handles().streams.emplace(*stream, created);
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
  const auto found = find_stream(stream);
  if (!found || stream <= hipStreamPerThread) return remember(hipErrorInvalidHandle);
  // Nothing could end the capture afterwards.
  if (const auto capture = capture_of(found); capture && capture->streams[0] == found) {
    return capture->invalidate(hipErrorStreamCaptureUnsupported);
  }
  handles().streams.erase(stream);
  return hipSuccess;
}

hipError_t hipStreamSynchronize(hipStream_t stream) {
  const auto lock = lock_api();
  if (const auto capture = capture_of(find_stream(stream))) {
    return capture->invalidate(hipErrorStreamCaptureUnsupported);
  }
  const hipError_t error = hipemu::check_capture_mode();
  return error != hipSuccess ? error : hipemu::finish_stream(stream);
}

hipError_t hipStreamQuery(hipStream_t stream) { return hipStreamSynchronize(stream); }

hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned /*flags*/) {
  const auto lock = lock_api();
  const auto waiting = find_stream(stream);
  const auto found = find_event(event);
  if (!found) return remember(hipErrorInvalidHandle);
  const hipError_t error = hipemu::check_usable(waiting);
  return error != hipSuccess ? error : hipemu::wait_for_event(waiting, *found);
}

hipError_t hipLaunchHostFunc(hipStream_t stream, hipHostFn_t function, void* data) {
  return hipemu::submit(stream, {.kind = hipemu::Work::Kind::kHostFunction,
                                 .action = [=] { function(data); },
                                 .reaches_host = true});
}

hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned /*flags*/) {
  if (event == nullptr) return remember(hipErrorInvalidValue);
  const auto lock = lock_api();
  const auto created = std::make_shared<hipemu::Event>();
  *event = reinterpret_cast<hipEvent_t>(created.get());
  handles().events.emplace(*event, created);
  return hipSuccess;
}

hipError_t hipEventCreate(hipEvent_t* event) { return hipEventCreateWithFlags(event, 0); }

hipError_t hipEventDestroy(hipEvent_t event) {
  const auto lock = lock_api();
  return handles().events.erase(event) == 1 ? hipSuccess : remember(hipErrorInvalidHandle);
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
  const auto lock = lock_api();
  const auto found = find_event(event);
  if (!found) return remember(hipErrorInvalidHandle);
  const auto recording = find_stream(stream);
  // A captured event only marks a place in the graph, and takes no time stamp.
  if (const auto capture = capture_of(recording)) {
    const hipError_t error = capture->add(recording, {});
    if (error == hipSuccess) *found = {.capture = capture, .node = capture->nodes.size() - 1};
    return error;
  }
  const hipError_t error =
      hipemu::enqueue(stream, [found] { found->time = std::chrono::steady_clock::now(); });
  if (error == hipSuccess) *found = {.recorded = hipemu::tail(recording)};
  return error;
}

hipError_t hipEventSynchronize(hipEvent_t event) {
  const auto lock = lock_api();
  const auto found = find_event(event);
  if (!found) return remember(hipErrorInvalidHandle);
  if (const auto capture = found->capture.lock()) return capture->invalidate(hipErrorCapturedEvent);
  if (const hipError_t error = hipemu::check_capture_mode(); error != hipSuccess) return error;
  hipemu::run_until(found->recorded);
  return hipemu::outcome();
}

hipError_t hipEventQuery(hipEvent_t event) { return hipEventSynchronize(event); }

hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t stop) {
  const auto lock = lock_api();
  const auto first = find_event(start);
  const auto last = find_event(stop);
  if (!first || !last || !first->recorded.stream || !last->recorded.stream) {
    return remember(hipErrorInvalidHandle);
  }
  if (!hipemu::reached(first->recorded) || !hipemu::reached(last->recorded))
    return hipErrorNotReady;
  *milliseconds = std::chrono::duration<float, std::milli>(last->time - first->time).count();
  return hipSuccess;
}
