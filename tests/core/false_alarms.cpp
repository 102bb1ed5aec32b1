// Usage: false-alarms CASES [FIRST]. Judges seeded random correct GEMMs in random formats, and
// fails if any is rejected.
#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "base/text.hpp"
#include "generators/generate.hpp"
#include "harness/verdict/checks.hpp"
#include "tests/core/correct_gemms.hpp"
#include "workflows/patterns_for.hpp"

namespace {

using namespace gemmgate;

template <class Choices>
auto any_of(Random& random, const Choices& choices) {
  return choices[random.between(0, std::ssize(choices) - 1)];
}

std::string any_word(Random& random, std::string_view words) {
  return any_of(random, split(words, ' '));
}

// It may make no sense. Half are integers, for which the most can be declared.
std::string draw_format(Random& random, Side side) {
  if (random.one_in(4)) return any_of(random, format_names(side));
  const bool is_integer = random.one_in(2);
  std::string text = any_word(
      random, is_integer ? "i8 u8 u4" : "e4m3 e4m3fnuz e5m2 e5m2fnuz e2m1 e2m3 e3m2 f16 bf16");
  const auto add = [&](int one_in, std::string_view key, std::string_view values) {
    if (random.one_in(one_in)) text += strfmt(":{}={}", key, any_word(random, values));
  };
  add(2, "scale", "f32 f16 bf16 e8m0 e4m3 none");
  add(1, "block", "row row row tensor 1x16 1x32 1x64 1x128 1x48 16x32 128x128");
  if (is_integer) add(2, "zero", "block block 8 3");
  add(6, "offset", "f32 f16 bf16");
  add(side == Side::kW ? 5 : 16, "round", "f16 bf16");
  return random.one_in(5) ? text + ":global" : text;
}

void draw_experts(Configuration& kernel, Random& random) {
  kernel.routing = random.one_in(4) ? "segments" : "topk";
  if (kernel.routing == "segments") return;
  kernel.routing_weight = !random.one_in(4);
  kernel.sums_slots = random.one_in(2);
  kernel.slot_inputs = random.one_in(2);
}

// A third have a named format with its usual activations.
Configuration draw_kernel(Random& random) {
  const bool is_usual = random.one_in(3);
  const std::string accumulator = any_word(random, "f32 f32 f32 promoted narrow i32 bf16 f16");
  const bool has_experts = random.one_in(4);
  const bool quantizes = random.one_in(12) && accumulator != "i32";
  while (true) {
    Configuration kernel{.name = "model",
                         .output = any_word(random, "bf16 bf16 f16 f32"),
                         .accumulator = accumulator};
    kernel.weights =
        is_usual ? any_of(random, format_names(Side::kW)) : draw_format(random, Side::kW);
    if (!is_usual && !random.one_in(3)) kernel.activations = draw_format(random, Side::kA);
    if (random.one_in(2)) kernel.bias = any_word(random, "bf16 f16 f32");
    kernel.rounds_before_bias = !kernel.bias.empty() && random.one_in(3);
    if (random.one_in(3)) kernel.code_offset = random.one_in(2) ? 128 : 1024;
    if (quantizes)
      kernel.activations = draw_format(random, Side::kA) + any_word(random, ":from=bf16 :from=f16");
    if (has_experts) draw_experts(kernel, random);
    try {
      complete(kernel);
      return kernel;
    } catch (const Error&) {
      continue;
    }
  }
}

// A third of the shapes have enough outputs for the floor test.
VectorRequest draw_request(const Configuration& kernel, Random& random) {
  std::vector<const Pattern*> patterns = patterns_for(kernel);
  if (random.one_in(4)) patterns = {&kNormal, &kOutliers};
  if (random.one_in(8) && kPositive.allows(kernel.problem({}))) patterns = {&kPositive};
  if (random.one_in(6) && !exact_sums_for(kernel).empty()) patterns = exact_sums_for(kernel);
  const auto extent = [&](int most_bits) {
    return random.between(1, std::int64_t{1} << random.between(0, most_bits));
  };
  Shape shape = random.one_in(3) ? Shape{random.between(16, 24), random.between(64, 72), extent(11)}
                                 : Shape{extent(4), extent(5), extent(15)};
  if (random.one_in(100)) shape = {32, 32, random.between(4096, 17472)};
  shape = {shape.m, kernel.n.at_least(shape.n), kernel.k.at_least(shape.k)};
  VectorRequest request{kernel.problem(shape), any_of(random, patterns), random.bits() >> 1};
  request.problem.experts = kernel.experts_near(random.between(1, 6), random.between(1, 4));
  request.routing = any_of(random, all_routings());
  if (kSlotOrder.allows(request.problem) && random.one_in(4)) request.pattern = &kSlotOrder;
  if (!request.pattern->allows(request.problem)) request.pattern = &kDense;
  return request;
}

struct Counts {
  std::atomic<std::int64_t> alarms = 0, exact = 0, with_floor_test = 0, modelled = 0;
};

// Declaring a tolerance, however small, must not make a correct GEMM fail.
Judgement judge_twice(const Judge& judge, const test::CorrectGemm& gemm) {
  const OutputWords output = gemm.run(judge.vector().operands);
  Judgement judgement = judge(output, gemm.claim);
  if (!judgement.passed()) return judgement;
  Claim tolerant = gemm.claim;
  tolerant.tolerance = 1e-6;
  Judgement second = judge(output, tolerant);
  return second.passed() ? std::move(judgement) : std::move(second);
}

// Returns what went wrong, or nothing.
std::string try_gemm(const test::CorrectGemm& gemm, const Configuration& kernel,
                     const Pattern* pattern, const Judge& judge, Counts& counts) {
  const Judgement judgement = judge_twice(judge, gemm);
  if (!judgement.passed()) return check_values(judgement)->reason;
  if (gemm.gpu != nullptr) {
    ++counts.modelled;
  } else {
    counts.exact += judgement.rule == Rule::kExact ? 1 : 0;
    counts.with_floor_test += judgement.excess.applies() ? 1 : 0;
  }
  if (std::ranges::count(exact_sums_for(kernel), pattern) == 0) return "";
  if (judge.vector().operands.experts.slots_per_output() > 1) return "";
  if (judgement.rule != Rule::kExact) return "the vector for its rounding is not exact";
  // Trellis weights span more binades than bf16 has bits, which leaves no room for a bias.
  // A kernel's own quantizer always makes the top code, and that alone can be too much for 16 bits.
  const Operands& operands = judge.vector().operands;
  const NumberType& a = *operands.activations->element;
  const NumberType& partials = *gemm.claim.accumulator->partials;
  const bool top_code_fits =
      operands.activations->from == nullptr ||
      (2 * a.largest < partials.largest && a.precision() + 2 <= partials.precision());
  const bool has_room = top_code_fits &&
                        (operands.weights->codes_can_be_chosen() || kernel.bias.empty()) &&
                        !operands.experts.other_ranks;
  return judgement.zeros_would_pass && has_room && judgement.metrics.outputs >= 64
             ? "the vector for its rounding tests nothing"
             : "";
}

// Integer sums are exact on every GPU. Beside an offset, bf16 codes fill their type's range, so
// their products overflow f32 unless a kernel scales them first.
bool suits_float_instructions(const Claim& claim, const Problem& problem) {
  const auto overflows = [](const Format& format) {
    return format.element == &kBf16 && format.offset != nullptr && format.round == nullptr;
  };
  return !claim.accumulator->sums_integers && !overflows(*problem.activations) &&
         !overflows(*problem.weights);
}

// Returns what went wrong, or nothing. Most GEMMs run again with the instructions of one GPU.
std::string try_case(std::int64_t index, Counts& counts) {
  Random random(index);
  const Configuration kernel = draw_kernel(random);
  const VectorRequest request = draw_request(kernel, random);
  const Vector vector = generate_vector(request);
  const Judge judge(vector);
  std::vector gemms{test::CorrectGemm::draw(claim_of(kernel), vector.info, random)};
  if (suits_float_instructions(gemms[0].claim, request.problem))
    gemms.push_back(gemms[0].on(test::kModelledGpus[index % test::kModelledGpus.size()]));
  for (const test::CorrectGemm& gemm : gemms) {
    const std::string why = try_gemm(gemm, kernel, request.pattern, judge, counts);
    if (!why.empty())
      return strfmt("case {}: {}; {}: {}", index, vector.info.id, gemm.describe(), why);
  }
  return "";
}

}  // namespace

int main(int argc, char** argv) {
  const std::int64_t cases = argc >= 2 ? std::atoll(argv[1]) : 0;
  const std::int64_t first = argc >= 3 ? std::atoll(argv[2]) : 0;
  Counts counts;
  parallel_for(cases, 1 << 20, [&](std::int64_t index) {
    const std::string alarm = try_case(first + index, counts);
    if (alarm.empty()) return;
    ++counts.alarms;
    std::puts(alarm.c_str());
  });
  std::puts(strfmt("{} in {}, {} of them judged as exact and {} with the floor test; {} also "
                   "passed with a GPU's arithmetic",
                   counted(counts.alarms, "false alarm"), counted(cases, "case"),
                   counts.exact.load(), counts.with_floor_test.load(), counts.modelled.load())
                .c_str());
  return cases > 0 && counts.alarms == 0 ? 0 : 1;
}
