// In the worker: one launch under hostile conditions, and the checks after it.
#pragma once

#include <map>

#include "harness/worker/buffer_checks.hpp"

namespace gemmgate::worker {

/// What a Launcher can do on this device. A plug-in of an earlier release has fewer operations.
Abilities abilities_of(const gemmgate_device& device, const SubjectInfo& subject);

class Launcher {
 public:
  Launcher(const Plugin& plugin, HostOperands& host, const SubjectInfo& subject);

  /// Leaves the outputs in the request's shared areas.
  LaunchReport launch(const Request& request);

 private:
  using Calls = std::vector<PlacedCall>;

  void set_emulator(const Conditions& conditions) const;
  void run(const Request& request, LaunchReport& report);
  void* capture(const Request& request, const gemmgate_call& call);
  /// Delivers the inputs, runs the calls or else `graph`, takes the outputs and checks the buffers.
  void run_calls(const Request& request, const Calls& calls, void* graph, LaunchReport& report);
  bool waits_for_buffers(const Request& request, const Calls& calls) const;
  void deliver_inputs(const Request& request, const Calls& calls, std::size_t which);
  void take_outputs(const Request& request, const Calls& calls);
  void poison_outputs(const Request& request, const PlacedCall& call, void* stream);

  void grow_counters(const Request& request, std::uint64_t bytes);
  void restore_counters(const Request& request, const PlacedCall& call, void* stream);
  void save_counters(const Request& request, const PlacedCall& call);

  void take_records(LaunchReport& report) const;

  const Plugin& plugin_;
  const gemmgate_device& device_;
  bool on_gpu_;
  std::uint64_t kept_bytes_;
  BufferPool pool_;
  std::map<std::uint64_t, DeviceMemory> counters_;  ///< as each kernel last left them
  bool scratch_registered_ = false;
  OutputTaker outputs_;
  BufferChecks checks_;
};

}  // namespace gemmgate::worker
