// In the worker: the device buffers of a call, and where they lie.
#pragma once

#include <map>
#include <optional>

#include "harness/worker/far_rows.hpp"
#include "harness/worker/guarded_buffer.hpp"
#include "harness/worker/host_operands.hpp"

namespace gemmgate::worker {

inline constexpr std::size_t kCountersBuffer = kBufferCount, kBuffersOfCall = kCountersBuffer + 1;
inline constexpr std::uint16_t kNanWord = 0xFFFF;  ///< a NaN in f32, f16, bf16 and e4m3 alike

/// A call whose buffers are in place. The weights are there, and A and its scales hold poison.
struct PlacedCall {
  gemmgate_call arguments{};
  std::array<GuardedBuffer*, kBuffersOfCall> buffers{};
  /// Where one is set, the kernel gets it in place of the buffer.
  std::array<const FarRows*, kBufferCount> far_rows{};
  std::uint8_t* host_output = nullptr;
  bool weights_are_new = false;  ///< they are still on their way to where this call has them
  bool keeps_leftovers = false;  ///< c and the workspace get no poison before it
};

/// A buffer keeps its usual address for as long as its size stays, as in a server's pool, and the
/// weights stay there from launch to launch. A launch that wants one elsewhere gets another.
class BufferPool {
 public:
  BufferPool(const Plugin& plugin, HostOperands& host);

  /// Throws KernelStopped with kNotPossible if there is no room for buffers beside the usual ones.
  PlacedCall place(const Request& request);
  /// For a second call with buffers of its own. It shares the others with `first`.
  PlacedCall place_second(const Request& request, const PlacedCall& first);

  /// The weights may have been overwritten, and must be loaded again.
  void forget_weights() { loaded_weights_.reset(); }
  /// Frees the large buffers that are not the usual ones, which a larger case may need the room of.
  /// Far rows stay if they take no more than `most_far_bytes`.
  void trim(std::uint64_t most_far_bytes);

 private:
  using Buffers = std::vector<GuardedBuffer>;

  BufferLayout layout_of(const Request& request, const gemmgate_call& call,
                         std::size_t index) const;
  bool leaves_usual_address(const Request& request, std::size_t index) const;
  /// False if they are there already.
  bool load_weights(const Request& request, const gemmgate_call& call);
  /// Places a buffer that is not one of the usual weights.
  void place_in(Buffers& buffers, const Request& request, std::size_t index, PlacedCall& call);
  void spread_rows(const Request& request, std::size_t index, PlacedCall& call);

  const Plugin& plugin_;
  HostOperands& host_;
  Buffers usual_, moved_, second_;
  /// By buffer. A GPU's driver is slow to map them, so they stay while N and K do.
  std::map<std::pair<std::size_t, FarLayout>, FarRows> far_rows_;
  std::pair<std::int64_t, std::int64_t> last_n_and_k_;
  std::optional<std::tuple<std::uint64_t, std::uint64_t, OperandSet, std::int64_t>> loaded_weights_;
  std::uint64_t fresh_launches_ = 0;
};

}  // namespace gemmgate::worker
