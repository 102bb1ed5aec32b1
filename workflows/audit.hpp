// `gemmgate audit`: did a change alter any bit?
#pragma once

#include "workflows/gate.hpp"
#include "workflows/installation.hpp"

namespace gemmgate {

struct AuditOptions {
  GateOptions gate;
  /// Each is a plug-in or the results of an earlier run. With `pair`, `after` is empty.
  Path before, after;
  std::vector<std::string> pair;     ///< two configurations of `before`
  std::vector<AuditStatus> allowed;  ///< statuses that do not fail the audit
  PluginChoice how;                  ///< all but its path applies to both sides
  bool time = false;
  std::vector<Shape> shapes;
  int rounds = 15;
};

/// Reads a value of --allow. Statuses that mean a wrong kernel cannot be allowed.
AuditStatus parse_allowed_status(const std::string& name);

/// The run's results are the new side's, so it can be the next audit's baseline.
Run run_audit(const Installation& installation, const AuditOptions& options);

}  // namespace gemmgate
