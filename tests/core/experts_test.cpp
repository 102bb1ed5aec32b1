// What the vectors of a grouped GEMM can show.
#include <numeric>
#include <set>

#include "base/hash.hpp"
#include "harness/paths/surveyor.hpp"
#include "tests/core/correct_gemms.hpp"
#include "tests/core/helpers.hpp"
#include "workflows/derive.hpp"

namespace gemmgate::test {
namespace {

using Sum = std::function<float(std::vector<float>)>;

float forward(std::vector<float> slots) {
  return std::accumulate(slots.begin(), slots.end(), 0.0F);
}

float backward(std::vector<float> slots) {
  return std::accumulate(slots.rbegin(), slots.rend(), 0.0F);
}

float in_pairs(std::vector<float> slots) { return (slots[0] + slots[1]) + (slots[2] + slots[3]); }

// The outputs in f32, if `sum` adds up each token's slots.
std::vector<double> summed(const Operands& operands, const Sum& sum,
                           Order along_k = Order::kForward) {
  const CorrectGemm gemm{.claim = {.output = &kF32}, .order = along_k};
  const std::int64_t columns = operands.shape.n;
  std::vector slots(operands.shape.m * columns, std::vector<float>(operands.experts.top_k));
  for_each_part(operands, [&](const ExpertPart& part) {
    const OutputWords sums = gemm.run(part.dense);
    for (std::int64_t i = 0; i < sums.view().size(); ++i) {
      const Slot& slot = part.slots[i / columns];
      slots[slot.token * columns + i % columns][slot.number] = sums.view().value(i) * slot.weight;
    }
  });
  std::vector<double> outputs(slots.size());
  std::ranges::transform(slots, outputs.begin(), sum);
  return outputs;
}

// How many differ, in whichever 16-bit type hides more.
int count_changes(const std::vector<double>& one, const std::vector<double>& other) {
  const auto in = [&](const NumberType& type) {
    int count = 0;
    for (std::size_t i = 0; i < one.size(); ++i)
      count += round_to(type, one[i]) != round_to(type, other[i]) ? 1 : 0;
    return count;
  };
  return std::min(in(kBf16), in(kF16));
}

TEST_CASE("another order of the slots changes 16-bit outputs in every format and form") {
  std::vector<Problem> all = varied_formats();
  for (const Format* format : first_formats()) all.push_back(problem_of(*format));
  for (const char* activations : {"e4m3:from=bf16", "i8:from=f16", "mxfp4:from=bf16"})
    all.push_back(make_problem({}, "mxfp4", activations));
  for (Problem problem : all) {
    if (problem.activations->block.rows > 1) continue;  // refused with experts
    for (const bool weighted : {true, false}) {
      // Without any scale, these sums are integers that f32 holds, and no order changes them.
      if (!weighted && problem.activations->name == "i8:scale=none") continue;
      problem.experts = {.count = 5, .top_k = 4, .weighted = weighted, .summed = true};
      problem.experts.slot_inputs = weighted;
      const Vector vector = make(problem, kSlotOrder, {22, 32, 160});
      const std::vector<double> before = summed(vector.operands, forward);
      INFO(vector.info.id);
      CHECK(count_changes(before, summed(vector.operands, backward)) >= 5);
      CHECK(count_changes(before, summed(vector.operands, in_pairs)) >= 5);
    }
  }
}

TEST_CASE("the vector for the order of the slots shows another order of k too") {
  for (const char* weights : {"e4m3", "bf16"}) {
    Problem problem = make_problem({}, weights);
    problem.experts = {.count = 4, .top_k = 3, .summed = true};
    const Operands operands = make(problem, kSlotOrder, {11, 32, 256}).operands;
    INFO(weights);
    CHECK(count_changes(summed(operands, forward), summed(operands, forward, Order::kBackward)) >=
          5);
  }
}

TEST_CASE("the order of the slots is tried on each branch, and at each top-k") {
  Configuration kernel{.name = "kernel"};
  kernel.routing = "topk";
  kernel.sums_slots = true;
  kernel.top_k.max = 10;
  complete(kernel);
  const auto top_k_at = [&](Target::Purpose purpose) {
    std::set<std::int64_t> all;
    for (const VectorRequest& request : derive_requests(kernel, {{{9, 32, 64}, purpose}}, 0)) {
      if (request.pattern == &kSlotOrder) all.insert(request.problem.experts.top_k);
    }
    return all;
  };
  CHECK(top_k_at(Target::Purpose::kTypical) == std::set<std::int64_t>{2, 3, 4, 5, 6, 7, 8, 10});
  CHECK(top_k_at(Target::Purpose::kBranch) == std::set<std::int64_t>{4});
  kernel.top_k.max = 1;
  CHECK(top_k_at(Target::Purpose::kTypical).empty());
}

TEST_CASE("tiny routing weights fail a kernel that drops them, and pass one that rounds them") {
  for (const char* accumulator : {"f32", "bf16", "f16"}) {
    for (const NumberType* output : {&kBf16, &kF16}) {
      for (const bool is_summed : {false, true}) {
        VectorRequest request{.problem = {{35, 40, 160}}, .routing = &kTinyWeights};
        request.problem.experts = {.count = 7, .top_k = 3, .weighted = true, .summed = is_summed};
        const Vector vector = generate_vector(request);
        const Judge judge(vector);
        const CorrectGemm gemm{.claim = {&find_accumulator(accumulator), output}};
        const auto passes_from = [&](double least) {
          Operands operands = vector.operands;
          std::vector<Slot> slots = slots_of(operands);
          for (Slot& slot : slots) slot.weight = slot.weight < least ? 0 : slot.weight;
          store_routing(slots, operands);
          return judge(gemm.run(operands), gemm.claim).passed();
        };
        CAPTURE(accumulator, output->name, is_summed);
        CHECK(passes_from(0));
        CHECK_FALSE(passes_from(1e-4));
        CHECK_FALSE(passes_from(1e-6));
        // Such results are zero in f16.
        CHECK(passes_from(1e-12) == (output == &kF16 || gemm.claim.accumulator->partials == &kF16));
      }
    }
  }
}

TEST_CASE("a branch that is too large for a default vector of experts is listed as too costly") {
  Configuration kernel{.name = "kernel"};
  kernel.routing = "topk";
  kernel.experts.min = 256;
  complete(kernel);
  const DryRuns runs{[](Shape shape, Trace& trace) {
    trace.branches.push_back(shape.n > 2000 && shape.k > 2000 ? 1 : 2);
    trace.work.push_back({.kernel = "kernel", .grid = {1, 1, 1}, .block = {32, 1, 1}});
  }};
  const PathAnswer answer =
      Surveyor(kernel, runs, /*on_gpu=*/false, /*only_affordable=*/false).answer({});
  const std::vector<Branch>& branches = answer.survey.paths.at(0).branches;
  REQUIRE(branches.size() == 1);
  CHECK((branches[0].too_costly && branches[0].example.n > 2000));

  std::set<std::pair<std::int64_t, std::int64_t>> made;
  for (const VectorRequest& request : derive_requests(kernel, answer.targets, 0))
    made.emplace(request.problem.shape.n, request.problem.shape.k);
  for (const Target& target : answer.targets)
    CHECK(made.contains({target.shape.n, target.shape.k}));
}

TEST_CASE("the data behind the id of a vector with experts stays the same") {
  const auto hash_of = [](std::initializer_list<const char*> ids) {
    std::string hashes;
    for (const char* id : ids) hashes += generate_vector(request_with_id(id).value()).info.hash;
    return as_hex(hash_text(hashes));
  };
  CHECK(hash_of({"e4m3+experts=5:gaps-dense-9x16x128",
                 "e4m3+experts=5:top=3:summed:even-order-9x16x128",
                 "int4+experts=5:top=3:summed:inputs:ranks-wide-9x16x128",
                 "mxfp4+experts=5:top=3:skewed-normal-9x16x128"}) == "4a0b191570cbe7ca");
  CHECK(hash_of({"e4m3+experts=5:top=3:summed:tiny-dense-9x16x128",
                 "mxfp4+mxfp4+experts=5:top=3:summed:inputs:even-slotorder-9x16x128",
                 "trellis2+experts=5:top=3:unweighted:summed:even-slotorder-9x16x128"}) ==
        "f934646106869a2e");
}

}  // namespace
}  // namespace gemmgate::test
