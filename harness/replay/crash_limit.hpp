// Stops a configuration that keeps crashing or hanging: it has failed, and each such case costs a
// new process or a whole timeout.
#pragma once

#include <map>
#include <optional>

#include "harness/results/run.hpp"
#include "harness/subject.hpp"

namespace gemmgate {

class CrashLimit {
 public:
  explicit CrashLimit(std::vector<KnownFailure> known) : known_(std::move(known)) {}

  /// Why a case that has yet to run should be skipped, if it should.
  std::optional<std::string> reason_to_skip(const CaseResult& next);
  /// Counts a failed case, whose last launch had this outcome.
  void count(const CaseResult& failed, Outcome outcome);

 private:
  struct CrashCounts {
    int hangs = 0, crashes = 0;
  };

  /// Known failures are counted apart, so that they never stop the cases that have no excuse.
  CrashCounts& counts_for(const CaseResult& result, Check check, CauseId cause);

  std::vector<KnownFailure> known_;
  std::map<std::pair<std::string, bool>, CrashCounts> counts_;  ///< by configuration and excuse
};

}  // namespace gemmgate
