#pragma once

#include <functional>

#include "base/parallel.hpp"
#include "generators/generate.hpp"
#include "harness/verdict/judge.hpp"
#include "tests/support/catch.hpp"

namespace gemmgate::test {

/// The formats of the first release.
inline std::vector<const Format*> first_formats() {
  std::vector<const Format*> formats;
  for (const char* name :
       {"e4m3", "mxfp4", "int4", "e4m3fnuz", "mxfp4-folded", "trellis2", "trellis3", "f16"})
    formats.push_back(&find_weight_format(name));
  return formats;
}

/// These weights with their usual activations, and no shape.
inline Problem problem_of(const Format& weights) { return {.weights = &weights}; }

/// Between them, every element, key and packing on each side that can have it.
inline std::vector<Problem> varied_formats() {
  constexpr std::array<const char*, 3> kTexts[] = {
      {"e4m3:block=tensor", "", "bf16"},
      {"e4m3:block=128x128", "", ""},
      {"e4m3fnuz:scale=e8m0:block=32x96", "e5m2fnuz:block=4x64", "f32"},
      {"u4:scale=f16:block=1x128:zero=block", "", "f16"},
      {"u4:scale=bf16:block=1x32:zero=8:offset=bf16:round=bf16", "", ""},
      {"u8:scale=f16:zero=128", "", "f32"},
      {"bf16", "", "bf16"},
      {"i8", "i8:zero=block", "bf16"},
      {"i8", "i8", ""},
      {"i8:block=tensor", "u8:block=tensor:zero=block", ""},
      {"mxfp8", "", ""},
      {"mxfp6", "mxfp6-e3m2", ""},
      {"mxfp4", "mxfp4", "bf16"},
      {"int4:round=f16", "", ""},
      {"nvfp4", "", ""},
      {"e5m2", "", ""},
      {"q4_0", "", ""},
      {"q8_0", "", "f32"},
      {"q4_k", "", ""},
      {"trellis2", "f16", ""},
      {"e2m1:scale=none", "i8:scale=none", ""},
      {"u4:offset=f32:block=3x48", "u4:scale=f16:block=1x32:zero=8:offset=f16", ""}};
  std::vector<Problem> problems;
  for (const auto& [weights, activations, bias] : kTexts)
    problems.push_back(make_problem({}, weights, activations, bias));
  return problems;
}

/// At the least legal shape from `shape` on.
inline Vector make(const Problem& formats, const Pattern& pattern, Shape shape) {
  const Shape step = formats.multiples();
  return generate_vector(
      {formats.with_shape({shape.m, round_up(shape.n, step.n), round_up(shape.k, step.k)}),
       &pattern});
}

inline Vector make(const Format& format, const Pattern& pattern, Shape shape,
                   std::uint64_t seed = 0) {
  return generate_vector({{shape, &format}, &pattern, seed});
}

inline OutputWords output_of(const Vector& vector,
                             const std::function<double(std::int64_t, std::int64_t)>& value,
                             const NumberType& type = kBf16) {
  std::vector<double> values;
  for (std::int64_t m = 0; m < vector.operands.shape.m; ++m) {
    for (std::int64_t n = 0; n < vector.operands.shape.n; ++n) values.push_back(value(m, n));
  }
  return round_to_words(type, values);
}

inline OutputWords perfect_output(const Vector& vector, const NumberType& type = kBf16) {
  return output_of(
      vector, [&](std::int64_t m, std::int64_t n) { return vector.expected_at(m, n); }, type);
}

inline void flip_bits(MutableOutputView output, std::int64_t index, std::uint32_t bits) {
  output.set_word(index, output.word(index) ^ bits);
}

/// Each a[m][k] * weight[n][k], with the group scales but not the token's or the column's.
inline std::vector<double> products_of(const Operands& operands, std::int64_t m, std::int64_t n) {
  std::vector<double> products(operands.shape.k);
  std::vector<double> w(operands.shape.k);
  operands.terms(Side::kA, m, 0, products);
  operands.terms(Side::kW, n, 0, w);
  std::ranges::transform(products, w, products.begin(), std::multiplies());
  return products;
}

inline double outer_scale(const Operands& operands, std::int64_t m, std::int64_t n) {
  return operands.factor(Side::kA, m) * operands.factor(Side::kW, n);
}

}  // namespace gemmgate::test
