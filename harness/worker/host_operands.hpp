// In the worker: the operands that the parent has shared, as a kernel wants them.
#pragma once

#include <deque>

#include "harness/worker/plugin.hpp"
#include "harness/worker/protocol.hpp"
#include "harness/worker/shared_memory.hpp"

namespace gemmgate::worker {

class HostOperands {
 public:
  explicit HostOperands(const Plugin& plugin);

  /// An operand's bytes, through the kernel's own repacking if it has one. They stay valid until
  /// the next call, so a copy from them must be finished by then.
  std::span<const std::uint8_t> operand(const Request& request, int index);
  std::uint8_t* output(const Request& request);

  /// Equal for two requests whose kernels get the same weight bytes.
  std::pair<std::uint64_t, std::uint64_t> weights_key(const Request& request) const;
  /// A call with the request's sizes and the kernel's needs, and no buffers yet.
  gemmgate_call sized_call(const Request& request) const;

 private:
  std::uint8_t* area(const Request& request, int index);
  std::uint8_t* shared(const Request& request, int index);

  const Plugin& plugin_;
  std::deque<SharedMemory> areas_;
  std::array<bool, kAreaCount> pinned_{};
};

inline bool comes_with_call(int operand) { return comes_with_call(kOperands[operand]); }

}  // namespace gemmgate::worker
