#include "harness/replay/capture_refusals.hpp"

#include <algorithm>
#include <bit>

namespace gemmgate {
namespace {

// 9 to 16 share one, since launchers mostly switch just above a power of two.
std::size_t octave_of(std::int64_t size) {
  return std::bit_width(static_cast<std::uint64_t>(size - 1));
}

}  // namespace

void CaptureRefusals::add(const Route& route, const std::string& reason) {
  Refusal& refusal = refusals_[{route.path, route.launched}];
  refusal.reason = reason;
  for (const Axis axis : kAxes) refusal.octaves[index_of(axis)].set(octave_of(route.shape.*axis));
}

std::optional<std::string> CaptureRefusals::reason_against(const Route& route) const {
  const auto found = refusals_.find({route.path, route.launched});
  if (found == refusals_.end()) return std::nullopt;
  const auto was_refused = [&](Axis axis) {
    return found->second.octaves[index_of(axis)].test(octave_of(route.shape.*axis));
  };
  if (route.path == 0 && !std::ranges::all_of(kAxes, was_refused)) return std::nullopt;
  return found->second.reason;
}

}  // namespace gemmgate
