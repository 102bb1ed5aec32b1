// Counts of cases, by their verdict and by what they tested.
#pragma once

#include "harness/results/case_result.hpp"

namespace gemmgate {

struct Tally {
  std::int64_t passed = 0, failed = 0, known = 0, skipped = 0;
  /// Skipped cases that the declarations accept.
  std::int64_t declined = 0, abandoned = 0;
  /// Cases that gave an output, and those among them whose output could have failed.
  std::int64_t with_output = 0, testing_values = 0;

  void add(const CaseResult& result);

  std::int64_t ran() const { return passed + failed + known; }
  /// The cases that the declarations accept.
  std::int64_t accepted() const { return ran() + declined + abandoned; }
  /// "10 passed, 2 failed, 1 skipped".
  std::string text() const;
  /// Why accepted cases did not test values, such as "9 declined, 2 would pass with zeros too".
  std::string describe_untested() const;
};

}  // namespace gemmgate
