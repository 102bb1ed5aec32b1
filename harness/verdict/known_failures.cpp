#include "harness/verdict/known_failures.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.hpp"

namespace gemmgate {
namespace {

template <class Value>
bool allows(const std::vector<Value>& listed, Value value) {
  return listed.empty() || std::ranges::count(listed, value) > 0;
}

// Earlier releases named wrong values in a replay `wrong-stream`, and users' entries still do.
bool allows_cause(const KnownFailure& entry, Check check, CauseId cause) {
  return allows(entry.causes, cause) || (check == Check::kGraph && cause == CauseId::kGraphReplay &&
                                         allows(entry.causes, CauseId::kWrongStream));
}

// The checks whose failures need a diagnosis. Any other check tells the cause itself.
bool is_about_values(Check check) {
  using enum Check;
  return std::set{kExact, kBound, kTolerance, kFloor, kPoison, kRelaunch, kGraph}.contains(check);
}

// Only a configuration's first wrong outputs on each vector are diagnosed, and small ones show too
// little, so most have no cause. Those count as having the entry's cause, provided that it explains
// another wrong output of the same configuration.
void mark_entry(const KnownFailure& entry, const std::vector<CaseResult*>& failures) {
  std::vector<CaseResult*> covered;
  std::map<std::string_view, CauseId> confirmed;  // by configuration
  for (CaseResult* result : failures) {
    if (!covers_case(entry, *result)) continue;
    covered.push_back(result);
    const Cause& cause = result->failure.cause;
    if (is_about_values(result->failure.check) && cause.is_named() &&
        allows_cause(entry, result->failure.check, cause.id))
      confirmed[result->kernel] = cause.id;
  }
  for (CaseResult* result : covered) {
    Failure& failure = result->failure;
    const CauseId cause = failure.cause.is_named() ? failure.cause.id : confirmed[result->kernel];
    if (covers_failure(entry, failure.check, cause))
      failure.known = strfmt("{} (until {})", entry.reason, entry.expires);
  }
}

}  // namespace

bool has_expired(const KnownFailure& entry, const Run& run) {
  return entry.expires < run.started.substr(0, entry.expires.size());
}

std::vector<KnownFailure> entries_in_force(const Run& run) {
  std::vector<KnownFailure> entries = run.known_failures;
  std::erase_if(entries, [&](const KnownFailure& entry) { return has_expired(entry, run); });
  return entries;
}

bool covers_case(const KnownFailure& entry, const CaseResult& result) {
  return matches_glob(entry.kernel, result.kernel) && matches_glob(entry.vector, result.vector) &&
         allows(entry.m, result.m);
}

bool covers_failure(const KnownFailure& entry, Check check, CauseId cause) {
  return allows(entry.checks, check) && allows_cause(entry, check, cause);
}

void mark_known_failures(Run& run) {
  std::vector<CaseResult*> failures;
  for (CaseResult& result : run.results) {
    result.failure.known.clear();
    if (result.verdict == Verdict::kFail) failures.push_back(&result);
  }
  for (const KnownFailure& entry : entries_in_force(run)) mark_entry(entry, failures);
}

}  // namespace gemmgate
