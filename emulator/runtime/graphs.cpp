// Graphs come only from stream capture. What a capture forbids follows AMD's runtime, which is
// stricter than CUDA about the null stream: it may not be used while any stream is capturing.
#include "emulator/runtime/graphs.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "emulator/runtime/dry_run.hpp"

namespace hipemu {
namespace {

struct Executable {
  std::vector<Node> nodes;
  Milestone last_launch;
};

struct Graphs {
  std::vector<std::shared_ptr<Capture>> captures;
  std::map<hipGraph_t, std::vector<Node>> graphs;
  std::map<hipGraphExec_t, Executable> executables;
  std::uintptr_t handles = 0;
};

Graphs& graphs() {
  static auto* const instance = new Graphs;
  return *instance;
}

thread_local hipStreamCaptureMode thread_capture_mode = hipStreamCaptureModeGlobal;

bool is_capture_mode(hipStreamCaptureMode mode) {
  return static_cast<unsigned>(mode) <= hipStreamCaptureModeRelaxed;
}

// Whether the stream that began the capture has waited for the work of all the others.
bool is_joined(const std::vector<Node>& nodes) {
  std::vector<bool> awaited(nodes.size());
  for (std::size_t i = nodes.size(); i-- > 0;) {
    const Node& node = nodes[i];
    if (node.branch == 0 || awaited[i]) {
      for (const std::size_t earlier : node.after) awaited[earlier] = true;
    } else if (node.work.launch || node.work.action) {
      return false;
    }
  }
  return true;
}

// Each further branch gets a stream of its own, so a missing dependency shows as it would without
// the graph. Launches of one executable never overlap.
void replay(Executable& executable, const StreamPointer& stream) {
  std::vector<StreamPointer> branches = {stream};
  std::vector<Milestone> done;
  push(stream, {}, {executable.last_launch});
  for (const Node& node : executable.nodes) {
    if (node.branch == branches.size()) {
      branches.emplace_back(std::make_shared<Stream>())->blocking = false;
    }
    std::vector<Milestone> after;
    after.reserve(node.after.size());
    for (const std::size_t earlier : node.after) after.push_back(done[earlier]);
    push(branches[node.branch], node.work, std::move(after));
    done.push_back(tail(branches[node.branch]));
  }
  executable.last_launch = tail(stream);
}

}  // namespace

hipError_t Capture::add(const StreamPointer& stream, Work work, std::vector<std::size_t> after) {
  if (invalidated) return remember(hipErrorStreamCaptureInvalidated);
  const std::size_t branch = std::ranges::find(streams, stream) - streams.begin();
  if (branch == streams.size()) streams.push_back(stream);
  const auto last = std::ranges::find(nodes.rbegin(), nodes.rend(), branch, &Node::branch);
  if (last != nodes.rend()) after.push_back(nodes.rend() - last - 1);
  nodes.push_back({std::move(work), branch, std::move(after)});
  return hipSuccess;
}

hipError_t Capture::invalidate(hipError_t error) {
  invalidated = true;
  return remember(error);
}

std::shared_ptr<Capture> capture_of(const StreamPointer& stream) {
  for (const auto& capture : graphs().captures) {
    if (std::ranges::count(capture->streams, stream) != 0) return capture;
  }
  return nullptr;
}

hipError_t check_no_capture(hipError_t error) {
  for (const auto& capture : graphs().captures) capture->invalidate(error);
  return graphs().captures.empty() ? hipSuccess : error;
}

hipError_t check_capture_mode() {
  hipError_t error = hipSuccess;
  if (thread_capture_mode == hipStreamCaptureModeRelaxed) return error;
  for (const auto& capture : graphs().captures) {
    const bool forbids = capture->thread == std::this_thread::get_id()
                             ? capture->mode != hipStreamCaptureModeRelaxed
                             : capture->mode == hipStreamCaptureModeGlobal &&
                                   thread_capture_mode == hipStreamCaptureModeGlobal;
    if (forbids) error = capture->invalidate(hipErrorStreamCaptureUnsupported);
  }
  return error;
}

}  // namespace hipemu

using hipemu::capture_of;
using hipemu::find_stream;
using hipemu::graphs;
using hipemu::lock_api;
using hipemu::remember;

hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode mode) {
  const auto lock = lock_api();
  const auto found = find_stream(stream);
  if (!found) return remember(hipErrorInvalidHandle);
  if (!hipemu::is_capture_mode(mode)) return remember(hipErrorInvalidValue);
  if (found == hipemu::null_stream()) return remember(hipErrorStreamCaptureUnsupported);
  if (capture_of(found)) return remember(hipErrorIllegalState);
  graphs().captures.push_back(std::make_shared<hipemu::Capture>(found, mode));
  return hipSuccess;
}

hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t* graph) {
  if (graph == nullptr) return remember(hipErrorInvalidValue);
  *graph = nullptr;
  const auto lock = lock_api();
  const auto found = find_stream(stream);
  if (!found) return remember(hipErrorInvalidHandle);
  const auto capture = capture_of(found);
  if (!capture) return remember(hipErrorIllegalState);
  if (capture->streams[0] != found) return capture->invalidate(hipErrorStreamCaptureUnmatched);
  if (capture->mode != hipStreamCaptureModeRelaxed &&
      capture->thread != std::this_thread::get_id()) {
    return remember(hipErrorStreamCaptureWrongThread);
  }
  std::erase(graphs().captures, capture);
  if (capture->invalidated) return remember(hipErrorStreamCaptureInvalidated);
  if (!hipemu::is_joined(capture->nodes)) return remember(hipErrorStreamCaptureUnjoined);
  *graph = reinterpret_cast<hipGraph_t>(++graphs().handles);
  graphs().graphs[*graph] = std::move(capture->nodes);
  return hipSuccess;
}

hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus* status) {
  if (status == nullptr) return remember(hipErrorInvalidValue);
  const auto lock = lock_api();
  const auto found = find_stream(stream);
  if (!found) return remember(hipErrorInvalidHandle);
  const auto capture = capture_of(found);
  *status = !capture               ? hipStreamCaptureStatusNone
            : capture->invalidated ? hipStreamCaptureStatusInvalidated
                                   : hipStreamCaptureStatusActive;
  return hipSuccess;
}

hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode* mode) {
  if (mode == nullptr || !hipemu::is_capture_mode(*mode)) return remember(hipErrorInvalidValue);
  std::swap(*mode, hipemu::thread_capture_mode);
  return hipSuccess;
}

hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t* executable, hipGraph_t graph,
                                        unsigned long long /*flags*/) {
  const auto lock = lock_api();
  const auto found = graphs().graphs.find(graph);
  if (executable == nullptr || found == graphs().graphs.end()) {
    return remember(hipErrorInvalidValue);
  }
  *executable = reinterpret_cast<hipGraphExec_t>(++graphs().handles);
  graphs().executables[*executable].nodes = found->second;
  return hipSuccess;
}

hipError_t hipGraphInstantiate(hipGraphExec_t* executable, hipGraph_t graph,
                               hipGraphNode_t* /*node*/, char* /*log*/, std::size_t /*log_bytes*/) {
  return hipGraphInstantiateWithFlags(executable, graph, 0);
}

hipError_t hipGraphLaunch(hipGraphExec_t executable, hipStream_t stream) {
  const auto lock = lock_api();
  const auto found = graphs().executables.find(executable);
  if (found == graphs().executables.end()) return remember(hipErrorInvalidValue);
  // This checks that the stream may be used.
  if (const hipError_t error = hipemu::submit(stream, {}); error != hipSuccess) return error;
  const auto target = find_stream(stream);
  if (hipemu::in_dry_run() || capture_of(target)) {
    for (const hipemu::Node& node : found->second.nodes) hipemu::submit(stream, node.work);
  } else {
    hipemu::replay(found->second, target);
  }
  return hipSuccess;
}

hipError_t hipGraphExecDestroy(hipGraphExec_t executable) {
  const auto lock = lock_api();
  return graphs().executables.erase(executable) == 1 ? hipSuccess : remember(hipErrorInvalidValue);
}

hipError_t hipGraphDestroy(hipGraph_t graph) {
  const auto lock = lock_api();
  return graphs().graphs.erase(graph) == 1 ? hipSuccess : remember(hipErrorInvalidValue);
}
