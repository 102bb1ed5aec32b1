#include "harness/verdict/block_scan.hpp"

#include "base/parallel.hpp"

namespace gemmgate {
namespace {

// It has no branches, so that it vectorizes. Adding and removing `rounder` rounds a value to the
// output type.
template <class Stored, class Word>
GEMMGATE_VECTORIZED BlockScan scan(const Stored* expected, const Word* words,
                                   const double* column_norms, double row_factor,
                                   const NumberType& type, std::int64_t count,
                                   std::int64_t* differs) {
  constexpr int kBits = 8 * sizeof(Word);
  constexpr std::uint64_t kSign = std::uint64_t{1} << (kBits - 1);
  const int widen = 52 - type.mantissa_bits;
  const double rebias = std::ldexp(1.0, 1023 - type.bias);
  const double last_place = std::ldexp(1.5, widen);
  const double smallest_normal = type.smallest_normal();
  // In a loop of its own, so that the next one has only 64-bit lanes and keeps to its registers.
  double outputs[kScanBlock];
  for (std::int64_t i = 0; i < count; ++i) {
    const std::uint64_t word = words[i];
    const std::uint64_t bits = (word & kSign) << (64 - kBits) | (word & (kSign - 1)) << widen;
    outputs[i] = __builtin_bit_cast(double, bits) * rebias;
  }
  double squares = 0;
  double error = 0;
  double floor = 0;
  double typical_error = 0;
  double typical_floor = 0;
  double largest = 0;
  std::int64_t differing = 0;
#pragma omp simd reduction(+ : squares, error, floor, typical_error, typical_floor, differing) \
    reduction(max : largest)
  for (std::int64_t i = 0; i < count; ++i) {
    const double value = expected[i];
    const double got = outputs[i];
    const double binade =
        __builtin_bit_cast(double, __builtin_bit_cast(std::uint64_t, value) & 0x7FF0000000000000);
    const double rounder = (binade > smallest_normal ? binade : smallest_normal) * last_place;
    const double rounded = (value + rounder) - rounder;
    const double spread = row_factor * column_norms[i] + kNeverZero;
    const double size = __builtin_fabs(value) > spread ? __builtin_fabs(value) : spread;
    const double weight = 1 / (size * size);
    const double missed = (got - value) * (got - value);
    const double unavoidable = (rounded - value) * (rounded - value);
    const double reach = __builtin_fabs(got) > __builtin_fabs(rounded) ? __builtin_fabs(got)
                                                                       : __builtin_fabs(rounded);
    squares += value * value;
    error += missed;
    floor += unavoidable;
    typical_error += missed * weight;
    typical_floor += unavoidable * weight;
    largest = reach > largest ? reach : largest;
    differs[i] = got != rounded ? 1 : 0;
    differing += got != rounded ? 1 : 0;
  }
  return {{squares, error, floor, typical_error, typical_floor},
          differing,
          largest <= type.largest && std::isfinite(error)};
}

}  // namespace

BlockScan scan_block(const float* expected, OutputView words, const double* column_norms,
                     double row_factor, std::int64_t* differs) {
  return words.visit([&](const auto* data) {
    return scan(expected, data, column_norms, row_factor, words.type(), words.size(), differs);
  });
}

BlockScan scan_block(const double* expected, OutputView words, const double* column_norms,
                     double row_factor, std::int64_t* differs) {
  return words.visit([&](const auto* data) {
    return scan(expected, data, column_norms, row_factor, words.type(), words.size(), differs);
  });
}

}  // namespace gemmgate
