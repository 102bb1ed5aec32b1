#include "harness/diagnosis/sample.hpp"

namespace gemmgate {

const std::vector<float>& DecodedOperands::row(std::int64_t m) {
  m %= activations_.shape.m;
  const auto [place, is_new] = rows_.try_emplace(m, activations_.shape.k);
  if (is_new) place->second = activations_.load(Side::kA, m).values;
  return place->second;
}

const DecodedOperands::Column& DecodedOperands::column(std::int64_t n) {
  Column& decoded = columns_[n];
  if (!decoded.values.empty()) return decoded;
  const Line line = weights_.load(Side::kW, n);
  decoded = {line.values, line.scales};
  return decoded;
}

Sample DecodedOperands::sample(std::int64_t m, std::int64_t n, double got) {
  const Format& format = *weights_.weights;
  const Column& weights = column(n);
  Sample result{.launch = this,
                .m = m,
                .n = n,
                .got = got,
                .token_scale = token_scale(m),
                .a = row(m),
                .w = weights.values,
                .scales = weights.scales,
                .group_size = format.group_size(weights_.shape.k),
                .column_scale = format.block.k == 0 ? weights.scales[0] : 1};
  result.prefix_sums.reserve(weights_.shape.k + 1);
  result.prefix_sums.push_back(0);
  for (std::size_t group = 0; group < weights.scales.size(); ++group) {
    result.group_sums.push_back(result.group_sum(group, [&](std::int64_t k) {
      result.prefix_sums.push_back(result.prefix_sums.back() +
                                   result.product(k) * weights.scales[group] * result.token_scale);
      return result.product(k);
    }));
  }
  result.expected = result.prefix_sums.back();
  return result;
}

}  // namespace gemmgate
