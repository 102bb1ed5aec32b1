// `gemmgate selftest`: the ordinary gate on kernels that are wrong on purpose. The catalogue of
// faults is used only afterwards, to score what the gate said.
#pragma once

#include "workflows/gate.hpp"
#include "workflows/installation.hpp"

namespace gemmgate {

struct SelftestOptions {
  Selection selection;
  PluginChoice plugin;
  bool huge = false;  ///< also the faults that need 2^31 outputs
  bool full = false;  ///< the large vectors too, for a fault that small ones have caught
  bool verbose = false;
};

struct SelftestResult {
  std::string text;
  /// No fault was missed, no cause was named wrongly, and no correct kernel failed.
  bool passed = false;
};

SelftestResult run_selftest(const Installation& installation, const SelftestOptions& options);

}  // namespace gemmgate
