// The order in which reports show failures, and the lines that each one gets.
#pragma once

#include "reports/summary.hpp"

namespace gemmgate {

/// Sorts a configuration's failures, and finds the leading and the most telling ones.
void order_failures(const Summary& summary, KernelSummary& entry);

/// A line under a failure's title.
struct FailureDetail {
  enum class Kind { kFirst, kWhere, kPath, kCause, kAlso, kKnown, kRepeat };
  Kind kind;
  std::string text;

  /// What stands before the text, such as "first at" or "cause:".
  std::string label() const;
};

std::span<const EnumName<FailureDetail::Kind>> names_of(FailureDetail::Kind);

std::vector<FailureDetail> failure_details(const Summary& summary, const CaseResult& result);

}  // namespace gemmgate
