#include "tests/core/correct_gemms.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace gemmgate::test {
namespace {

using Terms = std::span<const double>;

struct Arithmetic {
  const CorrectGemm& gemm;

  double f32(double value) const { return round_to_bits(value, 24, gemm.rounding); }

  double in_turn(Terms terms, std::size_t first = 0, std::size_t step = 1) const {
    double sum = 0;
    for (std::size_t i = first; i < terms.size(); i += step) sum = f32(sum + terms[i]);
    return sum;
  }

  double pairwise(Terms terms) const {
    const std::size_t half = terms.size() / 2;
    return half == 0 ? terms[0] : f32(pairwise(terms.first(half)) + pairwise(terms.subspan(half)));
  }

  // A matrix instruction: a block and the running sum are aligned to the largest, and truncated.
  static double aligned(Terms terms, std::size_t block, int bits) {
    double sum = 0;
    for (std::size_t first = 0; first < terms.size(); first += block) {
      const Terms part = terms.subspan(first, std::min(block, terms.size() - first));
      double largest = highest_bit(sum);
      for (const double term : part) largest = std::max(largest, highest_bit(term));
      if (largest == 0) continue;
      const double step = largest / (1 << (bits - 1));
      sum = std::trunc(sum / step);
      for (const double term : part) sum += std::trunc(term / step);
      sum = round_to_bits(sum * step, bits, Rounding::kTowardZero);
    }
    return sum;
  }

  template <class Sum>
  double in_runs(Terms terms, std::size_t run, Sum sum) const {
    double total = 0;
    for (std::size_t first = 0; first < terms.size(); first += run)
      total = f32(total + sum(terms.subspan(first, std::min(run, terms.size() - first))));
    return total;
  }

  double sum(Terms terms) const {
    const Accumulator& accumulator = *gemm.claim.accumulator;
    if (accumulator.narrow_run > 0) {
      return in_runs(terms, std::min<std::size_t>(accumulator.narrow_run, terms.size()),
                     [](Terms run) { return aligned(run, 32, 14); });
    }
    switch (gemm.order) {
      case Order::kForward:
        return in_turn(terms);
      case Order::kBackward:
        return in_turn(std::vector<double>(terms.rbegin(), terms.rend()));
      case Order::kPairwise:
        return pairwise(terms);
      case Order::kSplit:
        return in_runs(terms, terms.size() / gemm.parts + 1,
                       [&](Terms run) { return in_turn(run); });
      case Order::kAlignedBlocks:
        return aligned(terms, gemm.parts, 24);
      case Order::kStrided:
        break;
    }
    double total = 0;
    for (int lane = 0; lane < gemm.parts; ++lane)
      total = f32(total + in_turn(terms, lane, gemm.parts));
    return total;
  }

  // Power-of-two group scales go into the products, and others onto each group's sum.
  double output(const Operands& operands, std::int64_t m, std::int64_t n,
                std::span<double> products) const {
    const Format& format = *operands.weights;
    const double token = operands.factor(Side::kA, m);
    const double column = format.block.k == 0 ? operands.scaling(Side::kW, n, 0).scale : 1;
    const double early = gemm.scaling == Scaling::kEachPartial ? token : 1;
    double total = 0;
    if (format.scales == ScaleType::kF16PerGroup) {
      for (std::int64_t group = 0; group < format.group_count(operands.shape.k); ++group) {
        total = f32(total + f32(sum(products.subspan(group * format.group, format.group)) *
                                f32(operands.scaling(Side::kW, n, group).scale * early)));
      }
    } else {
      for (std::size_t k = 0; k < products.size() && format.group > 0; ++k)
        products[k] *= operands.scaling(Side::kW, n, k / format.group).scale;
      total = in_runs(products, early == 1 ? products.size() : 256,
                      [&](Terms run) { return f32(sum(run) * early); });
    }
    switch (gemm.scaling) {
      case Scaling::kTokenFirst:
        return f32(f32(total * token) * column);
      case Scaling::kColumnFirst:
        return f32(f32(total * column) * token);
      case Scaling::kBothAtOnce:
        return f32(total * f32(token * column));
      case Scaling::kEachPartial:
        break;
    }
    return f32(total * column);
  }
};

}  // namespace

CorrectGemm CorrectGemm::draw(Random& random) {
  constexpr std::array kAccumulators{&kF32Accumulator, &kF32Accumulator, &kF32Accumulator,
                                     &kPromotedAccumulator, &kNarrowAccumulator};
  constexpr std::array kRoundings{Rounding::kNearestEven, Rounding::kTowardZero, Rounding::kDown,
                                  Rounding::kUp};
  constexpr std::array kOutputs{&kBf16, &kBf16, &kF16, &kF32};
  return {{kAccumulators[random.between(0, 4)], kOutputs[random.between(0, 3)]},
          static_cast<Order>(random.between(0, 5)),
          static_cast<Scaling>(random.between(0, 3)),
          kRoundings[random.between(0, 3)],
          4 << random.between(0, 3)};
}

OutputWords CorrectGemm::run(const Operands& operands) const {
  const auto [rows, columns, depth] = operands.shape;
  std::vector<double> values(rows * columns);
  std::vector<float> a(depth);
  std::vector<float> w(depth);
  std::vector<double> products(depth);
  for (std::int64_t n = 0; n < columns; ++n) {
    operands.weights->decode(operands, n, 0, w);
    for (std::int64_t m = 0; m < rows; ++m) {
      operands.decode_activations(m, a);
      std::ranges::transform(a, w, products.begin(), std::multiplies<double>());
      values[m * columns + n] = Arithmetic{*this}.output(operands, m, n, products);
    }
  }
  return round_to_words(*claim.output, values);
}

std::string CorrectGemm::describe() const {
  return strfmt("{} to {}, order {}, scaling {}, rounding {}, {} parts", claim.accumulator->name,
                claim.output->name, static_cast<int>(order), static_cast<int>(scaling),
                static_cast<int>(rounding), parts);
}

}  // namespace gemmgate::test
