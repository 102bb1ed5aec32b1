// Turns what a launch did into the result of its case.
#pragma once

#include "harness/replay/trial.hpp"

namespace gemmgate {

/// Which of a case's launches went wrong. Both are empty for a plain one.
struct Occasion {
  std::string prefix;  ///< of the reason
  std::string check;   ///< gets the credit for a wrong value
};

Occasion occasion_of(const Variation& variation);

void record_judgement(CaseResult& result, const Judgement& judgement);
void set_failure(CaseResult& result, std::string check, std::string reason, Cause cause);
/// Records all that is wrong with a trial. `judgement` is null unless its values are wrong.
void record_failure(CaseResult& result, const Rig& rig, const Trial& trial,
                    const Judgement* judgement, bool diagnose);

/// The result for an output that was made elsewhere.
CaseResult judge_output(const Judge& judge, const Configuration& kernel,
                        std::span<const std::uint16_t> output, int exact_bits);

VectorRecord record_of(const Vector& vector);

}  // namespace gemmgate
