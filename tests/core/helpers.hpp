#pragma once

#include <functional>

#include "generators/generate.hpp"
#include "harness/verdict/judge.hpp"
#include "tests/support/catch.hpp"

namespace gemmgate::test {

inline Vector make(const Format& format, const Pattern& pattern, Shape shape,
                   std::uint64_t seed = 0) {
  return generate_vector({{shape, &format, format.activations}, &pattern, seed});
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
  std::vector<float> a(operands.shape.k);
  std::vector<float> w(operands.shape.k);
  operands.decode_activations(m, a);
  operands.weights->decode(operands, n, 0, w);
  std::vector<double> products(a.size());
  const std::int64_t group = operands.weights->group;
  for (std::size_t k = 0; k < a.size(); ++k)
    products[k] = static_cast<double>(a[k]) * w[k] *
                  (group > 0 ? operands.scaling(Side::kW, n, k / group).scale : 1);
  return products;
}

inline double outer_scale(const Operands& operands, std::int64_t m, std::int64_t n) {
  return operands.factor(Side::kA, m) *
         (operands.weights->group > 0 ? 1 : operands.scaling(Side::kW, n, 0).scale);
}

}  // namespace gemmgate::test
