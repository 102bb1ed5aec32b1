#include <csignal>
#include <utility>

#include "generators/reference.hpp"
#include "harness/plan/rows.hpp"
#include "harness/replay/rearrangements.hpp"
#include "tests/core/helpers.hpp"
#include "workflows/gate.hpp"
#include "workflows/run_recorder.hpp"

namespace gemmgate::test {
namespace {

constexpr Shape kShape{12, 8, 256};

// A correct GEMM on a device with graphs, but for what `meddle` does to each launch.
class Meddled : public Subject {
 public:
  using Meddle = std::function<void(const Launch&, Observation&)>;

  explicit Meddled(Meddle meddle, bool batch_invariant = false) : meddle_(std::move(meddle)) {
    Configuration& kernel = info_.configurations.emplace_back(
        Configuration{.name = "gemm", .m = {.tile = 4}, .batch_invariant = batch_invariant});
    complete(kernel);
  }

  Configuration& kernel() { return info_.configurations[0]; }
  const SubjectInfo& info() const override { return info_; }
  Abilities abilities() const override { return can; }
  bool restart(const Configuration& /*kernel*/) override {
    ++restarts;
    return true;
  }
  void use_weights(const Operands& operands) override { operands_ = operands; }

  Observation launch(const Launch& launch) override {
    if (launch.lda > operands_.shape.k) return {{.outcome = Outcome::kDeclined}};
    operands_.shape.m = launch.m;
    Observation observation{{}, multiply(launch.inputs, launch.slot)};
    if (launch.conditions.second_call != SecondCall::kNone)
      observation.second_output = multiply(launch.second_inputs, kSlots + launch.slot);
    if (!launch.conditions.replays_graph) observation.outcome = Outcome::kNoGraph;
    meddle_(launch, observation);
    return observation;
  }

  Run gate(const Pattern& pattern, const GateOptions& options = {}) {
    const GatePlan plan = plan_gate_on(
        this, info_.configurations,
        single_vector(make(find_weight_format("e4m3"), pattern, kShape)), options.selection.m);
    return run_gate(*this, plan, options);
  }

  Run gate(const Pattern& pattern, const GateOptions& options, const std::vector<Shape>& shapes) {
    std::vector<VectorRequest> requests;
    requests.reserve(shapes.size());
    for (const Shape shape : shapes) requests.push_back({{shape}, &pattern});
    return run_gate(*this, plan_gate_on(this, info_.configurations, vectors_from(requests), {}),
                    options);
  }

  Abilities can{.graphs = true, .queues_launches = true};
  int restarts = 0;

 private:
  MutableOutputView multiply(const CallInputs& inputs, int slot) {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (comes_with_call(kOperands[i]))
        operands_.arrays[i].assign(inputs[i].begin(), inputs[i].end());
    }
    outputs_[slot] = round_to_words(kBf16, compute_reference(operands_));
    return outputs_[slot].view();
  }

  Meddle meddle_;
  SubjectInfo info_;
  Operands operands_;
  std::array<OutputWords, 2 * std::size_t{kSlots}> outputs_;
};

const CaseResult& case_at(const Run& run, std::int64_t m) {
  const auto found = std::ranges::find(run.results, m, &CaseResult::m);
  REQUIRE(found != run.results.end());
  return *found;
}

TEST_CASE("a call takes the same inputs from all rows as it would get alone") {
  int mirrored = 0;
  for (const Problem& formats : varied_formats()) {
    const Vector vector = make(formats, kNormal, {256, 128, 512});
    const Operands& stored = vector.operands;
    WholeRows whole(stored);
    for (const std::int64_t m : {256, 1, 16, 130}) {
      if (m % stored.activations->row_multiple() != 0) continue;
      CHECK(std::ranges::equal(whole.inputs(m, 1024, false).value_or(CallInputs{})[0],
                               padded_activations(arrange_call(stored, m, false).operands, 1024)));
      const std::optional<CallInputs> taken = whole.inputs(m, 512, true);
      if (!taken) continue;
      ++mirrored;
      const CallOperands alone = arrange_call(stored, m, true);
      CHECK(alone.negated);
      CHECK(std::ranges::equal(*taken, inputs_of(alone.operands, m), std::ranges::equal));
    }
  }
  CHECK(mirrored > 20);
}

TEST_CASE("a wrong output in any launch of a case fails it, whatever is queued behind it") {
  const auto gate_spoiling = [](int spoiled, bool queues) {
    int launches = 0;
    Meddled subject([&](const Launch& launch, Observation& observation) {
      if (launch.m == kShape.m && ++launches == spoiled) flip_bits(observation.output, 0, 0x100);
    });
    subject.can.queues_launches = queues;
    const CaseResult result = case_at(subject.gate(kDense, {}, {{4, 8, 256}, kShape}), kShape.m);
    return std::pair(result.reason, launches);
  };
  const int count = gate_spoiling(0, true).second;
  REQUIRE(count == gate_spoiling(0, false).second);
  REQUIRE(count > 2);
  for (int spoiled = 1; spoiled <= count; ++spoiled) {
    CHECK_FALSE(gate_spoiling(spoiled, true).first.empty());
    CHECK(gate_spoiling(spoiled, true).first == gate_spoiling(spoiled, false).first);
  }
}

// Cases at several M on one vector, at the depths that run ahead and one that does not.
class SeveralCases {
 public:
  using Step = std::pair<std::int64_t, std::uint64_t>;  ///< a launch's M, and its schedule

  /// The launch `spoiled` gives a wrong output, and this outcome.
  SeveralCases(bool queues, bool batch_invariant, Step spoiled = {},
               Outcome outcome = Outcome::kRan) {
    Meddled subject(
        [&](const Launch& launch, Observation& observation) {
          steps.emplace_back(launch.m, launch.conditions.schedule);
          if (steps.back() != spoiled) return;
          flip_bits(observation.output, 0, 0x100);
          observation.outcome = outcome;
        },
        batch_invariant);
    subject.can.queues_launches = queues;
    const Vector vector = make(find_weight_format("e4m3"), kDense, kShape);
    const Judge judge(vector);
    const Configuration* kernel = &subject.kernel();
    const std::vector<Case> cases{{kernel, 3, Depth::kTwice}, {kernel, 12, Depth::kFull},
                                  {kernel, 5, Depth::kFull},  {kernel, 1, Depth::kTwice},
                                  {kernel, 7, Depth::kTwice}, {kernel, 2, Depth::kExhaustive},
                                  {kernel, 9, Depth::kFull}};
    Replay replay(subject, {});
    replay.skip_diagnoses();
    replay.use(judge);
    replay.run(cases, [&](const Case& each, const CaseResult& result) {
      results.push_back(
          strfmt("{} {} {} {}", result.m, result.reason, result.note, result.output_hash));
      begun_early += steps.back().first != each.m && steps.back().second != 0 ? 1 : 0;
    });
  }

  std::vector<Step> steps;
  std::vector<std::string> results;
  int begun_early = 0;
};

TEST_CASE("a case that begins while the last is checked changes no launch and no result") {
  for (const bool batch_invariant : {false, true}) {
    const SeveralCases in_turn(/*queues=*/false, batch_invariant);
    const SeveralCases ahead(/*queues=*/true, batch_invariant);
    CHECK(ahead.steps == in_turn.steps);
    CHECK(ahead.results == in_turn.results);
    CHECK(in_turn.begun_early == 0);
    CHECK(ahead.begun_early == (batch_invariant ? 3 : 4));
    for (const SeveralCases::Step& step : in_turn.steps) {
      for (const Outcome outcome :
           {Outcome::kRan, Outcome::kDeclined, Outcome::kNoGraph, Outcome::kThrew}) {
        const SeveralCases spoiled(/*queues=*/true, batch_invariant, step, outcome);
        // The batch check, whose launch has no schedule, tries another M after a decline.
        if (step.second != 0) CHECK(spoiled.results != in_turn.results);
        CHECK(spoiled.results ==
              SeveralCases(/*queues=*/false, batch_invariant, step, outcome).results);
      }
    }
  }
}

TEST_CASE("a known failure does not use up a fault that the next case would show only once") {
  bool is_first_use = true;
  Meddled subject([&](const Launch& launch, Observation& observation) {
    if (launch.m == 3 || std::exchange(is_first_use, false))
      flip_bits(observation.output, 0, 0x100);
  });
  const Vector vector = make(find_weight_format("e4m3"), kDense, kShape);
  const Judge judge(vector);
  Replay replay(subject, {}, {{.kernel = "ge*"}});
  replay.skip_diagnoses();
  replay.use(judge);
  const std::vector<Case> cases{{&subject.kernel(), 3, Depth::kTwice},
                                {&subject.kernel(), 5, Depth::kTwice}};
  std::vector<Verdict> verdicts;
  replay.run(cases, [&](const Case& /*each*/, const CaseResult& result) {
    verdicts.push_back(result.verdict);
  });
  CHECK(verdicts == std::vector{Verdict::kFail, Verdict::kFail});
}

TEST_CASE("a launcher's error on far rows counts only if it stays with all pages mapped") {
  for (const bool stays : {false, true}) {
    int refused = 0;
    Meddled subject([&](const Launch& launch, Observation& observation) {
      if (launch.placements[kOutputBuffer].kind != Placement::Kind::kFarRows ||
          (launch.conditions.maps_between_rows && !stays))
        return;
      observation.outcome = Outcome::kThrew;
      ++refused;
    });
    subject.can.far_rows = subject.kernel().large_offsets = true;
    subject.kernel().stride_multiple = 1;
    const CaseResult result = case_at(subject.gate(kDense, {{.m = {12}}}), 12);
    CHECK(refused > 0);
    CHECK(result.failure.check == (stays ? Check::kLargeOffsets : Check::kNone));
  }
}

TEST_CASE("several devices give the results of one, and a failure on any of them counts") {
  const std::vector<Shape> shapes{{3, 8, 32}, {9, 8, 64}, {5, 16, 32}, {7, 4, 96}, {2, 4, 32}};
  std::array<int, 3> launches{};
  int wrong_device = -1;
  const auto on_device = [&](int device) {
    return Meddled([&, device](const Launch& /*launch*/, Observation& observation) {
      ++launches[device];
      if (device == wrong_device) flip_bits(observation.output, 0, 0x100);
    });
  };
  Meddled first = on_device(0);
  Meddled second = on_device(1);
  Meddled third = on_device(2);
  const Run alone = first.gate(kDense, {}, shapes);
  const int all = std::exchange(launches[0], 0);
  const Run shared = first.gate(kDense, {.other_devices = {&second, &third}}, shapes);
  CHECK(std::ranges::equal(alone.results, shared.results, {}, &CaseResult::id, &CaseResult::id));
  CHECK(
      std::ranges::equal(alone.vectors, shared.vectors, {}, &VectorRecord::id, &VectorRecord::id));
  CHECK(std::ranges::count(launches, 0) == 0);
  CHECK(launches[0] + launches[1] + launches[2] == all);
  CHECK(std::ranges::count(shared.results, Verdict::kFail, &CaseResult::verdict) == 0);

  wrong_device = 2;
  const Run failed =
      first.gate(kDense, {.fail_fast = true, .other_devices = {&second, &third}}, shapes);
  CHECK(failed.failed_fast);
  CHECK(std::ranges::count(failed.results, Verdict::kFail, &CaseResult::verdict) == 1);
}

TEST_CASE("known hangs do not excuse a configuration's other cases") {
  std::vector<std::int64_t> hanging = running_order({1, 2, 3, 4, 5, 6}, kShape);
  GateOptions options{{.m = hanging}};
  const std::int64_t last = hanging.back();
  hanging.pop_back();
  Meddled subject([&](const Launch& launch, Observation& observation) {
    if (launch.m != last) observation.outcome = Outcome::kHung;
    flip_bits(observation.output, 0, 0x100);
  });
  CHECK(case_at(subject.gate(kDense, options), last).verdict == Verdict::kSkip);
  options.known_failures = {
      {.kernel = "gemm", .m = hanging, .reason = "hangs", .expires = "2999-01-01"}};
  const Run run = subject.gate(kDense, options);
  CHECK(case_at(run, hanging.back()).verdict == Verdict::kSkip);
  CHECK(case_at(run, last).verdict == Verdict::kFail);
  CHECK(case_at(run, last).failure.known.empty());
}

TEST_CASE("rows are compared across M although the largest M is declined") {
  for (const bool varies : {false, true}) {
    Meddled subject(
        [&](const Launch& launch, Observation& observation) {
          if (launch.m > 8) observation.outcome = Outcome::kDeclined;
          // One ulp, well within the bound on this vector.
          if (varies && launch.m == 1) flip_bits(observation.output, 0, 1);
        },
        true);
    for (const GateOptions& options : {GateOptions{}, GateOptions{{.m = {1}}}})
      CHECK(case_at(subject.gate(kOrder, options), 1).failure.check ==
            (varies ? Check::kBatch : Check::kNone));
  }
}

TEST_CASE("an abort is excused while a graph is captured, and not while it is replayed") {
  for (const bool in_capture : {false, true}) {
    Meddled subject([&](const Launch& launch, Observation& observation) {
      if (!launch.conditions.through_graph || !(in_capture || launch.conditions.replays_graph))
        return;
      observation.outcome = Outcome::kCrashed;
      observation.signal = SIGABRT;
    });
    const CaseResult result = case_at(subject.gate(kDense), 12);
    CHECK(result.verdict == (in_capture ? Verdict::kPass : Verdict::kFail));
    CHECK(result.note.empty() != in_capture);
  }
}

TEST_CASE("a segmentation fault is not excused while a graph is captured") {
  Meddled subject([](const Launch& launch, Observation& observation) {
    if (!launch.conditions.through_graph) return;
    observation.outcome = Outcome::kCrashed;
    observation.signal = SIGSEGV;
  });
  const Failure failure = case_at(subject.gate(kDense), 12).failure;
  CHECK(failure.check == Check::kCrash);
  CHECK(failure.cause.id == CauseId::kCrash);
}

TEST_CASE("where paths are not known, a refused capture is tried again in each octave of M") {
  std::vector<std::int64_t> refused;
  Meddled subject([&](const Launch& launch, Observation& observation) {
    if (!launch.conditions.through_graph) return;
    observation.outcome = Outcome::kNoGraph;
    refused.push_back(launch.m);
  });
  const Run run = subject.gate(kDense, {{.m = {3, 4, 5, 6, 7, 8, 9, 12}}});
  CHECK(refused.size() == 3);
  for (const CaseResult& result : run.results) CHECK(!result.note.empty());
}

TEST_CASE("without a spare process, a hazard is followed by a new process") {
  for (const Pattern* pattern : {&kDense, &kNanRows}) {
    Meddled subject([&](const Launch& launch, Observation& observation) {
      if (pattern == &kNanRows || launch.conditions.second_call == SecondCall::kOverlapping)
        observation.outcome = Outcome::kThrew;
    });
    subject.can = {.overlapping = true};
    CHECK(case_at(subject.gate(*pattern, {{.m = {12}}}), 12).hazards.size() == 1);
    CHECK(subject.restarts == 1);
  }
}

TEST_CASE("bits that happen to change in a replay are not blamed on the graph") {
  Meddled subject([](const Launch& launch, Observation& observation) {
    if (launch.conditions.through_graph) flip_bits(observation.output, 0, 1);  // within the bound
  });
  const Failure failure = case_at(subject.gate(kOrder, {{.m = {1}}}), 1).failure;
  CHECK(failure.check == Check::kRepeat);
  CHECK(failure.cause.id == CauseId::kNotRepeatable);
}

TEST_CASE("a stray write is no hazard, whatever codes the vector has") {
  for (const bool writes : {false, true}) {
    Meddled subject([&](const Launch& /*launch*/, Observation& observation) {
      observation.output.set_word(0, 0);  // in a row of NaN
      if (writes) observation.damage.push_back({"c"});
    });
    const CaseResult result = case_at(subject.gate(kNanRows), 12);
    CHECK(result.verdict == (writes ? Verdict::kFail : Verdict::kPass));
    CHECK(result.values_excused != writes);
    CHECK(result.hazards.empty() == writes);
  }
}

TEST_CASE("a case that runs twice keeps its failure, whichever came first") {
  const GateOptions options;
  for (const bool fails_first : {false, true}) {
    RunRecorder recorder("bench", {}, {}, {}, options);
    for (const bool fails : {fails_first, !fails_first})
      recorder.add({"gemm", "vector", 1, fails ? Verdict::kFail : Verdict::kPass});
    REQUIRE(recorder.run().results.size() == 1);
    CHECK(recorder.run().results[0].verdict == Verdict::kFail);
  }
}

}  // namespace
}  // namespace gemmgate::test
