// The vectors of an audit, and the cases that each side plans on them.
#pragma once

#include "workflows/audit_side.hpp"

namespace gemmgate {

struct AuditPlan {
  /// By vector and configuration, and then by M. A case's `kernel` is null.
  using Cases = std::map<std::pair<std::string, std::string>, std::map<std::int64_t, Case>>;

  VectorSource source;
  Cases old_cases, new_cases;
  std::map<std::string, Survey> new_surveys;
};

/// At least one side is a plug-in.
AuditPlan plan_audit(const AuditSide& before, const std::vector<Configuration>& old_kernels,
                     const AuditSide& after, const std::vector<Configuration>& new_kernels,
                     const Selection& selection);

}  // namespace gemmgate
