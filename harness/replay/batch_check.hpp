// Holds a kernel to its promise that a row has the same bits at every M.
#pragma once

#include "harness/replay/trial.hpp"

namespace gemmgate {

/// For one configuration on one vector. Each case's rows are compared with those at the largest M.
class BatchCheck {
 public:
  /// For a case that has passed so far. It fails the case, or notes that it could not compare.
  void check(const CaseContext& context, const Judgement& judgement, CaseResult& result);
  /// Whether `check` may need launches of its own.
  bool lacks_reference() const { return reference_.empty() && !largest_m_fails_; }
  /// For a case that has failed. If its M is the largest, there is nothing to compare with.
  void note_failure(const CaseContext& context);

 private:
  std::vector<std::uint64_t> reference_;  ///< the hash of each row at the largest M
  bool largest_m_fails_ = false;
};

}  // namespace gemmgate
