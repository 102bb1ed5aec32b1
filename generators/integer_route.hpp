// The route that works for all operands, and whose results define the reference. It multiplies the
// integers of an IntegerPlan, in lanes or in bands, and no sum rounds.
#pragma once

#include "base/memory.hpp"
#include "generators/integers.hpp"
#include "generators/panel.hpp"
#include "generators/product.hpp"

namespace gemmgate {

class IntegerRoute {
 public:
  /// No panel may have more than `most_rows`.
  IntegerRoute(const Operands& operands, const IntegerPlan& plan, std::int64_t most_rows);

  void compute(const Panel& panel);

 private:
  double* strip_of(int band, std::int64_t strip) const;
  void load_activations(const Panel& panel, std::int64_t strip);
  void load_weights(std::int64_t n, std::int64_t first_k, std::span<double> integers,
                    std::int64_t band_pitch) const;
  void compute_tile(const Panel& panel, Tile tile) const;
  void store_results(const Panel& panel, Tile tile, double* sums) const;

  const Operands& operands_;
  const IntegerPlan& plan_;
  const Product product_ = available_products().back();
  const WeightPrefetcher prefetcher_;
  const std::int64_t k_;
  const std::int64_t strip_rows_;  // in all lanes

  // The current panel.
  std::int64_t strips_ = 0;
  UnsetArray activations_;  // [band][strip][k][kStripRows]
  std::vector<double> row_factors_;
};

}  // namespace gemmgate
