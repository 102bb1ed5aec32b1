// A quicker route to the results of IntegerRoute, for integers that need bands.
//
// A stretch is a range of k in which no scale changes on either side. The codes alone are narrow,
// so one float64 holds the sum of their products over a stretch. Those sums, times their scales,
// are added up in two float64s, with an error that has a known bound. An output is settled if all
// values within that bound round alike. The others are in doubt, and are left to IntegerRoute.
#pragma once

#include <atomic>
#include <optional>

#include "base/memory.hpp"
#include "generators/integers.hpp"
#include "generators/panel.hpp"
#include "generators/product.hpp"

namespace gemmgate {

/// The k in each stretch. Empty if this route cannot take the operands, or would not be quicker.
std::optional<std::int64_t> stretch_length(const Operands& operands, const IntegerPlan& plan);

class StretchRoute {
 public:
  /// `length` is the stretch_length(). No panel may have more than `most_rows`.
  StretchRoute(const Operands& operands, const IntegerPlan& plan, std::int64_t length,
               std::int64_t most_rows);

  /// Returns the rows and the columns that have an output in doubt.
  [[nodiscard]] Panel compute(const Panel& panel);

 private:
  void load_line(Side side, std::int64_t row, std::int64_t first_k, std::span<double> codes,
                 double* scales, std::int64_t scale_pitch) const;
  void load_activations(const Panel& panel, std::int64_t strip);
  void compute_tile(const Panel& panel, Tile tile);
  void store_results(const Panel& panel, Tile tile, const double* highs, const double* lows);

  const Operands& operands_;
  const IntegerPlan& plan_;
  const Product product_ = available_products().back();
  const WeightPrefetcher prefetcher_;
  const std::int64_t k_;
  const std::int64_t length_;
  const std::int64_t stretches_;

  // The current panel.
  std::int64_t strips_ = 0;
  UnsetArray codes_;                                                 // [strip][k][kStripRows]
  UnsetArray scales_;                                                // [strip][stretch][kStripRows]
  std::vector<std::atomic<bool>> rows_in_doubt_, columns_in_doubt_;  // by m, and by n
};

}  // namespace gemmgate
