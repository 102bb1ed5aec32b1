// A dry run calls a launcher, and records the work that it queues in place of running it.
#pragma once

#include <gemmgate/abi.h>

#include <functional>
#include <string>
#include <vector>

namespace gemmgate::runtime {

/// While it lives, the tracer sees the branches and comparisons of this thread's host code.
class HostTracing {
 public:
  explicit HostTracing(const gemmgate_tracer& tracer);
  ~HostTracing();
  HostTracing(const HostTracing&) = delete;
  HostTracing& operator=(const HostTracing&) = delete;
};

// The rest is in dry_run_gpu.cpp, and in dry_run_emulator.cpp.

/// Gives the tracer the work that `launcher` queues on `stream`. Returns the launcher's status, or
/// GEMMGATE_NEEDS_DEVICE.
int record_work(void* stream, const gemmgate_tracer& tracer, const std::function<int()>& launcher);

std::vector<std::string> compiled_kernels();

}  // namespace gemmgate::runtime
