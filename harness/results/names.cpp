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
  static constexpr EnumName<Check> kNames[] = {{kExact, "exact"},
                                               {kBound, "bound"},
                                               {kTolerance, "tolerance"},
                                               {kFloor, "floor"},
                                               {kPoison, "poison"},
                                               {kGuard, "guard"},
                                               {kInputs, "inputs"},
                                               {kRelaunch, "relaunch"},
                                               {kStrides, "strides"},
                                               {kGraph, "graph"},
                                               {kRepeat, "repeat"},
                                               {kBatch, "batch"},
                                               {kTimeout, "timeout"},
                                               {kCrash, "crash"},
                                               {kLauncher, "launcher"},
                                               {kSanitizer, "sanitizer"},
                                               {kNewWeights, "new-weights"},
                                               {kOtherBuffers, "other-buffers"},
                                               {kAlignment, "alignment"},
                                               {kUnmapped, "unmapped"},
                                               {kComputeUnits, "compute-units"},
                                               {kLargeOffsets, "large-offsets"},
                                               {kConcurrent, "concurrent"},
                                               {kEmptyBatch, "empty-batch"}};
  return kNames;
}

std::span<const EnumName<HazardId>> names_of(HazardId /*unused*/) {
  using enum HazardId;
  static constexpr EnumName<HazardId> kNames[] = {
      {kSpecialCodes, "special-codes"}, {kScaleSpread, "scale-spread"},
      {kLargeOffsets, "large-offsets"}, {kConcurrent, "concurrent"},
      {kEmptyBatch, "empty-batch"},     {kUnwrittenRead, "unwritten-read"}};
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
