// The launches of one configuration that a subject has been given, and whose results nobody has
// taken yet. The device runs them while the host checks earlier ones.
#pragma once

#include <deque>

#include "harness/replay/trial.hpp"

namespace gemmgate {

class LaunchQueue {
 public:
  bool empty() const { return waiting_.empty(); }

  /// Begins a case. The output of this launch stays until that of the next case is taken, so that
  /// the later ones can be compared with it.
  void add_first(const CaseContext& context, const Variation& variation, OutputRole role);
  /// The output of this launch stays until it has been taken, and another launch is added or run.
  void add_later(const CaseContext& context, const Variation& variation, OutputRole role);
  /// Fails unless the oldest is of this case.
  Trial take(const CaseContext& context);
  /// In place of taking those that are left.
  void drop(Subject& subject);

 private:
  struct Waiting {
    std::future<Trial> trial;
    std::int64_t m = 0;
    int slot = 0;
    bool is_first = false;
  };

  void add(const CaseContext& context, const Variation& variation, OutputRole role, bool is_first);

  std::deque<Waiting> waiting_;
  std::optional<int> slot_of_first_;  ///< of the case whose first launch was taken last
};

}  // namespace gemmgate
