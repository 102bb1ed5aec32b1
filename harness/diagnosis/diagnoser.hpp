// Explains the failures of one configuration. docs/diagnosis.md describes how.
//
//   budget.hpp        which failures are worth the launches
//   experiments.hpp   causes in a launch's surroundings, and in earlier launches
//   cause.cpp         causes in the arithmetic, from hypothesis.hpp and probes.hpp
//   misreadings.hpp   hypotheses that hold for either side of any format
#pragma once

#include <set>

#include "harness/diagnosis/budget.hpp"
#include "harness/replay/launches.hpp"

namespace gemmgate {

struct Repeats;

class Diagnoser {
 public:
  void start_vector() { budget_.start_vector(); }
  /// Adds the place and the cause to a failed case. It may launch the case again.
  void explain(const CaseContext& context, const FailedLaunch& launch, CaseResult& result);

 private:
  Cause explain_condition(Lab& lab, const FailedLaunch& launch, const Cause& suspect);
  Cause explain_values(Lab& lab, const Trial& failed, WrongOutput output, int path);
  Cause explain_unsteady(Lab& lab, const Variation& failing, const Repeats& repeats,
                         const Cause& from_values);
  Cause unless_symptom(Cause cause, int path);

  Budget budget_;
  // What experiments have settled, for the failures that follow.
  std::set<CauseId> confirmed_conditions_;
  // For kept state, by path and by what the values showed.
  std::map<std::pair<int, CauseId>, int> fruitless_searches_;
  std::set<int> paths_with_cause_;
  bool depends_on_order_ = false;
  Cause changing_bits_;
};

}  // namespace gemmgate
