// The verdict on a whole run, and its exit status. Nothing else decides either: the reports, the
// program and the Python module all take them from here.
#pragma once

#include "harness/results/run.hpp"
#include "harness/verdict/tally.hpp"

namespace gemmgate {

enum ExitStatus {
  kExitPassed = 0,
  kExitFailed = 1,     ///< a case failed, or an audit found a change
  kExitNotTested = 2,  ///< bad input, or the run could not be done or tested too little
};

enum class Headline { kPass, kFail, kChanged, kIncomplete, kNotTested };

/// "PASS", "NOT TESTED" and so on.
std::span<const EnumName<Headline>> names_of(Headline);

struct KernelVerdict {
  const Configuration* kernel = nullptr;
  Tally tally;
  /// Why it was tested too little to pass, as words that follow its name. Empty if it was not.
  std::string shortfall;
};

struct RunVerdict {
  Headline headline = Headline::kNotTested;
  ExitStatus exit_status = kExitNotTested;
  std::string problem;  ///< the cause of kExitNotTested
  Tally tally;
  std::vector<KernelVerdict> kernels;  ///< in the order of the run's configurations
};

/// Whether that many of a configuration's cases speak for it. A quarter leaves room for a launcher
/// that declines every ragged K, and so takes about a third of its cases.
constexpr bool is_enough(std::int64_t tested, std::int64_t cases) { return 4 * tested >= cases; }

/// The verdict points into the run.
RunVerdict decide_verdict(const Run& run);

}  // namespace gemmgate
