// What results.json, the file of known failures and the reports call each value. Users' files
// and scripts hold these names, so they never change.
#include "harness/results/run.hpp"

namespace gemmgate {

std::span<const EnumName<Verdict>> names_of(Verdict /*unused*/) {
  using enum Verdict;
  static constexpr EnumName<Verdict> kNames[] = {{kPass, "pass"}, {kFail, "fail"}, {kSkip, "skip"}};
  return kNames;
}

std::span<const EnumName<Skip>> names_of(Skip /*unused*/) {
  using enum Skip;
  static constexpr EnumName<Skip> kNames[] = {
      {kNotAccepted, "not-accepted"}, {kDeclined, "declined"}, {kAbandoned, "abandoned"}};
  return kNames;
}

std::span<const EnumName<Rule>> names_of(Rule /*unused*/) {
  using enum Rule;
  static constexpr EnumName<Rule> kNames[] = {
      {kExact, "exact"}, {kBound, "bound"}, {kTolerance, "tolerance"}};
  return kNames;
}

std::span<const EnumName<Check>> names_of(Check /*unused*/) {
  using enum Check;
  static constexpr EnumName<Check> kNames[] = {
      {kExact, "exact"},        {kBound, "bound"},       {kTolerance, "tolerance"},
      {kFloor, "floor"},        {kPoison, "poison"},     {kGuard, "guard"},
      {kInputs, "inputs"},      {kRelaunch, "relaunch"}, {kStrides, "strides"},
      {kGraph, "graph"},        {kRepeat, "repeat"},     {kBatch, "batch"},
      {kTimeout, "timeout"},    {kCrash, "crash"},       {kLauncher, "launcher"},
      {kSanitizer, "sanitizer"}};
  return kNames;
}

std::span<const EnumName<CauseId>> names_of(CauseId /*unused*/) {
  using enum CauseId;
  static constexpr EnumName<CauseId> kNames[] = {{kMissingK, "missing-k"},
                                                 {kDoubledK, "doubled-k"},
                                                 {kExtraK, "extra-k"},
                                                 {kSwappedNibbles, "swapped-nibbles"},
                                                 {kZeroPoint, "zero-point"},
                                                 {kSignMask, "sign-mask"},
                                                 {kFnuz, "fnuz"},
                                                 {kNegativeZeroNan, "negative-zero-nan"},
                                                 {kFlushedSubnormals, "flushed-subnormals"},
                                                 {kFold, "fold"},
                                                 {kScaleRow, "scale-row"},
                                                 {kScaleColumn, "scale-column"},
                                                 {kScaleGroup, "scale-group"},
                                                 {kScaleTransposed, "scale-transposed"},
                                                 {kScaleMissing, "scale-missing"},
                                                 {kScaleDoubled, "scale-doubled"},
                                                 {kScaleUnsigned, "scale-unsigned"},
                                                 {kScaleNarrowed, "scale-narrowed"},
                                                 {kScaleFlushed, "scale-flushed"},
                                                 {kWeightRounded, "weight-rounded"},
                                                 {kGain, "gain"},
                                                 {kTruncation, "truncation"},
                                                 {kRoundingDirection, "rounding-direction"},
                                                 {kTieRule, "tie-rule"},
                                                 {kDoubleRounding, "double-rounding"},
                                                 {kF16Overflow, "f16-overflow"},
                                                 {kFlushedOutput, "flushed-output"},
                                                 {kClampedOutput, "clamped-output"},
                                                 {kOutputType, "output-type"},
                                                 {kAccumulatorTooNarrow, "narrow-accumulator"},
                                                 {kNarrowPartials, "narrow-partials"},
                                                 {kNeverWritten, "never-written"},
                                                 {kOffsetWraps, "offset-wraps"},
                                                 {kMisplacedColumns, "misplaced-columns"},
                                                 {kMisplacedOutput, "misplaced-output"},
                                                 {kWrongStream, "wrong-stream"},
                                                 {kUnwrittenWorkspace, "unwritten-workspace"},
                                                 {kReadPastEnd, "read-past-end"},
                                                 {kDirtyOutput, "dirty-output"},
                                                 {kCounterNotReset, "counter-not-reset"},
                                                 {kStale, "stale"},
                                                 {kRace, "race"},
                                                 {kStrideIgnored, "stride-ignored"},
                                                 {kNotRepeatable, "not-repeatable"},
                                                 {kBatchVariant, "batch-variant"},
                                                 {kInputWritten, "input-written"},
                                                 {kWriteOutOfBounds, "write-out-of-bounds"},
                                                 {kHang, "hang"},
                                                 {kCrash, "crash"},
                                                 {kLauncherError, "launcher-error"},
                                                 {kOutOfBounds, "out-of-bounds"},
                                                 {kReadOnly, "read-only"},
                                                 {kUninitialized, "uninitialized"},
                                                 {kLdsRace, "lds-race"},
                                                 {kGlobalRace, "global-race"},
                                                 {kDeadlock, "deadlock"}};
  return kNames;
}

std::span<const EnumName<AuditStatus>> names_of(AuditStatus /*unused*/) {
  using enum AuditStatus;
  static constexpr EnumName<AuditStatus> kNames[] = {
      {kIdentical, "identical"}, {kChanged, "changed"}, {kFixed, "fixed"},    {kAdded, "added"},
      {kRemoved, "removed"},     {kBroken, "broken"},   {kFailing, "failing"}};
  return kNames;
}

std::span<const EnumName<Rank>> names_of(Rank /*unused*/) {
  using enum Rank;
  static constexpr EnumName<Rank> kNames[] = {
      {kBest, "best"}, {kTie, "tie"}, {kSlower, "slower"}, {kFailed, "failed"}};
  return kNames;
}

}  // namespace gemmgate
