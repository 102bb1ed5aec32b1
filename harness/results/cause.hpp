// Why a case failed. docs/diagnosis.md describes the causes.
#pragma once

#include <span>
#include <string>

#include "base/enum_names.hpp"

namespace gemmgate {

enum class CauseId {
  kNone,
  // Parts of K.
  kMissingK,
  kDoubledK,
  kExtraK,
  kMisplacedK,
  // Encodings.
  kSwappedNibbles,
  kZeroPoint,
  kOffset,
  kSignMask,
  kFnuz,
  kNegativeZeroNan,
  kFlushedSubnormals,
  kFold,
  kCodeValue,
  kCodeType,
  kNanLost,
  // Scales.
  kScaleRow,
  kScaleColumn,
  kScaleGroup,
  kScaleTransposed,
  kScaleStride,
  kScalePerTensor,
  kScaleMissing,
  kScaleDoubled,
  kScaleInverted,
  kScaleUnsigned,
  kScaleNarrowed,
  kScaleFlushed,
  kScaleValue,
  kGain,
  // The bias.
  kBiasMissing,
  kBiasRepeated,
  kBiasScaled,
  kBiasColumn,
  kBiasType,
  // Roundings that right kernels make, and must declare.
  kWeightRounded,
  kWeightNotRounded,
  kRoundsBeforeBias,
  kBiasedCodes,
  // Rounding.
  kTruncation,
  kRoundingDirection,
  kTieRule,
  kDoubleRounding,
  kF16Overflow,
  kFlushedOutput,
  kClampedOutput,
  kOutputType,
  kOutputNarrowed,
  // Accumulators.
  kAccumulatorTooNarrow,
  kNarrowPartials,
  // Places.
  kNeverWritten,
  kZeroOutput,
  kOffsetWraps,
  kMisplacedColumns,
  kMisplacedOutput,
  kMisplacedActivations,
  kMisplacedWeights,
  // The routing.
  kWrongExpert,
  kWrongToken,
  kRoutingWeight,
  kMissingSlot,
  kOtherRank,
  kStaleRouting,
  // Found by launching again under other conditions.
  kWrongStream,
  kUnwrittenWorkspace,
  kReadPastEnd,
  kDirtyOutput,
  kCounterNotReset,
  kStale,
  kRace,
  kStrideIgnored,
  kKeptState,
  kCachedOperand,
  kGraphReplay,
  kAlignment,
  kSharedScratch,
  kComputeUnits,
  kEmptyBatch,
  // Plain from the check that failed.
  kNotRepeatable,
  kBatchVariant,
  kInputWritten,
  kWriteOutOfBounds,
  kHang,
  kCrash,
  kLauncherError,
  // The kinds of the sanitizer's findings.
  kOutOfBounds,
  kReadOnly,
  kUninitialized,
  kLdsRace,
  kGlobalRace,
  kMissingWait,
  kDeadlock,
};

std::span<const EnumName<CauseId>> names_of(CauseId);

struct Cause {
  CauseId id = CauseId::kNone;
  /// A sentence for the user. Without an id, it says why no cause could be named.
  std::string text;

  bool is_named() const { return id != CauseId::kNone; }
};

}  // namespace gemmgate
