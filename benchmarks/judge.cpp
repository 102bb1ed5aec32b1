// Prints the seconds that judging and hashing one 4096 x 17408 output take, for host_speed.py.
#include "harness/verdict/judge.hpp"

#include <chrono>
#include <cstdio>

#include "base/parallel.hpp"
#include "base/random.hpp"
#include "generators/generate.hpp"

int main() {
  using namespace gemmgate;
  // The judge's work does not depend on K.
  const Vector vector = generate_vector({{{4096, 17408, 128}}, &kNormal});
  const Shape shape = vector.operands.shape;
  // As from an f32 accumulator, about one output in a thousand is not the correctly rounded one.
  OutputWords output(kBf16, shape.m * shape.n);
  parallel_for(shape.m, shape.n, [&](std::int64_t m) {
    Random random(m);
    std::vector<float> sums(shape.n);
    for (std::int64_t n = 0; n < shape.n; ++n)
      sums[n] =
          vector.expected.doubles[m * shape.n + n] * (1 + (random.fraction() - 0.5) * 0x1p-15);
    encode_row(kBf16, sums, output.view().subspan(m * shape.n, shape.n).bytes().data());
  });
  const Judge judge(vector);
  const auto start = std::chrono::steady_clock::now();
  const Judgement judgement = judge(output, {});
  if (!judgement.passed() || judgement.hash().empty()) return 1;
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  std::printf("%f\n", elapsed.count());
}
