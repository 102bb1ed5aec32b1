// In the worker: one launch under hostile conditions, and the checks after it.
#pragma once

#include <map>
#include <optional>

#include "harness/worker/guarded_buffer.hpp"
#include "harness/worker/host_operands.hpp"

namespace gemmgate::worker {

class Launcher {
 public:
  Launcher(const Plugin& plugin, HostOperands& host);

  /// Leaves the output in the request's shared area.
  LaunchReport launch(const Request& request);

 private:
  void run(const Request& request, LaunchReport& report);
  void load_inputs(const Request& request);
  void place_counters(const Request& request, std::uint64_t bytes);
  void restore_counters(const Request& request, void* stream);
  void save_counters(const Request& request);
  void poison_outputs(const Request& request, void* stream);
  void* capture(const Request& request, const gemmgate_call& call);
  void check_buffers(const Request& request, LaunchReport& report);
  void take_records(LaunchReport& report) const;

  enum Role { kOutput = GEMMGATE_OPERAND_COUNT, kWorkspace, kCounters };

  const Plugin& plugin_;
  const gemmgate_device& device_;
  HostOperands& host_;
  std::vector<GuardedBuffer> buffers_;  ///< the operands, and then one for each Role
  std::optional<std::tuple<std::uint64_t, std::uint64_t, OperandSet>> loaded_weights_;
  std::map<std::uint64_t, DeviceMemory> counters_;  ///< as each kernel last left them
  bool scratch_registered_ = false;
  DeviceMemory check_results_;
};

}  // namespace gemmgate::worker
