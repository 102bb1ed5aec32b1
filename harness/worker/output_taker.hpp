// In the worker: brings outputs to the host. Most later launches of a case give the bits of its
// first, and the device can find that out far sooner than it could send them.
#pragma once

#include "harness/worker/buffer_pool.hpp"

namespace gemmgate::worker {

class OutputTaker {
 public:
  explicit OutputTaker(const Plugin& plugin) : plugin_(plugin) {}

  /// Before the calls, because it may allocate. All its copies take no more than `most_bytes`.
  void prepare(const Request& request, std::uint64_t most_bytes);
  /// Queues a copy on the call's stream, so the output is taken as its consumer would take it.
  void take(const Request& request, const PlacedCall& call);
  /// On the plug-in's usual stream. It lowers `*offset`, in device memory, if the output is new.
  void queue_comparison(const Request& request, std::uint64_t* offset);
  /// After all that has finished. Returns whether the output was left out, as that of the first.
  bool finish(const Request& request, const PlacedCall& call, bool differs);

 private:
  const Plugin& plugin_;
  OutputRole role_ = OutputRole::kAlone;  ///< what this launch gets, which may be less than it asks
  /// The request whose output `first_` has.
  std::optional<Request> first_request_;
  DeviceMemory first_, later_, first_with_padding_;
};

}  // namespace gemmgate::worker
