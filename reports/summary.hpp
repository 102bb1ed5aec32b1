// The figures that every report shows, beside the verdict that the harness has decided.
#pragma once

#include <map>

#include "harness/verdict/run_verdict.hpp"

namespace gemmgate {

struct KernelSummary : KernelVerdict {
  /// The case whose error is shown: the largest one on a model's values, where there is one.
  const CaseResult* typical = nullptr;
  /// Summed over all cases but those on `order` vectors, which are made to differ.
  Metrics totals;

  /// The smallest failing case, then the smallest of each cause, and then the rest by size.
  std::vector<const CaseResult*> failures;
  std::size_t leading_failures = 0;  ///< how many come before "the rest"
  /// A failure with the cause that most agree on. The smallest case often shows too little for one.
  const CaseResult* most_telling = nullptr;
  std::string failure_pattern;  ///< what the failures have in common, if anything

  std::vector<std::string> unreached_edges;
  std::string untested_k;  ///< says at which K the exact cases left some k untested, if at any
  std::map<std::string, std::int64_t> launched;  ///< cases for each kernel instantiation

  std::vector<std::string> unreached() const;
};

struct Summary {
  RunVerdict verdict;
  std::vector<KernelSummary> kernels;
  std::vector<std::string> not_exercised;     ///< configurations that ran no case
  std::map<std::string, std::int64_t> skips;  ///< cases for each reason
  std::vector<std::string> notes;  ///< lowered demands and other things that a reader must know
  std::map<std::string, const VectorRecord*, std::less<>> vectors;

  /// The configurations with failures; those whose failures are all known come last.
  std::vector<const KernelSummary*> failing() const;
  const VectorRecord& vector_of(const CaseResult& result) const {
    return *vectors.at(result.vector);
  }
  Shape shape_of(const CaseResult& result) const;
  /// "int4/decode/split4  dense 5x256x1280".
  std::string title_of(const CaseResult& result) const;
};

/// The summary points into the run.
Summary summarize(const Run& run);

}  // namespace gemmgate
