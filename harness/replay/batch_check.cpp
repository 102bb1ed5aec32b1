#include "harness/replay/batch_check.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "harness/plan/plan.hpp"
#include "harness/replay/notes.hpp"

namespace gemmgate {
namespace {

std::int64_t largest_m(const CaseContext& context) {
  return context.kernel.m.at_most(context.judge.vector().operands.shape.m);
}

// The hash of each row at the largest M that the launcher does not decline; empty if it fails
// there. That case may be in another shard, or not chosen, so it is launched here.
std::vector<std::uint64_t> rows_of_largest_batch(const CaseContext& context, const Judgement& own) {
  const std::int64_t largest = largest_m(context);
  std::vector<std::int64_t> sizes = edge_sizes(context.kernel.m);
  std::erase_if(sizes, [&](std::int64_t m) { return m >= largest; });
  for (sizes.push_back(largest); !sizes.empty() && sizes.back() > context.m; sizes.pop_back()) {
    CaseContext larger = context;
    larger.m = sizes.back();
    const Trial trial = larger.run({});
    if (trial.report.outcome == Outcome::kDeclined) continue;
    const Judgement judgement = trial.ran() ? larger.judged(trial) : Judgement{};
    return judgement.passed() ? judgement.row_hashes : std::vector<std::uint64_t>{};
  }
  return own.row_hashes;
}

}  // namespace

void BatchCheck::note_failure(const CaseContext& context) {
  if (context.m == largest_m(context)) largest_m_fails_ = true;
}

void BatchCheck::check(const CaseContext& context, const Judgement& judgement, CaseResult& result) {
  if (lacks_reference()) {
    reference_ = rows_of_largest_batch(context, judgement);
    largest_m_fails_ = reference_.empty();
    if (largest_m_fails_)
      add_note(result.note,
               "has rows that could not be compared across M, as it fails at the largest");
  }
  std::vector<std::int64_t> changed;
  for (std::size_t row = 0; row < std::min(reference_.size(), judgement.row_hashes.size()); ++row) {
    if (reference_[row] != judgement.row_hashes[row]) changed.push_back(row);
  }
  if (changed.empty()) return;
  record_failure(
      result, {Check::kBatch, strfmt("{} of {} {} other bits than at M = {}", changed.size(),
                                     counted(judgement.row_hashes.size(), "row"),
                                     changed.size() == 1 ? "has" : "have",
                                     reference_.size() * context.m / judgement.row_hashes.size())});
  result.failure.where = "rows " + as_ranges(changed);
  result.failure.cause = {CauseId::kBatchVariant,
                          strfmt("a row's bits depend on its batch, although {} is declared",
                                 context.words().batch_invariant)};
}

}  // namespace gemmgate
