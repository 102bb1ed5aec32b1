// Which failures of a configuration get a diagnosis. One takes some twenty launches, so they go
// where they can tell most. Costs are counted and not timed, so every run chooses the same ones.
#pragma once

#include <map>

#include "harness/diagnosis/lab.hpp"

namespace gemmgate {

class Budget {
 public:
  void start_vector() { best_on_vector_ = 0; }
  /// Takes note of a failure, and says if it is to be diagnosed. `wrong` outputs are, on `path`.
  bool admits(const CaseContext& context, int path, std::int64_t wrong);
  /// Pays for a diagnosis, which `named` a cause or did not.
  void charge(const Lab& lab, int path, bool named);

 private:
  struct PathRecord {
    int free_diagnoses = 0;  // that the balance did not cover
    double best_merit = 0;
    bool has_cause = false;
  };

  std::map<int, PathRecord> paths_;
  std::map<std::pair<int, std::string>, double> best_on_pattern_;  // by path and pattern
  double best_on_vector_ = 0;
  double earned_ = 0, spent_ = 0;  // in products
  bool has_cause_ = false;
  bool is_free_ = false;  // the diagnosis that was admitted last
};

}  // namespace gemmgate
