// The figures that every report shows, beside the verdict that the harness has decided.
#pragma once

#include <map>

#include "harness/verdict/run_verdict.hpp"

namespace gemmgate {

/// One kind of hazard in one configuration.
struct HazardSummary {
  const Hazard* hazard = nullptr;  ///< as its smallest case has it
  const CaseResult* smallest = nullptr;
  std::int64_t cases = 0;
};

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

  std::vector<HazardSummary> hazards;

  const Survey* survey = nullptr;  ///< null if its launcher was never asked
  std::map<int, std::int64_t>
      cases_by_path;  ///< by the path's number, or 0 where that is not known
  std::vector<std::string> unreached_paths, costly_paths;
  std::vector<std::string> unreached_edges;
  std::string untested_k;  ///< says at which K the exact cases left some k untested, if at any
  std::map<std::string, std::int64_t> launched;  ///< cases for each kernel instantiation

  std::vector<std::string> unreached() const;
};

struct Summary {
  RunVerdict verdict;
  std::vector<KernelSummary> kernels;
  std::vector<std::string> not_exercised;  ///< configurations that ran no case
  std::vector<std::string> unlaunched_kernels;
  bool has_own_vectors = false;  ///< they were made for the paths, and came from no file or --shape
  std::map<std::string, std::int64_t> skips;  ///< cases for each reason
  std::vector<std::string> notes;  ///< lowered demands and other things that a reader must know
  std::map<std::string, const VectorRecord*, std::less<>> vectors;
  const std::map<std::string, Survey>* surveys = nullptr;

  /// The configurations with failures; those whose failures are all known come last.
  std::vector<const KernelSummary*> failing() const;
  const VectorRecord& vector_of(const CaseResult& result) const {
    return *vectors.at(result.vector);
  }
  Shape shape_of(const CaseResult& result) const;
  /// "2 of 3, M <= 16: decode<4> (64 threads)"; empty if the path is not known.
  std::string path_of(const CaseResult& result) const;
  /// "int4/decode/split4  dense 5x256x1280".
  std::string title_of(const CaseResult& result) const;
};

/// The summary points into the run.
Summary summarize(const Run& run);

}  // namespace gemmgate
