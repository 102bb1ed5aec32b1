#include "harness/replay/launch_queue.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace gemmgate {

void LaunchQueue::add_first(const CaseContext& context, const Variation& variation,
                            OutputRole role) {
  if (empty()) slot_of_first_.reset();  // the case before has ended
  add(context, variation, role, /*is_first=*/true);
}

void LaunchQueue::add_later(const CaseContext& context, const Variation& variation,
                            OutputRole role) {
  add(context, variation, role, /*is_first=*/false);
}

// It takes the lowest slot that is free, because each one keeps room for its largest launch.
void LaunchQueue::add(const CaseContext& context, const Variation& variation, OutputRole role,
                      bool is_first) {
  for (int slot = 0; slot < kSlots; ++slot) {
    const bool in_use =
        slot == slot_of_first_ || std::ranges::count(waiting_, slot, &Waiting::slot) > 0;
    if (in_use || (is_first && slot == kScratchSlot)) continue;
    waiting_.push_back({context.queue(variation, slot, role), context.m, slot, is_first});
    return;
  }
  fail("too many launches of {} are queued", context.kernel.name);
}

Trial LaunchQueue::take(const CaseContext& context) {
  if (empty() || waiting_.front().m != context.m)
    fail("a launch of {} at M = {} was lost", context.kernel.name, context.m);
  Waiting oldest = std::move(waiting_.front());
  waiting_.pop_front();
  if (oldest.is_first) slot_of_first_ = oldest.slot;
  return oldest.trial.get();
}

void LaunchQueue::drop(Subject& subject) {
  if (!empty()) subject.drop_queued();
  waiting_.clear();
}

}  // namespace gemmgate
