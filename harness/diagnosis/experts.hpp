// Where the wrong outputs of a grouped GEMM lie, and their cause.
#pragma once

#include "harness/diagnosis/diagnosis.hpp"
#include "vectors/routing.hpp"

namespace gemmgate {

/// Such as "token 5, slot 1, expert 3".
std::string describe_output_row(const WrongOutput& output, std::int64_t row);
/// Which experts and slots have wrong outputs, and where those lie among an expert's rows.
std::string describe_wrong_experts(const WrongOutput& output);

/// Says if the wrong rows are what another routing gives: the wrong expert, token or weight.
Cause find_misrouting(const WrongOutput& output);
/// Diagnoses the expert with the most wrong rows as the dense GEMM that it is.
Cause find_cause_in_expert(const WrongOutput& output);

}  // namespace gemmgate
