// For kernels that quantize their input in groups. Under a scale that is shared too widely, float
// codes only change their exponent, so the fault shows only where a small group then underflows.
#include "generators/pattern.hpp"

namespace gemmgate {
namespace {

std::int64_t group_size(const Draft& line) {
  return line.problem.activations->group_size(line.problem.shape.k);
}

// Zeros in every other group, so that half the outputs are a small number alone.
void draw_far_column(Draft& column) {
  for (std::int64_t k = 0; k < std::ssize(column.values); ++k)
    column.values[k] = (k / group_size(column) + column.index) % 2 == 0 ? column.random.sign() : 0;
}

// One large number, and one small one in the next group.
void draw_far_row(Draft& row) {
  const std::int64_t groups = std::ssize(row.scales);
  const auto place = [&](std::int64_t group, double size) {
    const std::span<float> values = row.group(group);
    values[row.random.between(0, values.size() - 1)] = row.random.sign();
    row.scales[group] = size;
  };
  place(row.index % groups, 0x1p11);
  if (groups > 1) place((row.index + 1) % groups, 0x1p-8);
}

}  // namespace

constinit const Pattern kFarGroups{
    .name = "fargroups",
    .purpose = "neighbouring groups 2^19 apart: a quantizer that takes one scale for several",
    .exact_bits = kF32Bits,
    .draw_column = draw_far_column,
    .draw_row = draw_far_row,
    .allows = [](const Problem& problem) {
      return problem.activations->from != nullptr && problem.activations->is_grouped() &&
             problem.weights->codes_can_be_chosen();
    }};

}  // namespace gemmgate
