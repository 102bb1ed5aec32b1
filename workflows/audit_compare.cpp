#include "workflows/audit_compare.hpp"

#include <algorithm>

#include "base/parallel.hpp"
#include "base/text.hpp"
#include "harness/diagnosis/diagnosis.hpp"
#include "harness/verdict/run_verdict.hpp"

namespace gemmgate {
namespace {

std::string place_of(const CaseResult& result) {
  return strfmt("{} at M = {}", result.vector, result.m);
}

void keep_first(std::string& first, const std::string& text) {
  if (first.empty()) first = text;
}

}  // namespace

void Comparison::add(const Replayed& before, const Replayed& after, const VectorRecord& vector) {
  const CaseResult& was = before.result;
  const CaseResult& now = after.result;
  if (now.verdict == Verdict::kFail)
    keep_first(was.verdict == Verdict::kFail ? failing_ : broken_,
               place_of(now) + ": " + now.reason);
  if (now.verdict == Verdict::kPass && was.verdict == Verdict::kFail)
    keep_first(fixed_, place_of(now) + " used to fail: " + was.reason);
  if (was.verdict != Verdict::kSkip && now.verdict == Verdict::kSkip && dropped_++ == 0)
    first_dropped_ = place_of(was) + ": " + now.reason;
  if (was.verdict == Verdict::kSkip && now.verdict != Verdict::kSkip) ++only_after_;
  if (was.skip == Skip::kDeclined || was.skip == Skip::kAbandoned)
    missed_before_ += now.verdict != Verdict::kSkip ? 1 : 0;
  if (was.verdict == Verdict::kSkip || now.verdict == Verdict::kSkip) return;

  ++entry_.cases;
  saw_slot_order_ = saw_slot_order_ || vector.traits().sensitive_to_slot_order;
  // Equal hashes of two failed outputs may be equal poison, which is no match.
  const bool both_pass = was.verdict == Verdict::kPass && now.verdict == Verdict::kPass;
  if (both_pass && was.output_hash != now.output_hash && changed_and_right_++ == 0)
    first_changed_and_right_ = place_of(now);
  if (!before.output.empty() && !after.output.empty()) {
    compare_words(before, after, vector);
  } else if (was.output_hash != now.output_hash ||
             (!both_pass && (now.output_hash.empty() || now.failure.check == Check::kPoison))) {
    ++entry_.changed_cases;
    keep_first(largest_change_, "first in " + place_of(now));
  }
}

void Comparison::compare_words(const Replayed& before, const Replayed& after,
                               const VectorRecord& vector) {
  const std::int64_t columns = vector.shape.n;
  entry_.words += after.output.size();
  if (before.result.verdict == Verdict::kPass &&
      before.result.output_hash == after.result.output_hash)
    return;
  const NumberType& type = after.output.type();
  // Words of two types never match, and no number of ulps lies between them.
  const bool same_type = &before.output.type() == &type;
  const std::int64_t rows = after.output.size() / columns;
  OutputMask changed{columns, std::vector<std::vector<bool>>(rows)};
  std::vector<std::pair<std::int64_t, std::int64_t>> by_row(rows);  // words, and the most ulps
  parallel_for(rows, columns, [&](std::int64_t m) {
    for (std::int64_t n = 0; n < columns; ++n) {
      const std::uint32_t was = before.output.word(m * columns + n);
      const std::uint32_t now = after.output.word(m * columns + n);
      if (same_type && was == now && now != poison_word(type)) continue;
      changed.set(m, n);
      const std::int64_t ulps = same_type ? ulps_between(type, was, now) : 0;
      by_row[m] = {by_row[m].first + 1, std::max(by_row[m].second, ulps)};
    }
  });
  std::int64_t words = 0;
  for (const auto& [count, ulps] : by_row) {
    words += count;
    entry_.most_ulps = std::max(entry_.most_ulps, ulps);
    if (!vector.traits().sensitive_to_order)
      most_ulps_without_order_ = std::max(most_ulps_without_order_, ulps);
  }
  entry_.changed_words += words;
  entry_.changed_cases += words > 0 ? 1 : 0;
  if (words <= most_words_changed_) return;
  most_words_changed_ = words;
  largest_change_ =
      strfmt("most in {}: {}", place_of(after.result), describe_region(changed, *after_));
}

std::string Comparison::describe_changes() const {
  std::vector<std::string> parts;
  if (entry_.changed_words > 0) {
    parts.push_back(strfmt("{} of {} in {}", entry_.changed_words, counted(entry_.words, "word"),
                           counted(entry_.changed_cases, "case")));
    if (before_->output == after_->output)
      parts.back() += ", by up to " + counted(entry_.most_ulps, "ulp");
    if (most_ulps_without_order_ < entry_.most_ulps) {
      parts.back() +=
          strfmt(" on `order` vectors, which magnify a reordered sum, and by {} on the others",
                 most_ulps_without_order_);
    }
  } else if (entry_.changed_cases > 0) {
    parts.push_back(
        strfmt("the output's hash differs in {}", counted(entry_.changed_cases, "case")));
  }
  if (entry_.changed_cases > 0) parts.push_back(largest_change_);
  if (entry_.changed_cases > 0 && !(before_->repeatable && after_->repeatable))
    parts.emplace_back("it does not promise the same bits on every run");
  if (before_->output != after_->output)
    parts.push_back(strfmt("its output was {}", before_->output));
  if (dropped_ > 0) parts.push_back(describe_dropped());
  return join(parts, "; ");
}

std::string Comparison::describe_dropped() const {
  return strfmt("no longer runs {}, such as {}", counted(dropped_, "case"), first_dropped_);
}

// What a fix does not account for.
std::string Comparison::describe_beside_fix() const {
  std::vector<std::string> parts;
  if (changed_and_right_ > 0) {
    parts.push_back(strfmt("other bits in {} that passed before, first in {}",
                           counted(changed_and_right_, "case"), first_changed_and_right_));
  }
  if (dropped_ > 0) parts.push_back(describe_dropped());
  return join(parts, "; ");
}

AuditEntry Comparison::entry(const std::vector<AuditStatus>& allowed) const {
  using enum AuditStatus;
  const auto allows = [&](AuditStatus status) { return std::ranges::count(allowed, status) > 0; };
  AuditEntry entry = entry_;
  const auto set = [&](AuditStatus status, const std::string& detail) {
    entry.status = status;
    entry.detail = detail;
    entry.allowed = allows(status);
  };
  if (after_ != nullptr) entry.new_kernel = after_->name;
  entry.kernel = after_ != nullptr ? after_->name : before_->name;
  if (before_ != nullptr && after_ != nullptr && before_->name != after_->name)
    entry.kernel = before_->name + " -> " + after_->name;
  if (after_ == nullptr) {
    set(kRemoved, "");
  } else if (!broken_.empty()) {
    set(kBroken, (before_ == nullptr ? "added, and fails on " : "") + broken_);
  } else if (before_ == nullptr) {
    set(kAdded, "passes " + counted(only_after_, "case"));
  } else if (!failing_.empty()) {
    set(kFailing, "fails on both sides: " + failing_);
  } else if (!fixed_.empty()) {
    const std::string beside = describe_beside_fix();
    set(kFixed, beside.empty() ? fixed_ : fixed_ + "; also changed: " + beside);
    entry.allowed = entry.allowed && (beside.empty() || allows(kChanged));
  } else if (const std::string changes = describe_changes(); !changes.empty()) {
    set(kChanged, (dropped_ == 0 ? "still correct; " : "") + changes);
  } else if (!compared()) {
    set(kAdded, "the old side ran none of its " + counted(only_after_, "case"));
  } else if (!is_enough(entry.cases, entry.cases + missed_before_)) {
    set(kAdded, strfmt("the old side ran only {} of its {}", entry.cases,
                       counted(entry.cases + missed_before_, "case")));
  } else {
    set(kIdentical,
        only_after_ > 0 ? counted(only_after_, "more case") + " had nothing to compare with" : "");
  }
  if (after_ != nullptr && !compared() && only_after_ == 0) {
    entry.detail += "; no vector suits it, so it was not gated";
    entry.allowed = false;
  }
  return entry;
}

}  // namespace gemmgate
