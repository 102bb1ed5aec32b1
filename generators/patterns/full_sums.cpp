// Integer codes near the ends of their range, with one sign in each line. Sums of products and of
// weights then pass 16 and 24 bits at a short K. Where the activations have zero points, every
// other row lies close to a large one, so that two huge sums must cancel exactly.
#include <algorithm>

#include "generators/pattern.hpp"

namespace gemmgate {
namespace {

// Codes from the outermost eighth of the range.
void fill_near_end(Draft& line, bool top) {
  const NumberType& type = line.element();
  const std::int64_t width = (std::int64_t{1} << type.bits) / 8;
  for (float& value : line.values) {
    const std::int64_t inward = line.random.between(0, width - 1);
    value = top ? type.largest - inward : type.lowest() + inward;
  }
  line.subtract_zeros();
}

void draw_full_column(Draft& column) {
  fill_near_end(column, column.index % 2 == 0);
  column.scale = power_of_two(column.random, -8, -6);
}

void draw_full_row(Draft& row) {
  const bool top = row.index / 2 % 2 == 0;
  const bool cancels = row.format.has_zeros && row.index % 2 == 1;
  if (row.format.has_zeros) {
    const double margin = cancels ? 3 : 0;
    std::ranges::fill(row.zeros, top == cancels ? row.element().largest - margin
                                                : row.element().lowest() + margin);
  }
  if (cancels) {
    fill_from(row.random, signed_integers(3), row.values);
  } else {
    fill_near_end(row, top);
  }
  row.scale = power_of_two(row.random, -6, -4);
}

}  // namespace

constinit const Pattern kFullSums{
    .name = "fullsums",
    .purpose =
        "the largest integer codes, of one sign: a sum that wraps, saturates or moves into f32",
    .draw_column = draw_full_column,
    .draw_row = draw_full_row,
    .allows = [](const Problem& problem) {
      return problem.activations->element->is_integer() && problem.weights->element->is_integer();
    }};

}  // namespace gemmgate
