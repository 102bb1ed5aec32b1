#include "generators/reference.hpp"

#include <algorithm>
#include <optional>

#include "base/parallel.hpp"
#include "generators/integer_route.hpp"
#include "generators/stretch_route.hpp"
#include "vectors/routing.hpp"

namespace gemmgate {
namespace {

constexpr std::int64_t kPanelBytes = std::int64_t{80} << 20;  // for a panel's A, and for its C
constexpr std::int64_t kMostPanelRows = 1152;

// Panels of about equal size, in whole strips where one fits.
std::int64_t panel_rows(Shape shape, const IntegerPlan& plan) {
  const std::int64_t row_bytes = 8 * std::max(shape.n, shape.k * plan.a.bands.count);
  const std::int64_t most = std::clamp<std::int64_t>(kPanelBytes / row_bytes, 1, kMostPanelRows);
  const std::int64_t strip_rows = kStripRows * plan.lanes;
  const std::int64_t step = most >= strip_rows ? strip_rows : 1;
  const std::int64_t panels = ceil_div(shape.m, most / step * step);
  return std::min(round_up(ceil_div(shape.m, panels), step), shape.m);
}

}  // namespace

std::vector<Product> available_products() {
  std::vector<Product> products{product_baseline};
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    products.push_back(product_avx2);
  if (__builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
    products.push_back(product_avx512);
#endif
  return products;
}

void compute_reference(const Operands& operands, std::span<const LineProfile> columns,
                       PanelBuffers& buffers, const RowSink& sink) {
  const Shape shape = operands.shape;
  const IntegerPlan plan = plan_integers(operands, columns);
  const std::int64_t most_rows = panel_rows(shape, plan);
  IntegerRoute integers(operands, plan, most_rows);
  std::optional<StretchRoute> stretches;
  if (const auto length = stretch_length(operands, plan))
    stretches.emplace(operands, plan, *length, most_rows);
  for (UnsetArray& buffer : buffers) buffer = UnsetArray(most_rows * shape.n);

  for (std::int64_t first_row = 0; first_row < shape.m; first_row += most_rows) {
    const std::int64_t rows = std::min(most_rows, shape.m - first_row);
    const Panel panel =
        whole_rows(first_row, rows, shape.n, buffers[first_row / most_rows % 2].data());
    const Panel rest = stretches ? stretches->compute(panel) : panel;
    if (!rest.rows.empty()) integers.compute(rest);
    sink({panel.results, static_cast<std::size_t>(rows * shape.n)});
  }
}

void compute_reference(const Operands& operands, const RowSink& sink) {
  if (operands.experts.any()) {
    const std::int64_t columns = operands.shape.n;
    require_memory(8.0 * operands.output_rows() * columns, "shape " + to_string(operands.shape));
    std::vector<double> expected(operands.output_rows() * columns);
    for_each_part(operands, [&](const ExpertPart& part) {
      const std::vector<double> sums = compute_reference(part.dense);
      for (std::size_t row = 0; row < part.slots.size(); ++row) {
        const Slot& slot = part.slots[row];
        for (std::int64_t n = 0; n < columns; ++n)
          expected[slot.output_row * columns + n] += slot.weight * sums[row * columns + n];
      }
    });
    return sink(expected);
  }
  PanelBuffers buffers;
  compute_reference(operands, profile_lines(operands, Side::kW), buffers, sink);
}

std::vector<double> compute_reference(const Operands& operands) {
  std::vector<double> expected;
  expected.reserve(operands.output_rows() * operands.shape.n);
  compute_reference(operands, [&](std::span<const double> rows) {
    expected.insert(expected.end(), rows.begin(), rows.end());
  });
  return expected;
}

}  // namespace gemmgate
