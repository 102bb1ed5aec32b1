// How reports speak of mutants.
#pragma once

#include "harness/results/run.hpp"
#include "reports/table.hpp"

namespace gemmgate {

/// "`<` becomes `<=` at column 12", and what is known of why it survived.
std::string describe_survivor(const MutantResult& mutant);
/// Each survivor's line of source, with its changes below it.
std::string survivors_text(const Run& run);
Table survivors_table(const Run& run);
/// The score comes last.
std::vector<std::string> score_lines(const Run& run);

}  // namespace gemmgate
