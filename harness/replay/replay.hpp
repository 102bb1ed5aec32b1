// Runs cases: launches a subject, applies the verdict, and explains failures.
#pragma once

#include <functional>
#include <map>

#include "harness/plan/plan.hpp"
#include "harness/replay/case_result.hpp"

namespace gemmgate {

struct ReplayOptions {
  int exact_bits = 24;
  double tolerance = 0;  ///< for configurations that declare none
  /// How many failures of one configuration on one vector get a diagnosis.
  int diagnoses = 2;
  /// Whether a failure of this case would be excused. Null: none is.
  std::function<bool(const CaseResult&)> is_known;
};

struct Replayed {
  CaseResult result;
  /// Of the first launch, and valid until the subject's next. Empty if there was none.
  std::span<const std::uint16_t> output;
};

class Replay {
 public:
  Replay(Subject& subject, ReplayOptions options)
      : subject_(subject), options_(std::move(options)) {}

  /// Later cases run on the judge's vector, which must live until the next call.
  void use(const Judge& judge);
  Replayed run(const Case& each);

 private:
  struct Mishaps {
    int hangs = 0, crashes = 0;
  };
  /// What is remembered of a configuration from case to case.
  struct History {
    /// Apart, so that excused failures never stop the cases that have no excuse.
    Mishaps known, unknown;
    bool needs_fresh_counters = true;
    bool tried_new_process = false, has_cause = false;
    std::string graph_objection;
    // On the current vector:
    int diagnoses = 0;
    std::vector<std::uint64_t> rows_at_largest_m;
    bool largest_m_fails = false;
  };

  Mishaps& mishaps_of(const CaseResult& result);
  void run_launches(const Rig& rig, const Case& each, CaseResult& result,
                    std::span<const std::uint16_t>& output);
  bool check_follow_up(const Rig& rig, const Trial& trial, const Trial& first, CaseResult& result);
  bool check_trial(const Rig& rig, const Trial& trial, const Judgement* judgement,
                   CaseResult& result);
  void check_batch_invariance(const Rig& rig, const Judgement& judgement, CaseResult& result);

  Subject& subject_;
  ReplayOptions options_;
  const Judge* judge_ = nullptr;
  std::map<std::string, History> histories_;
};

}  // namespace gemmgate
