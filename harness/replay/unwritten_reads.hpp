// Tells whether a read of unwritten memory matters. The sanitizer reports every such load, but good
// kernels load a whole tile and then select the unwritten part away.
#pragma once

#include <set>

#include "harness/replay/trial.hpp"

namespace gemmgate {

/// For the launches of one case.
class UnwrittenReads {
 public:
  /// If such reads are all of a trial's findings, and their values reach no output, removes them.
  /// That takes more launches, which overwrite the later output unless `keep_outputs` is set.
  void drop_harmless(const CaseContext& context, Trial& trial, bool keep_outputs);

  const std::optional<Finding>& first_harmless() const { return first_harmless_; }

 private:
  std::optional<Finding> first_harmless_;
  std::set<std::pair<std::string, std::uint64_t>> harmless_lines_;
};

}  // namespace gemmgate
