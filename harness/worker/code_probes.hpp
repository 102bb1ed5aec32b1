// In the worker: the probes of a plug-in that was built for coverage, or with mutants.
#pragma once

#include <gemmgate/abi.h>

#include "harness/subject.hpp"

namespace gemmgate::worker {

/// In a new process, the probes that are reached are those of the code that ran when it loaded.
ProbedCode describe_code(const gemmgate_device& device);

class CodeProbes {
 public:
  explicit CodeProbes(const gemmgate_device& device);

  bool empty() const { return probes_.empty(); }
  /// Sets their states for a launch.
  void prepare(const Conditions& conditions);
  /// Those whose state has fallen since it was last read or set.
  std::vector<ProbeReading> take_readings();

 private:
  std::vector<gemmgate_probe> probes_;
  std::vector<std::uint64_t> last_states_;
  std::uint64_t mutant_ = 0;
};

}  // namespace gemmgate::worker
