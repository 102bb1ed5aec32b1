// A hazard is something that goes wrong beyond what a kernel has promised. Every report shows it,
// and it fails no case. A promise, or --strict, makes it a failure.
#pragma once

#include <span>
#include <string>

#include "base/enum_names.hpp"

namespace gemmgate {

enum class HazardId {
  kNone,
  kSpecialCodes,   ///< NaN codes, and E8M0 0 and 255
  kScaleSpread,    ///< MXFP4 scales further apart than a fold into e4m3 keeps
  kLargeOffsets,   ///< offsets past 31 bits
  kConcurrent,     ///< two calls that overlap
  kEmptyBatch,     ///< M = 0
  kUnwrittenRead,  ///< it loads a value that nothing wrote, which then reaches no output
};

std::span<const EnumName<HazardId>> names_of(HazardId);

struct Hazard {
  HazardId id = HazardId::kNone;
  std::string text;  ///< what went wrong, as a failure's reason and cause would say it

  bool operator==(const Hazard&) const = default;
};

}  // namespace gemmgate
