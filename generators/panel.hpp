// The reference is made in panels of rows. Each thread takes a tile of a panel's columns, and
// decodes their weights a block of k at a time, so that they never leave its cache.
#pragma once

#include <cmath>
#include <functional>
#include <span>
#include <vector>

#include "vectors/operands.hpp"

namespace gemmgate {

/// The outputs at which some rows meet some columns. Both lists ascend.
struct Panel {
  std::vector<std::int64_t> rows, columns;
  double* results = nullptr;  ///< whole rows of the output, from `first_row` on
  std::int64_t first_row = 0, row_pitch = 0;

  double* results_of(std::int64_t m) const { return results + (m - first_row) * row_pitch; }
};

/// All columns of `count` rows.
Panel whole_rows(std::int64_t first_row, std::int64_t count, std::int64_t columns, double* results);

/// One NaN and one zero, whatever the order of the sum.
inline double canonical(double result) { return std::isnan(result) ? NAN : result + 0.0; }

/// Some neighbours among a panel's columns.
using Tile = std::span<const std::int64_t>;

/// Shares the panel's columns among the threads. `column_sums` is how many float64 sums `body`
/// keeps for each column.
void for_each_tile(const Panel& panel, std::int64_t column_sums, std::int64_t shape_k,
                   const std::function<void(Tile)>& body);

/// A block of k takes only a few cache lines from each row of `w`, too few for the processor to
/// foresee.
class WeightPrefetcher {
 public:
  explicit WeightPrefetcher(const Operands& operands)
      : codes_(operands[Operand::kW].data()),
        k_(operands.shape.k),
        row_bytes_(operands.weights->row_bytes(k_)) {}

  /// Fetches the block of a column that comes a little after tile[column]. GCC drops a call that
  /// only prefetches, so this must be inlined.
  [[gnu::always_inline]] void fetch_ahead(Tile tile, std::int64_t column, std::int64_t first_k,
                                          std::int64_t depth) const {
    constexpr std::int64_t kColumnsAhead = 6;
    if (column + kColumnsAhead >= std::ssize(tile)) return;
    const std::int64_t n = tile[column + kColumnsAhead];
    const std::uint8_t* block = codes_ + n * row_bytes_ + first_k * row_bytes_ / k_;
    for (std::int64_t i = 0; i <= depth * row_bytes_ / k_; i += 64) __builtin_prefetch(block + i);
  }

 private:
  const std::uint8_t* codes_;
  std::int64_t k_, row_bytes_;
};

}  // namespace gemmgate
