// Launches a failed case again, and counts the launches, which are what a diagnosis costs. Each
// one overwrites the output of any launch of the case but its first.
#pragma once

#include <optional>

#include "harness/diagnosis/diagnosis.hpp"
#include "harness/replay/trial.hpp"

namespace gemmgate {

class Lab {
 public:
  explicit Lab(const CaseContext& context) : context_(context) {}

  const CaseContext& context() const { return context_; }
  int launches() const { return launches_; }
  int new_processes() const { return new_processes_; }

  /// Absent if the launch gave no output.
  std::optional<Judgement> judge(const Variation& variation);
  /// Whether it gives right values, and writes nowhere else.
  bool passes(const Variation& variation);
  /// Of the output. Empty if there was none.
  std::string hash(const Variation& variation);
  /// Whether the first passes and the second fails, each time that the two are launched in turn.
  bool makes_the_difference(Variation passing, Variation failing);

  /// Launches the vector at another M, only for what that leaves behind.
  void launch_rows(std::int64_t m, const Variation& variation);
  /// A copy of what a plain launch of the case is given.
  Operands operands() const;
  /// Launches other operands of the case's shape, as a LaunchProbe does.
  OutputView launch_with(const Operands& operands, const Conditions& conditions);
  /// Starts a process, and gives the variation that runs there. Absent if the subject cannot.
  std::optional<Variation> in_new_process(Variation variation);

 private:
  const CaseContext& context_;
  int launches_ = 0, new_processes_ = 0;
};

}  // namespace gemmgate
