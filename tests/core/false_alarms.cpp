// Usage: false-alarms CASES. Judges seeded random correct GEMMs, and fails if any is rejected.
#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "base/parallel.hpp"
#include "base/text.hpp"
#include "generators/generate.hpp"
#include "harness/verdict/checks.hpp"
#include "tests/core/correct_gemms.hpp"

namespace {

using namespace gemmgate;

// Formats and patterns take turns. A third of the shapes have enough outputs for the floor test.
VectorRequest draw_request(std::int64_t index, Random& random) {
  const Format& format = *weight_formats()[index % weight_formats().size()];
  std::vector<const Pattern*> patterns = default_patterns(format);
  for (const Pattern* pattern : {&kCodesInRow, &kScales, &kNanRows, &kNanColumns, &kMinScale,
                                 &kMaxScale, &spread_over(14)}) {
    if (pattern->allows(format)) patterns.push_back(pattern);
  }
  const auto extent = [&](int most_bits) {
    return random.between(1, std::int64_t{1} << random.between(0, most_bits));
  };
  Shape shape = random.one_in(3) ? Shape{random.between(16, 24), random.between(64, 72), extent(11)}
                                 : Shape{extent(4), extent(5), extent(15)};
  if (random.one_in(100)) shape = {32, 32, random.between(4096, 17472)};
  shape.n = round_up(shape.n, format.row_multiple());
  shape.k = round_up(shape.k, format.k_multiple());
  const bool fnuz = format.element->bits <= 4 && random.one_in(8);
  return {{shape, &format, fnuz ? &kE4M3Fnuz : format.activations},
          patterns[index / weight_formats().size() % patterns.size()],
          random.bits() >> 1};
}

}  // namespace

int main(int argc, char** argv) {
  const std::int64_t cases = argc == 2 ? std::atoll(argv[1]) : 0;
  std::atomic<std::int64_t> alarms = 0;
  std::atomic<std::int64_t> exact = 0;
  std::atomic<std::int64_t> with_floor_test = 0;
  parallel_for(cases, 1 << 20, [&](std::int64_t index) {
    Random random(index);
    const Vector vector = generate_vector(draw_request(index, random));
    const test::CorrectGemm gemm = test::CorrectGemm::draw(random);
    const Judge judge(vector);
    const OutputWords output = gemm.run(vector.operands);
    Judgement judgement = judge(output, gemm.claim);
    exact += judgement.rule == Rule::kExact ? 1 : 0;
    with_floor_test += judgement.excess.applies() ? 1 : 0;
    // Declaring a tolerance, however small, must not make a correct GEMM fail.
    Claim tolerant = gemm.claim;
    tolerant.tolerance = 1e-6;
    if (judgement.passed()) judgement = judge(output, tolerant);
    if (judgement.passed()) return;
    ++alarms;
    std::puts(strfmt("case {}: {}; {}: {}", index, vector.info.id, gemm.describe(),
                     check_values(judgement)->reason)
                  .c_str());
  });
  std::puts(strfmt("{} in {}, {} of them judged as exact and {} with the floor test",
                   counted(alarms, "false alarm"), counted(cases, "case"), exact.load(),
                   with_floor_test.load())
                .c_str());
  return cases > 0 && alarms == 0 ? 0 : 1;
}
