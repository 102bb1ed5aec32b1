// A trial is one launch of a case. However its inputs were rearranged, its output is brought back
// to what a plain launch gives, so that the same judge serves them all.
#pragma once

#include <memory>

#include "harness/replay/whole_rows.hpp"
#include "harness/verdict/checks.hpp"

namespace gemmgate {

/// How a trial differs from the plain launch of its case.
struct Variation {
  Conditions conditions;
  /// The rows reversed, and negated with the bias: other inputs, whose answer is known all the
  /// same.
  bool mirrored = false;
  bool padded = false;  ///< every row stride that the kernel honours is longer than its rows
  /// The columns of the weights in reverse order: other weights, with a known answer too.
  bool reversed_columns = false;
  bool empty_batch = false;  ///< M is 0
  /// Its first call has another routing, and only the output of its second call counts.
  bool after_other_routing = false;
  /// For every buffer that the kernel's declarations allow it for.
  Placement::Kind placement = Placement::Kind::kUsual;

  /// Whether its one output comes from the subject in the order of the plain launch's.
  bool keeps_output_order() const {
    return !mirrored && !reversed_columns && !empty_batch &&
           conditions.second_call == SecondCall::kNone;
  }
};

struct Trial {
  Variation variation;
  LaunchReport report;
  OutputView output;  ///< [m][N]; empty if the launch did not run, or with report.repeated_first
  /// The same, of conditions.second_call. That call is mirrored if the first is not.
  OutputView second_output;
  std::shared_ptr<const std::pair<OutputWords, OutputWords>> own_words;  ///< set by keep_outputs

  bool ran() const { return report.outcome == Outcome::kRan; }
  /// Copies the outputs, so that they outlive the subject's next launch.
  void keep_outputs();
  /// The second call, as if it had been a trial of its own.
  Trial second_call() const;
};

/// The launch of a mirrored trial as the kernel saw it, which is what a diagnosis must describe.
struct MirroredLaunch {
  Vector vector;
  OutputWords output;
};

/// The subject's slot for a launch that is taken at once. No case has its first output there.
inline constexpr int kScratchSlot = 1;

/// All that it takes to launch one case. The subject already has the vector's weights.
struct CaseContext {
  Subject& subject;
  const Judge& judge;
  const Configuration& kernel;
  Claim claim;
  std::int64_t m;
  bool strict = false;              ///< every hazard is a failure
  WholeRows* whole_rows = nullptr;  ///< of the vector, where it has many cases

  /// The output stays valid until the next launch.
  Trial run(const Variation& variation) const { return queue(variation, kScratchSlot).get(); }
  /// The same, under the terms of Subject::queue. With reversed columns, it must be the only one.
  std::future<Trial> queue(const Variation& variation, int slot,
                           OutputRole role = OutputRole::kAlone) const;
  /// What each of its calls computes, in the kernel's layout.
  Problem call_problem() const { return kernel.call_problem(judge.vector().operands, m); }
  /// The plain launch of the stored rows.
  Launch plain_launch() const;
  Judgement judged(const Trial& trial) const;
  const Vocabulary& words() const { return *subject.info().words; }
  bool passes(const Variation& variation) const;
  MirroredLaunch as_launched(const Trial& mirrored) const;
};

}  // namespace gemmgate
