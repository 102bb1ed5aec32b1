// A configuration with its vectors: what `check` runs as a whole, and `cases` takes apart.
#pragma once

#include "workflows/gate.hpp"

namespace gemmgate::python {

struct VectorChoice {
  std::string file;
  std::vector<std::string> shapes, patterns, globs;
  std::vector<std::int64_t> m;
  std::uint64_t seed = 0;
  int exact_bits = 24;
  bool strict = false, fail_fast = false;
};

/// A vector's id, and M.
using CaseKey = std::pair<std::string, std::int64_t>;

class Campaign {
 public:
  Campaign(Configuration kernel, const VectorChoice& choice);

  const Configuration& kernel() const { return kernel_; }
  /// The cases that the configuration accepts. Fails if there is none.
  std::vector<CaseKey> cases() const;
  /// Gates the subject's one configuration, which is kernel() under any name.
  Run run(Subject& subject, const std::optional<CaseKey>& only);

 private:
  bool any_case_tests_values(Subject& subject) const;

  Configuration kernel_;
  GateOptions options_;
  VectorSource source_;
  VectorSource latest_;  ///< single cases come vector by vector, and share the last one
};

}  // namespace gemmgate::python
