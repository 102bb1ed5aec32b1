// Which failures a run's file of known failures excuses.
#pragma once

#include "harness/results/run.hpp"

namespace gemmgate {

bool has_expired(const KnownFailure& entry, const Run& run);
/// The run's entries that have not expired.
std::vector<KnownFailure> entries_in_force(const Run& run);

/// Whether the entry is about this configuration, vector and M, however the case ended.
bool covers_case(const KnownFailure& entry, const CaseResult& result);
/// Whether the entry is about failures that this check catches, and that have this cause.
bool covers_failure(const KnownFailure& entry, Check check, CauseId cause);

/// Sets Failure::known on the failures that the run's entries excuse, and clears it on the others.
void mark_known_failures(Run& run);

}  // namespace gemmgate
