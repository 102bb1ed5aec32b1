// `gemmgate bench`: gates configurations, and ranks by time the ones that pass.
#pragma once

#include "workflows/gate.hpp"
#include "workflows/installation.hpp"

namespace gemmgate {

struct BenchOptions {
  GateOptions gate;
  std::vector<PluginChoice> plugins;
  std::vector<Shape> shapes;
  std::string reference;  ///< empty: the first configuration at each shape
  int rounds = 15;
};

Run run_bench(const Installation& installation, const BenchOptions& options);

/// Works out a timed row's TFLOP/s and GB/s. Returns a warning if the device cannot be that fast.
std::string set_rates(BenchRow& row, const Problem& problem, const NumberType& output,
                      double peak_bytes_per_second);

/// Sets the ranks of one shape's rows, and sorts them from the fastest down.
void rank_rows(std::vector<BenchRow>& rows);

}  // namespace gemmgate
