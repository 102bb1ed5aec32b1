// Says where a failure lies and what caused it, from the evidence alone.
#pragma once

#include "harness/replay/trial.hpp"

namespace gemmgate {

/// The first wrong output and where the others lie. With `diagnose`, also the cause.
Failure describe_failure(const Judge& judge, const Configuration& kernel,
                         std::span<const std::uint16_t> output, const Judgement& judgement,
                         const Claim& claim, bool diagnose);

/// Where the set bits lie: rows, columns, tiles, the ragged edge.
std::string describe_region(const OutputMask& mask, const Configuration& kernel);
/// At most `most_cells` across and down.
ErrorMap map_of(const OutputMask& mask, std::int64_t most_cells);

/// Recomputes outputs under each hypothesis, and names the one that explains the wrong ones.
Cause find_cause(const Judge& judge, const Configuration& kernel,
                 std::span<const std::uint16_t> output, const Judgement& judgement,
                 const Claim& claim);

/// Launches again with one hostile condition lifted at a time. Returns `from_values` unless that
/// shows a better cause. It overwrites output slot 1.
Cause refine_by_experiment(const Rig& rig, const Trial& failed, const Judgement& judgement,
                           const Cause& from_values);

/// Whether a launch that fails every time here passes in a new process. It overwrites slot 1.
bool needs_earlier_launches(const Rig& rig, const Trial& failed);

/// For outputs that pass, but differ between two launches with the same inputs.
Cause explain_variation(const Rig& rig, const Variation& variation);

std::string describe_damage(const Damage& damage, std::int64_t columns);
Cause explain_damage(const Trial& failed, const Cause& from_values);

}  // namespace gemmgate
