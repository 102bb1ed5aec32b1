// Compares the two sides of an audit, case by case, and gives each configuration its status.
#pragma once

#include "harness/replay/replay.hpp"
#include "harness/results/run.hpp"

namespace gemmgate {

class Comparison {
 public:
  /// Either may be null, for a configuration that only one side has.
  Comparison(const Configuration* before, const Configuration* after)
      : before_(before), after_(after) {}

  /// A side that has no such case has a skipped result. Outputs are empty for recorded results.
  void add(const Replayed& before, const Replayed& after, const VectorRecord& vector);
  /// `allowed` is the statuses that do not fail the audit.
  AuditEntry entry(const std::vector<AuditStatus>& allowed) const;
  /// Whether the new side passes wherever it runs.
  bool is_right() const { return broken_.empty() && failing_.empty(); }
  /// Whether both sides ran some case.
  bool compared() const { return entry_.cases > 0; }
  /// Whether they add up slots, and no case that both ran is sensitive to the order of those.
  bool is_blind_to_slot_order() const {
    return compared() && after_->problem({}).experts.slots_per_output() > 1 && !saw_slot_order_;
  }
  /// Whether both sides have the configuration, and no vector exercised it.
  bool idle() const {
    return before_ != nullptr && after_ != nullptr && !compared() && dropped_ + only_after_ == 0;
  }

 private:
  void compare_words(const Replayed& before, const Replayed& after, const VectorRecord& vector);
  std::string describe_changes() const;
  std::string describe_dropped() const;
  std::string describe_beside_fix() const;

  const Configuration* before_;
  const Configuration* after_;
  AuditEntry entry_;
  std::int64_t dropped_ = 0, only_after_ = 0, changed_and_right_ = 0;
  std::int64_t missed_before_ = 0;  ///< cases that the old side accepts, and yet did not run
  std::string first_dropped_, first_changed_and_right_, largest_change_;
  std::int64_t most_words_changed_ = 0;
  std::int64_t most_ulps_without_order_ = 0;
  bool saw_slot_order_ = false;
  /// The first case of each kind.
  std::string broken_, failing_, fixed_;
};

}  // namespace gemmgate
