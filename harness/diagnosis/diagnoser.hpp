// Explains the failures of one configuration. Finding the cause of wrong values takes many
// launches, so only its first failures on each vector get that.
#pragma once

#include "harness/replay/launches.hpp"

namespace gemmgate {

class Diagnoser {
 public:
  void start_vector() { diagnoses_on_vector_ = 0; }
  /// Adds the place and the cause to a failed case. It may launch the case again.
  void explain(const CaseContext& context, const FailedLaunch& launch, CaseResult& result);

 private:
  bool spend_diagnosis(const VectorInfo& vector);

  int diagnoses_on_vector_ = 0;
  bool has_named_cause_ = false;
  bool tried_new_process_ = false;
};

}  // namespace gemmgate
