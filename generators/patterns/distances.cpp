// `spread8` to `spread32`: every E2M1 code at every distance below its column's largest scale, up
// to the number in the name. Those pairs are the entries of a folding kernel's table.
//
// Each row has one activation, so each output reads one entry. The outputs go through the entries
// in order, so even one row has every distance, and a few rows have every entry.
#include <algorithm>

#include "base/parallel.hpp"
#include "base/text.hpp"
#include "generators/pattern.hpp"

namespace gemmgate {
namespace {

constexpr std::int64_t kBlock = 32;

// Those that a fold loses first come first.
constexpr std::array<float, 16> kValues{1.5, -0.5, 6, -3, 1, -2, 4,     -1.5,
                                        0.5, -6,   3, -1, 2, -4, -0.0F, 0};

// Rows take turns in the blocks. This is the k at which a block is read for the `visit`th time.
std::int64_t place_of(std::int64_t block, std::int64_t visit) {
  return block * kBlock + (7 * block + visit) % kBlock;
}

void draw_distances_column(Draft& column, int binades) {
  const std::int64_t columns = column.problem.shape.n;
  const std::int64_t blocks = std::ssize(column.scales);
  const std::int64_t distances = binades + 1;
  // Every output, and every scaled weight, is exact in f16.
  const int top = std::min(binades / 2, 12) - static_cast<int>(column.index % 2);
  // In the second half of K, so that it takes no entry from the first rows.
  const std::int64_t top_block = blocks - 1 - column.index % ceil_div(blocks, 2);
  for (std::int64_t block = 0; block < blocks; ++block) {
    const std::int64_t entry = block * columns + column.index;
    const int distance = block == top_block ? 0 : entry % distances;
    column.scales[block] = std::ldexp(1.0, top - distance);
    for (std::int64_t visit = 0; visit < kBlock; ++visit)
      column.values[place_of(block, visit)] = kValues[(entry / distances + 5 * visit) % 16];
  }
}

void draw_distances_row(Draft& row) {
  const std::int64_t blocks = row.problem.shape.k / kBlock;
  std::ranges::fill(row.values, 0.0F);
  row.values[place_of(row.index % blocks, row.index / blocks)] = row.random.sign();
}

template <int kBinades>
const Pattern& pattern_for() {
  static const std::string name = strfmt("spread{}", kBinades);
  static const Pattern pattern{
      .name = name,
      .purpose =
          "every MXFP4 code at every distance from its column's largest scale: a fold's gaps",
      .exact_bits = kNarrowBits,
      .draw_column = [](Draft& column) { draw_distances_column(column, kBinades); },
      .draw_row = draw_distances_row,
      .allows =
          [](const Problem& problem) {
            const Packing& packing = *problem.weights->packing;
            return packing.offers_reference && !packing.folds;
          },
      .needs_own_weights = true,
      .opt_in = true};
  return pattern;
}

template <int... kSteps>
constexpr auto table_of(std::integer_sequence<int, kSteps...> /*unused*/) {
  return std::array{&pattern_for<kLosslessFold + kSteps>...};
}

}  // namespace

const Pattern& spread_over(int binades) {
  constexpr auto kTable =
      table_of(std::make_integer_sequence<int, kMostBinades - kLosslessFold + 1>());
  return kTable.at(binades - kLosslessFold)();
}

}  // namespace gemmgate
