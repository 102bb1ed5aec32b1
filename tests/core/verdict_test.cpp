// Evidence about values, and the verdict on a run.
#include "base/random.hpp"
#include "harness/verdict/known_failures.hpp"
#include "harness/verdict/run_verdict.hpp"
#include "tests/core/helpers.hpp"

namespace gemmgate::test {
namespace {

TEST_CASE("a pass is evidence about values exactly where zeros would fail") {
  Random random(0);
  std::array<int, 2> seen{};
  for (int round = 0; round < 4; ++round) {
    for (const Pattern* pattern : default_patterns(problem_of(find_weight_format("e4m3")))) {
      const Shape shape{random.between(1, 1 + 12 * round), random.between(1, 1 + 24 * round),
                        std::int64_t{1} << random.between(0, 14)};
      const Vector vector = make(find_weight_format("e4m3"), *pattern, shape);
      const Judge judge(vector);
      const OutputWords zeros(kBf16, shape.m * shape.n);
      for (const Claim& claim : {Claim{}, Claim{&kPromotedAccumulator}, Claim{&kNarrowAccumulator},
                                 Claim{.tolerance = 0.5}, Claim{.tolerance = 0.99}}) {
        const bool zeros_pass = judge(zeros, claim).passed();
        INFO(vector.info.id << " " << claim.accumulator->name << " " << claim.tolerance);
        CHECK(judge(perfect_output(vector), claim).zeros_would_pass == zeros_pass);
        ++seen[zeros_pass ? 1 : 0];
      }
    }
  }
  CHECK(std::ranges::min(seen) > 20);
}

const CaseResult kTested{.verdict = Verdict::kPass, .output_hash = "1"};
const CaseResult kBlind{.verdict = Verdict::kPass, .output_hash = "1", .zeros_would_pass = true};
const CaseResult kDeclined{.skip = Skip::kDeclined};
const CaseResult kRuledOut{.skip = Skip::kNotAccepted};
const CaseResult kAbandoned{.skip = Skip::kAbandoned};
const CaseResult kCrash{.verdict = Verdict::kFail,
                        .failure = {.check = Check::kCrash, .cause = {CauseId::kCrash}}};
const CaseResult kWrong{
    .verdict = Verdict::kFail, .output_hash = "1", .failure = {.check = Check::kExact}};

CaseResult with_cause(CauseId cause) {
  CaseResult result = kWrong;
  result.failure.cause.id = cause;
  return result;
}

// A run in which one configuration passes, and "gemm" has these cases.
Run run_with(const std::vector<CaseResult>& cases, std::vector<KnownFailure> known = {}) {
  Run run{.started = "2027-01-01",
          .subject = {.configurations = {{.name = "other"}, {.name = "gemm"}}},
          .known_failures = std::move(known),
          .results = cases};
  for (CaseResult& result : run.results) result.kernel = "gemm";
  run.results.push_back(kTested);
  run.results.back().kernel = "other";
  mark_known_failures(run);
  return run;
}

ExitStatus status_of(const Run& run) { return decide_verdict(run).exit_status; }

const KnownFailure kAnyFailure{.kernel = "gemm", .reason = "known", .expires = "2999-01-01"};

TEST_CASE("a quarter of the accepted cases must give an output, and one must test values") {
  CHECK(status_of(run_with({kTested, kDeclined, kDeclined, kDeclined, kRuledOut})) == kExitPassed);
  CHECK(status_of(run_with({kTested, kBlind, kBlind, kBlind})) == kExitPassed);
  CHECK(status_of(run_with({kTested, kDeclined, kDeclined, kDeclined, kDeclined})) ==
        kExitNotTested);
  CHECK(status_of(run_with({kTested, kDeclined, kDeclined, kDeclined, kAbandoned})) ==
        kExitNotTested);
  CHECK(status_of(run_with({kBlind, kBlind})) == kExitNotTested);
  CHECK(status_of(run_with({kRuledOut})) == kExitNotTested);
}

TEST_CASE("a known failure counts as tested only if it gave an output") {
  CHECK(status_of(run_with({kWrong, kWrong}, {kAnyFailure})) == kExitPassed);
  CHECK(status_of(run_with({kCrash, kTested}, {kAnyFailure})) == kExitPassed);
  CHECK(status_of(run_with({kCrash, kCrash}, {kAnyFailure})) == kExitNotTested);
  CHECK(status_of(run_with({kCrash, kCrash})) == kExitFailed);
}

TEST_CASE("a configuration without vectors is an error if a filter asks for nothing else") {
  Run run = run_with({});
  CHECK(status_of(run) == kExitPassed);
  run.filters = {"*"};
  CHECK(status_of(run) == kExitPassed);
  for (const char* filter : {"gemm", "g*"}) {
    run.filters = {"other", filter};
    CHECK_THAT(decide_verdict(run).problem, ContainsSubstring("gemm ran no case"));
  }
}

TEST_CASE("a known failure that names a check or a cause excuses no other") {
  KnownFailure by_check = kAnyFailure;
  by_check.checks = {Check::kExact};
  CHECK(status_of(run_with({kWrong, with_cause(CauseId::kGain)}, {by_check})) == kExitPassed);
  CHECK(status_of(run_with({kWrong, kCrash}, {by_check})) == kExitFailed);

  KnownFailure by_cause = kAnyFailure;
  by_cause.causes = {CauseId::kMissingK};
  const CaseResult missing_k = with_cause(CauseId::kMissingK);
  CHECK(status_of(run_with({kWrong, missing_k}, {by_cause})) == kExitPassed);
  KnownFailure crashes = kAnyFailure;
  crashes.causes = {CauseId::kCrash};
  CHECK(status_of(run_with({kCrash, kTested}, {crashes})) == kExitPassed);
  CHECK(status_of(run_with({kCrash, kWrong}, {crashes})) == kExitFailed);
  CHECK(status_of(run_with({kWrong, kWrong}, {by_cause})) == kExitFailed);
  CHECK(status_of(run_with({missing_k, kCrash}, {by_cause})) == kExitFailed);
  CHECK(status_of(run_with({missing_k, with_cause(CauseId::kGain)}, {by_cause})) == kExitFailed);
}

TEST_CASE("a cause that was found in one configuration excuses no wrong output of another") {
  KnownFailure entry = kAnyFailure;
  entry.kernel = "*";
  entry.causes = {CauseId::kMissingK};
  Run run = run_with({with_cause(CauseId::kMissingK), kWrong}, {entry});
  CHECK(status_of(run) == kExitPassed);
  run.results[1].kernel = "other";
  mark_known_failures(run);
  CHECK(status_of(run) == kExitFailed);
}

TEST_CASE("a known failure may name a graph's cause as earlier releases did") {
  KnownFailure entry = kAnyFailure;
  entry.checks = {Check::kGraph};
  entry.causes = {CauseId::kWrongStream};
  CaseResult replayed = with_cause(CauseId::kGraphReplay);
  replayed.failure.check = Check::kGraph;
  CHECK(status_of(run_with({replayed}, {entry})) == kExitPassed);
  entry.causes = {CauseId::kRace};
  CHECK(status_of(run_with({replayed}, {entry})) == kExitFailed);
}

}  // namespace
}  // namespace gemmgate::test
