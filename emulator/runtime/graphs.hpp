// Stream capture: work goes into a graph instead of a queue. Callers hold the API's lock.
#pragma once

#include <cstddef>
#include <memory>
#include <thread>
#include <vector>

#include "emulator/runtime/queues.hpp"

namespace hipemu {

struct Node {
  Work work;
  std::size_t branch;              ///< The stream that it was captured on. 0 began the capture.
  std::vector<std::size_t> after;  ///< Earlier nodes.
};

class Capture {
 public:
  Capture(const StreamPointer& origin, hipStreamCaptureMode capture_mode)
      : mode(capture_mode), streams{origin} {}

  /// Adds a node that follows `after` and the stream's last node. The stream joins if it is new.
  hipError_t add(const StreamPointer& stream, Work work, std::vector<std::size_t> after = {});
  /// Spoils the capture, and returns `error`, which it keeps for hipGetLastError.
  hipError_t invalidate(hipError_t error);

  const hipStreamCaptureMode mode;
  const std::thread::id thread = std::this_thread::get_id();
  std::vector<StreamPointer> streams;  ///< One for each branch.
  std::vector<Node> nodes;
  bool invalidated = false;
};

/// The capture that `stream` takes part in, or null.
std::shared_ptr<Capture> capture_of(const StreamPointer& stream);

// These return hipSuccess, or else spoil the captures that forbid the call.

/// For a call that no capture allows. `error` says which kind it is.
hipError_t check_no_capture(hipError_t error);
/// For a call that only the relaxed mode allows, such as hipMalloc or a wait for other work.
hipError_t check_capture_mode();

}  // namespace hipemu
