// In the parent: puts a launch's operands into shared memory, and describes them in a request.
// host_operands.hpp is the worker's end of this.
#pragma once

#include "harness/worker/protocol.hpp"
#include "harness/worker/shared_memory.hpp"

namespace gemmgate::worker {

class SharedOperands {
 public:
  /// For a worker to inherit.
  std::array<int, kAreaCount> descriptors() const;

  /// They are copied at the next launch, and again only for a launch with another layout.
  void use_weights(const Operands& operands);
  /// It is valid until the next request with the same slot, or with other weights.
  Request request_for(const Launch& launch);
  /// Where the worker writes the output of this request.
  MutableOutputView output_of(const Request& request, const NumberType& type) const;

 private:
  void publish_weights(const Configuration& kernel);

  std::array<SharedMemory, kAreaCount> areas_;
  const Operands* operands_ = nullptr;
  std::string published_layout_;  ///< empty until the weights are in shared memory
  Request published_;             ///< where they lie
};

}  // namespace gemmgate::worker
