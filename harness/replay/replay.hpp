// Runs cases, in order. This is the place to start reading the harness. A case goes through:
//
//   launches.hpp              its launches, on a Subject such as worker/plugin_subject.hpp
//   later_launches.hpp        the table of those after the first
//   verdict/judge.hpp         whether each output's values are right
//   verdict/checks.hpp        which check a launch fails, if any
//   diagnosis/diagnoser.hpp   where a failure lies, and what caused it
//
// A workflow such as workflows/gate.cpp collects the results in a Run. verdict/known_failures.hpp
// marks those that are excused. verdict/run_verdict.hpp then gives the run's verdict and exit
// status, which reports/summary.hpp takes to every report.
#pragma once

#include <map>

#include "harness/diagnosis/diagnoser.hpp"
#include "harness/replay/batch_check.hpp"
#include "harness/replay/crash_limit.hpp"
#include "harness/replay/launches.hpp"

namespace gemmgate {

struct Replayed {
  CaseResult result;
  /// Of the first launch, and valid until the subject's next. Empty if there was none.
  OutputView output;
};

class Replay {
 public:
  /// `known` is the known failures that are in force. They excuse nothing here; see CrashLimit.
  Replay(Subject& subject, Demands demands, std::vector<KnownFailure> known = {})
      : subject_(subject), demands_(demands), known_(known), crash_limit_(std::move(known)) {}

  /// Later cases run on the judge's vector, which must live until the next call.
  void use(const Judge& judge);
  Replayed run(const Case& each) { return run(each, nullptr); }
  /// Quicker than one at a time: up to a configuration's first failure, each of its cases begins
  /// while the last is checked.
  void run(std::span<const Case> cases,
           const std::function<void(const Case&, const CaseResult&)>& take);
  /// From now on, a failure gets no place and no cause, which saves their launches.
  void skip_diagnoses() { diagnoses_ = false; }

 private:
  /// What is remembered of a configuration from case to case.
  struct KernelState {
    LaunchHistory history;
    Diagnoser diagnoser;
    BatchCheck batch_check;
    int excused_crashes = 0;  ///< and hangs, on vectors beyond its promises
  };

  Replayed run(const Case& each, const Case* next);
  Replayed launch_and_judge(const Case& each, const Case* next, CaseResult result);

  Subject& subject_;
  Demands demands_;
  std::vector<KnownFailure> known_;
  CrashLimit crash_limit_;
  const Judge* judge_ = nullptr;
  std::unique_ptr<WholeRows> whole_rows_;
  bool diagnoses_ = true;
  std::map<std::string, KernelState> states_;
};

/// The result for an output that was made elsewhere, and so has only its values checked.
CaseResult judge_output(const Judge& judge, const Configuration& kernel, OutputView output,
                        const Claim& claim, const Vocabulary& words = kPluginVocabulary);

}  // namespace gemmgate
