#include "harness/diagnosis/sample.hpp"

#include <numeric>

namespace gemmgate {

DecodedLine::DecodedLine(const Operands& operands, Side owner, std::int64_t index)
    : side(owner),
      format(&operands.format(side)),
      codes(operands.shape.k),
      group_size(format->group_size(operands.shape.k)),
      round(format->round),
      global(operands.global(side)) {
  format->packing->decode(operands, side, index, 0, codes);
  for (std::int64_t group = 0; group < format->group_count(operands.shape.k); ++group)
    groups.push_back(operands.scaling(side, index, group));
  evaluate();
}

void DecodedLine::evaluate() {
  const bool scale_is_late = format->scales_whole_sum() && round == nullptr;
  factor = global * (scale_is_late ? groups[0].scale : 1);
  terms.resize(codes.size());
  for (std::int64_t first = 0; first < std::ssize(codes); first += group_size) {
    const auto [scale, zero, offset] = group_at(first);
    const double early = scale_is_late ? 1 : scale;
    const std::int64_t end = std::min(first + group_size, std::ssize(codes));
    for (std::int64_t k = first; k < end; ++k) terms[k] = (codes[k] - zero) * early + offset;
  }
  if (round == nullptr) return;
  for (double& term : terms) term = round_to(*round, term);
}

double dot(const DecodedLine& a, const DecodedLine& w) {
  return std::transform_reduce(a.terms.begin(), a.terms.end(), w.terms.begin(), 0.0) * a.factor *
         w.factor;
}

const DecodedLine& DecodedOperands::line(Side side, std::int64_t row) {
  row %= holder(side).rows(side);
  return lines_.try_emplace({side, row}, holder(side), side, row).first->second;
}

Sample DecodedOperands::sample(std::int64_t m, std::int64_t n, double got) {
  Sample result{.launch = this,
                .m = m,
                .n = n,
                .got = got,
                .a = &line(Side::kA, m),
                .w = &line(Side::kW, n),
                .bias = bias(n)};
  std::vector<double>& sums = result.prefix_sums;
  sums.resize(result.depth() + 1);
  for (std::int64_t k = 0; k < result.depth(); ++k)
    sums[k + 1] = sums[k] + result.a->terms[k] * result.w->terms[k] * result.factor();
  result.expected = sums.back() + result.bias;
  return result;
}

}  // namespace gemmgate
