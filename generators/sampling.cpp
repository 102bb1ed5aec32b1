#include "generators/sampling.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/parallel.hpp"

namespace gemmgate {
namespace {

constexpr std::size_t kBatch = 1024;

// Each word of the stream gives four indices.
GEMMGATE_VECTORIZED void draw_indices(Random& random, std::uint32_t choices, std::uint32_t* indices,
                                      std::size_t count) {
  std::uint64_t words[kBatch / 4];
  std::uint16_t parts[kBatch];
  random.fill(words, count / 4);
  __builtin_memcpy(parts, words, 2 * count);
  for (std::size_t i = 0; i < count; ++i) indices[i] = parts[i] * choices >> 16;
}

}  // namespace

void fill_from(Random& random, std::span<const float> choices, std::span<float> values) {
  std::array<std::uint32_t, kBatch> indices;
  while (values.size() >= 4) {
    const std::size_t count = std::min(kBatch, values.size() / 4 * 4);
    draw_indices(random, choices.size(), indices.data(), count);
#pragma GCC unroll 8
    for (std::size_t i = 0; i < count; ++i) values[i] = choices[indices[i]];
    values = values.subspan(count);
  }
  for (float& value : values) value = choices[(random.bits() & 0xFFFF) * choices.size() >> 16];
}

void fill_gaussian(Random& random, std::span<float> values) {
  // Sums of twelve uniform numbers, each with both signs so that the mean is exactly zero.
  static const std::vector<float> samples = [] {
    Random source(0);
    std::vector<float> table;
    while (table.size() < 16384) {
      double sum = -6;
      for (int term = 0; term < 12; ++term) sum += source.fraction();
      table.insert(table.end(), {static_cast<float>(sum), static_cast<float>(-sum)});
    }
    return table;
  }();
  fill_from(random, samples, values);
}

GEMMGATE_VECTORIZED void multiply(std::span<float> values, float factor) {
  for (float& value : values) value *= factor;
}

double power_of_two(Random& random, int low, int high) {
  return std::ldexp(1.0, random.between(low, high));
}

double significand(Random& random, int bits) {
  const std::int64_t one = std::int64_t{1} << (bits - 1);
  return static_cast<double>(random.between(one, 2 * one - 1) | 1) / one;
}

std::vector<float> signed_integers(int largest, float step) {
  std::vector<float> values;
  for (int value = 1; value <= largest; ++value)
    values.insert(values.end(), {value * step, -value * step});
  return values;
}

}  // namespace gemmgate
