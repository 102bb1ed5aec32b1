// The judge's rule for a kernel that is lossy on purpose: a limit on its relative error.
#include "base/parallel.hpp"
#include "harness/verdict/block_scan.hpp"
#include "harness/verdict/judge.hpp"

namespace gemmgate {
namespace {

// The norm of n errors of size 1 is about sqrt(n). It is off by this much less than once in a
// million times.
constexpr double kScatterOfNorm = 4;

// What a loss is relative to. `norm` is that of `count` expected outputs, in units of their spread.
//
// A kernel loses a share of each product, so its errors follow the size of the products, and an
// output may be smaller than that by design or by chance. The spread estimates that size, but can
// lie far above it where large activations meet small weights. Many outputs tell it better.
double size_for_loss(double norm, double count, VectorTraits traits) {
  const double root = std::sqrt(count);
  double product_size = 1;
  if (!traits.products_cancel && root > kScatterOfNorm)
    product_size = std::min(product_size, norm / (root - kScatterOfNorm));
  return std::max(norm, product_size * (root + kScatterOfNorm)) + kNeverZero;
}

}  // namespace

// The relative error that the accumulator and the last rounding do not account for. Each output
// counts in units of its spread, so that rows with large scales do not drown the others. The
// loss is relative to the sums, so that a large bias hides nothing.
Statistic Judge::measure_loss(OutputView output, const Claim& claim,
                              const Allowance& allowance) const {
  if (claim.tolerance == 0) return {};
  struct Squares {
    double lost = 0, expected = 0, count = 0;
  };
  const std::int64_t columns = vector_.operands.shape.n;
  // The worst case would excuse far more than an accumulator loses. Where its usual error is
  // known, a few times that is enough.
  const double usual_share = allowance.limits_excess() ? 4 * allowance.usual_share() : INFINITY;
  std::vector<Squares> rows(output.size() / columns);
  parallel_for(std::ssize(rows), 16 * columns, [&](std::int64_t m) {
    for (std::int64_t n = 0; n < columns; ++n) {
      const double got = output.value(m * columns + n);
      const double expected = vector_.expected_at(m, n);
      if (!std::isfinite(got - expected)) continue;
      const double accumulation =
          std::min(allowance.worst_error(m, n), usual_share * allowance.error_scale(m, n));
      const double lost = allowance.error_in_sum(m, n, got) - accumulation;
      rows[m].lost += std::pow(std::max(lost, 0.0) / spread(m, n), 2);
      rows[m].expected +=
          std::pow((expected - sizes_.bias(stored_row(m), n).value) / spread(m, n), 2);
      rows[m].count += 1;
    }
  });
  Squares total;
  for (const Squares& row : rows)
    total = {total.lost + row.lost, total.expected + row.expected, total.count + row.count};
  const double size = size_for_loss(std::sqrt(total.expected), total.count, vector_.info.traits());
  return {.value = std::sqrt(total.lost) / size, .limit = claim.tolerance};
}

}  // namespace gemmgate
