#include "generators/panel.hpp"

#include <algorithm>
#include <numeric>

#include "base/interrupt.hpp"
#include "base/parallel.hpp"
#include "generators/product.hpp"

namespace gemmgate {
namespace {

constexpr std::int64_t kTileBytes = std::int64_t{128} << 20;  // for all threads' sums
constexpr std::int64_t kMostTileColumns =
    240;  // a block of weights fills half a second-level cache

// Fewer than the most where that keeps all threads busy, or their sums within bounds.
std::int64_t tile_columns(std::int64_t columns, std::int64_t column_sums) {
  const std::int64_t threads = thread_count();
  const std::int64_t widest =
      std::clamp(kTileBytes / (threads * 8 * column_sums), kColumnStep, kMostTileColumns);
  const std::int64_t tiles = round_up(ceil_div(columns, widest), threads);
  return round_up(ceil_div(columns, tiles), kColumnStep);
}

std::vector<std::int64_t> consecutive(std::int64_t first, std::int64_t count) {
  std::vector<std::int64_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

}  // namespace

Panel whole_rows(std::int64_t first_row, std::int64_t count, std::int64_t columns,
                 double* results) {
  return {.rows = consecutive(first_row, count),
          .columns = consecutive(0, columns),
          .results = results,
          .first_row = first_row,
          .row_pitch = columns};
}

void for_each_tile(const Panel& panel, std::int64_t column_sums, std::int64_t shape_k,
                   const std::function<void(Tile)>& body) {
  const std::int64_t columns = std::ssize(panel.columns);
  const std::int64_t width = tile_columns(columns, column_sums);
  const std::int64_t cost = column_sums * width * shape_k / 8;  // about 8 products at a time
  parallel_for(ceil_div(columns, width), cost, [&](std::int64_t index) {
    throw_if_interrupted();
    const std::int64_t first = index * width;
    body(Tile(panel.columns).subspan(first, std::min(width, columns - first)));
  });
}

}  // namespace gemmgate
