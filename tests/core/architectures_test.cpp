// Each GPU's rules accept its arithmetic, and still reject faults.
#include <cstdlib>
#include <numeric>

#include "harness/diagnosis/diagnosis.hpp"
#include "kernels/faults/catalog.hpp"
#include "tests/core/correct_gemms.hpp"
#include "tests/core/helpers.hpp"
#include "workflows/gate.hpp"
#include "workflows/installation.hpp"

namespace gemmgate::test {
namespace {

// The f32 results of a kernel that uses this GPU's matrix instructions.
OutputWords sums_on(const ModelledGpu& gpu, const Operands& operands) {
  return CorrectGemm{.claim = {.output = &kF32}, .gpu = &gpu}.run(operands);
}

Claim claim_on(const ModelledGpu& gpu, const NumberType& output) {
  return {.output = &output, .matrix_unit = &gpu.matrix_unit()};
}

Vector f16_vector(const std::vector<float>& a, const std::vector<float>& w, std::int64_t k) {
  Operands operands = allocate_operands(
      make_problem({std::ssize(a) / k, std::ssize(w) / k, k}, "f16:scale=none", "f16:scale=none"));
  encode_row(kF16, a, operands[Operand::kA].data());
  encode_row(kF16, w, operands[Operand::kW].data());
  return vector_of(describe_operands(operands, "by-hand", "imported", ""), operands);
}

TEST_CASE("a sum whose subnormals are aligned too high is not exact") {
  Vector vector = f16_vector({0x1p-24, 0x1p-24, -0x1p-24}, {0x1p15, 1, 0x1p15}, 3);
  CHECK(vector.info.exact_bits == 0);
  CHECK(f16_vector({0x1p-24, 0x1p-24, -0x1p-24}, {0x1p13, 1, 0x1p13}, 3).info.exact_bits == 24);
  // A file from an earlier release says 24.
  for (const int exact_bits : {0, 24}) {
    vector.info.exact_bits = exact_bits;
    for (const ModelledGpu& gpu : kModelledGpus) {
      const OutputWords output = sums_on(gpu, vector.operands);
      CAPTURE(exact_bits, gpu.name);
      CHECK(output.view().value(0) != 0x1p-24);
      CHECK(Judge(vector)(output, claim_on(gpu, kF32)).passed());
    }
    const OutputWords lacks_a_product = output_of(vector, [](auto, auto) { return 0x1p-9; }, kF32);
    CHECK_FALSE(Judge(vector)(lacks_a_product, {.output = &kF32}).passed());
  }
}

TEST_CASE("operands that are mostly subnormal pass on every GPU") {
  constexpr std::int64_t kLines = 32, kDepth = 256;
  Random random(1);
  const auto draw = [&](int least_exponent, int most_exponent) {
    std::vector<float> values(kLines * kDepth);
    for (float& value : values)
      value = std::ldexp(random.fraction(), random.between(least_exponent, most_exponent));
    return values;
  };
  for (const int most_exponent : {-20, -10, 4}) {
    const Vector vector = f16_vector(draw(-24, most_exponent), draw(-23, -22), kDepth);
    for (const ModelledGpu& gpu : kModelledGpus) {
      CAPTURE(most_exponent, gpu.name);
      CHECK(Judge(vector)(sums_on(gpu, vector.operands), claim_on(gpu, kF32)).passed());
    }
  }
}

TEST_CASE("RDNA3 and CDNA2 need rules of their own, and the other GPUs do not") {
  for (const ModelledGpu& gpu : kModelledGpus) {
    int rejected_by_usual_rules = 0;
    for (const char* weights : {"e4m3", "f16"}) {
      const Problem formats = make_problem({}, weights);
      for (const Pattern* pattern : default_patterns(formats)) {
        const Vector vector = make(formats, *pattern, {8, 32, 256});
        const OutputWords output = sums_on(gpu, vector.operands);
        const Judge judge(vector);
        CAPTURE(gpu.name, vector.info.id);
        CHECK(judge(output, claim_on(gpu, kF32)).passed());
        rejected_by_usual_rules += judge(output, {.output = &kF32}).passed() ? 0 : 1;
      }
    }
    CHECK((rejected_by_usual_rules > 0) == (&gpu.matrix_unit() != &kUsualMatrixUnit));
  }
}

TEST_CASE("a wrong last rounding fails on top of each GPU's arithmetic, and gets its cause") {
  const Vector vector = make(make_problem({}, "e4m3"), kTies, {16, 128, 256});
  const Judge judge(vector);
  for (const ModelledGpu& gpu : kModelledGpus) {
    const OutputWords sums = sums_on(gpu, vector.operands);
    const Claim claim = claim_on(gpu, kBf16);
    for (const auto& [rounding, cause] : {std::pair{Rounding::kNearestEven, CauseId::kNone},
                                          {Rounding::kNearestAway, CauseId::kTieRule},
                                          {Rounding::kTowardZero, CauseId::kTruncation}}) {
      const OutputWords output = output_of(vector, [&, rule = rounding](auto m, auto n) {
        return round_to(kBf16, sums.view().value(m * vector.operands.shape.n + n), rule);
      });
      const Judgement judgement = judge(output, claim);
      INFO(gpu.name << ", " << name_of(cause));
      REQUIRE(judgement.passed() == (cause == CauseId::kNone));
      if (!judgement.passed()) CHECK(find_cause({judge, {}, claim, output, judgement}).id == cause);
    }
  }
}

TEST_CASE("CDNA2 may lose a product with a subnormal operand, and no other") {
  const Vector vector = f16_vector({1, 0, 0, 1}, {0x1p-15, 0x1p-14}, 2);
  const auto passes = [&](double of_subnormal, double of_normal) {
    const OutputWords output =
        output_of(vector, [&](auto m, auto) { return m == 0 ? of_subnormal : of_normal; }, kF32);
    return Judge(vector)(output, {.output = &kF32, .matrix_unit = &kCdna2}).passed();
  };
  CHECK(passes(0x1p-15, 0x1p-14));
  CHECK(passes(0, 0x1p-14));
  CHECK_FALSE(passes(0x1p-14, 0x1p-14));
  CHECK_FALSE(passes(0, 0x1p-14 - 0x1p-24));
}

TEST_CASE("the smallest MX scale may be folded into bf16, and must not be read as zero") {
  Operands operands = make(make_problem({}, "mxfp4"), kMinScale, {8, 64, 256}).operands;
  // Weights of 0.5, which that scale makes subnormal.
  for (std::size_t i = 0; i < operands[Operand::kW].size(); i += 8) operands[Operand::kW][i] = 0x11;
  const Vector vector = vector_of(describe_operands(operands, "by-hand", "imported", ""), operands);
  const auto terms = [&](Side side, std::int64_t row) {
    std::vector<double> all(operands.shape.k);
    operands.terms(side, row, 0, all);
    return std::vector<float>(all.begin(), all.end());
  };
  const OutputWords zeros = output_of(vector, [&](auto m, auto n) {
    std::vector<float> w = terms(Side::kW, n);
    for (float& term : w) term = std::abs(term) < 0x1p-124 ? 0 : term;
    return std::inner_product(w.begin(), w.end(), terms(Side::kA, m).begin(), 0.0,
                              std::plus<double>(), std::multiplies<double>()) *
           outer_scale(operands, m, n);
  });
  for (const ModelledGpu& gpu : kModelledGpus) {
    const OutputWords folded = output_of(vector, [&](auto m, auto n) {
      return outer_scale(operands, m, n) *
             hipemu::modelled_dot(gpu.arithmetic, hipemu::kBfloat16, terms(Side::kA, m),
                                  hipemu::kBfloat16, terms(Side::kW, n), 0);
    });
    CAPTURE(gpu.name);
    CHECK(Judge(vector)(folded, claim_on(gpu, kBf16)).passed());
    CHECK(Judge(vector)(folded, {}).passed() == (&gpu.matrix_unit() == &kUsualMatrixUnit));
    CHECK_FALSE(Judge(vector)(zeros, claim_on(gpu, kBf16)).passed());
  }
}

TEST_CASE("an emulator that sums in plain f32 gets the usual rules") {
  CHECK(&matrix_unit_of({.architecture = "gfx1151", .hardware_arithmetic = true}) == &kRdna3);
  CHECK(&matrix_unit_of({.architecture = "gfx1151"}) == &kUsualMatrixUnit);
  CHECK(&matrix_unit_of({.architecture = "gfx99", .hardware_arithmetic = true}) ==
        &kUsualMatrixUnit);
}

#ifdef GEMMGATE_PROGRAM

// A plug-in that says it runs on another GPU.
class OnOtherGpu : public Subject {
 public:
  OnOtherGpu(Subject& plugin, std::string architecture) : plugin_(plugin), info_(plugin.info()) {
    info_.architecture = std::move(architecture);
    info_.hardware_arithmetic = true;
  }

  const SubjectInfo& info() const override { return info_; }
  Abilities abilities() const override { return plugin_.abilities(); }
  void use_weights(const Operands& operands) override { plugin_.use_weights(operands); }
  Observation launch(const Launch& launch) override { return plugin_.launch(launch); }
  AskLauncher dry_runs(const Configuration& kernel, bool only_affordable) override {
    return plugin_.dry_runs(kernel, only_affordable);
  }
  bool restart(const Configuration& kernel) override { return plugin_.restart(kernel); }
  void restart_spare(const Configuration& kernel) override { plugin_.restart_spare(kernel); }

 private:
  Subject& plugin_;
  SubjectInfo info_;
};

// Whether a gate fails at these shapes, or with none on its usual vectors.
bool is_caught(Subject& subject, std::string_view fault, std::vector<Shape> shapes) {
  GateOptions options{.selection = {.filters = {std::string(fault)}}};
  options.selection.shapes = std::move(shapes);
  options.fail_fast = true;
  options.show_progress = false;
  GatePlan plan =
      plan_gate(&subject, select_configurations(subject.info(), options.selection.filters),
                options.selection);
  const std::vector<VectorInfo> all = plan.source.vectors;
  // The small vectors are quick, and usually enough.
  for (const double most_products : {5e5, HUGE_VAL}) {
    plan.source.vectors = all;
    std::erase_if(plan.source.vectors, [&](const VectorInfo& vector) {
      return with_size(vector.problem.shape, &Shape::m, vector.rows()).products() > most_products;
    });
    if (plan.source.vectors.empty()) continue;
    const Run run = run_gate(subject, plan, options);
    if (std::ranges::count(run.results, Verdict::kFail, &CaseResult::verdict) > 0) return true;
  }
  return false;
}

// The sanitizer's findings, crashes and hangs do not depend on the rules for values.
bool changes_values(const faults::Planted& fault) {
  return (fault.shows & faults::kOnEmulator) != 0 && fault.kind() != "process" &&
         (fault.shows & (faults::kNeedsSanitizer | faults::kNeedsHugeOutput)) == 0;
}

bool changes_last_bits(const faults::Planted& fault) {
  constexpr std::array kCauses{"truncation", "double-rounding", "tie-rule", "narrow-accumulator",
                               "scale-narrowed"};
  return std::ranges::count(kCauses, fault.cause) > 0;
}

TEST_CASE("the planted faults fail under the rules of RDNA3 and of CDNA2") {
  const bool in_full = std::getenv("GEMMGATE_ALL_FAULTS") != nullptr;
  const Installation installation{GEMMGATE_PROGRAM};
  const auto plugin = installation.open({.path = installation.support_folder() / "faults-cpu.so"});
  for (const char* architecture : {"gfx1100", "gfx90a"}) {
    OnOtherGpu subject(*plugin, architecture);
    for (const faults::Planted& fault : faults::kCatalog) {
      CAPTURE(architecture, fault.name);
      if (changes_last_bits(fault)) {
        CHECK(is_caught(subject, fault.name, {{17, 64, 256}}));
      } else if (in_full && changes_values(fault)) {
        CHECK(is_caught(subject, fault.name, {}));
      }
    }
  }
}

#endif

}  // namespace
}  // namespace gemmgate::test
